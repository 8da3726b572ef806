"""How long the loop may wait for an item or a scan."""

import threading
import time

from edge_agent.photometry.scanner import Scanner
from edge_agent.station.settings import StationFile
from edge_agent.systemd import Watchdog

_GRADING_S = 0.5
_UNKNOWN_SCAN_S = 0.5
_BY_HAND_S = 30.0
# Someone has to run the instrument's own software, and save.
_SAVED_FILE_S = 600.0


class Deadlines:
    def __init__(
        self, settings: StationFile, scanner: Scanner, stop: threading.Event, watchdog: Watchdog
    ) -> None:
        self._trigger, self._scanner = settings.trigger, scanner
        self._stop, self._watchdog = stop, watchdog
        self.files = settings.instrument.driver == "folder"

    def item_s(self) -> float:
        """From an item's trigger to its deadline."""
        if self._trigger.deadline_ms is not None:
            return self._trigger.deadline_ms / 1000
        if self.files:
            return _SAVED_FILE_S
        if self._trigger.kind == "frame":
            return _GRADING_S
        return _GRADING_S + self.scanning_s(self._trigger.scans)

    def by_hand_s(self, scans: int) -> float:
        """For a sample or a reference that a person waits for, and no conveyor."""
        return _SAVED_FILE_S if self.files else _BY_HAND_S + self.scanning_s(scans)

    def scanning_s(self, scans: int) -> float:
        """Ample for so many scans, and for one before them that must be thrown away."""
        scan_ms = self._scanner.instrument and self._scanner.instrument.scan_ms
        return (scans + 1) * (1.25 * scan_ms / 1000 if scan_ms else _UNKNOWN_SCAN_S)

    def out_of_time(self, deadline_s: float, reason: str) -> str | None:
        """Why to stop waiting for a scan, if it is time to. A wait that asks is not a hang."""
        self._watchdog.progress()
        if self._stop.is_set():
            return "the station is stopping"
        return reason if time.monotonic() > deadline_s else None
