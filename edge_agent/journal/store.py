"""The journal's file in the writing thread's care: its commits, its size and its replacement."""

import logging
import shutil
import sqlite3
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from edge_agent.journal.entries import Measured
from edge_agent.journal.pruning import Pruner, sizes
from edge_agent.journal.reader import Reader
from edge_agent.journal.salvage import passes_check, set_aside
from edge_agent.journal.schema import is_corruption, is_disk_fault
from edge_agent.journal.settings import JournalSettings
from edge_agent.journal.writer import Note, Progress, Writer
from spectroscopy.errors import InputError

log = logging.getLogger(__name__)

MB = 1_000_000
# With less than this free, the journal stops growing and makes room within itself.
_DISK_RESERVE_BYTES = 100 * MB
_SMALLEST_CAP_BYTES = 10 * MB
_UPKEEP_S = 1.0
_PRUNING_S = 0.01
_UPKEEP_ENTRIES = 100


class Store:
    def __init__(
        self,
        path: Path,
        settings: JournalSettings,
        note: Callable[[str, Mapping[str, object]], None],
    ) -> None:
        self.reader = Reader(path, self._suspect)
        self.first_seq = self.used_bytes = 0
        self.free_bytes = shutil.disk_usage(path.parent).free
        self._path, self._settings, self._note = path, settings, note
        self._damaged = self._overfull = False
        self._aside: Path | None = None
        self._upkeep_due = 0.0
        self._unweighed = 0
        self._writer: Writer | None = None
        self.progress = Progress("", 0, 0, 0)
        self.sent_seq = self.lost_before = 0
        try:
            self._ready()
        except (sqlite3.Error, OSError) as error:
            # On a full or failing disk the station must still sort. Each commit tries again.
            if isinstance(error, sqlite3.Error) and is_disk_fault(error):
                return
            raise InputError(
                f"{path} cannot be opened ({error}). Check the disk and the folder's permissions."
            ) from error

    def commit(self, entries: Sequence[Measured | Note], lost: int, urgent: bool) -> None:
        """Store `entries`, and how many were `lost` since the start.

        With no entries, the counters are written only now and then, unless `urgent`.
        """
        writer = self._ready()
        due = time.monotonic() >= self._upkeep_due or self._unweighed >= _UPKEEP_ENTRIES
        counters = (self.sent_seq, self.lost_before + lost)
        try:
            if due:
                self._make_room(writer)
            if entries or ((due or urgent) and counters != self.progress[2:]):
                writer.commit(entries, *counters)
                self.progress = writer.progress
                self._unweighed += len(entries)
                self.first_seq = self.first_seq or min(self.progress.last_seq, 1)
        except sqlite3.Error as error:
            self._suspect(error)
            raise

    def problems(self) -> dict[str, str]:
        found = {}
        if self.free_bytes < _DISK_RESERVE_BYTES:
            found["disk_full"] = (
                f"The disk has under {_DISK_RESERVE_BYTES // MB} MB free, so the journal has "
                "stopped growing and drops its oldest spectra and sent results. Free some space."
            )
        if self._overfull:
            found["journal_full"] = (
                "The journal is past its cap with unsent results, samples and events, which are "
                "never deleted. Restore the broker, or raise max_mb under [journal]."
            )
        if self._aside:
            found["journal_damaged"] = (
                f"The journal was damaged and is set aside as {self._aside.name}. Its readable "
                "unsent results, samples and events are in a new one. Check the disk."
            )
        return found

    def close(self) -> None:
        self.reader.close()
        self._close_writer()

    def _close_writer(self) -> None:
        if self._writer:
            self._writer.database.close()
            self._writer = None

    def _ready(self) -> Writer:
        """The writer, once the file is open and, if it was damaged, replaced."""
        if self._writer is None and not self._damaged:
            try:
                self._damaged = not passes_check(self._open().database, self._path)
            except sqlite3.Error as error:
                if not is_corruption(error):
                    raise
                self._damaged = True
        if self._damaged:
            with self.reader.released():
                self._close_writer()
                self._aside = set_aside(self._path, self.progress.last_seq)
                self._damaged = False
            log.error("%s", self.problems()["journal_damaged"])
            self._note("journal_damaged", {"set_aside_as": self._aside.name})
        return self._writer or self._open()

    def _open(self) -> Writer:
        writer = self._writer = Writer(self._path)
        self._pruner = Pruner(writer.database)
        if not self.progress.journal:
            self.lost_before = writer.progress.lost
        self.sent_seq, self.progress = writer.progress.sent_seq, writer.progress
        self._weigh(writer.database)
        return writer

    def _suspect(self, error: sqlite3.Error) -> None:
        if is_corruption(error):
            self._damaged = True

    def _weigh(self, database: sqlite3.Connection) -> float:
        """Refresh the figures, and return the cap that holds now."""
        self.used_bytes, file_bytes = sizes(database)
        self.free_bytes = shutil.disk_usage(self._path.parent).free
        self.first_seq = database.execute("SELECT min(seq) FROM results").fetchone()[0] or 0
        room = file_bytes + max(self.free_bytes - _DISK_RESERVE_BYTES, 0)
        return min(self._settings.max_mb * MB, max(room, _SMALLEST_CAP_BYTES))

    def _make_room(self, writer: Writer) -> None:
        # A long job is spread over many turns, so that no commit waits long behind it.
        deadline = time.monotonic() + _PRUNING_S
        self._unweighed = 0
        while (cap := self._weigh(writer.database)) < self.used_bytes:
            if not self._pruner.step(cap, self.progress.last_seq, self.sent_seq):
                self._overfull = True
                break
            if time.monotonic() > deadline:
                self._upkeep_due = 0
                return
        else:
            self._overfull = False
        self._upkeep_due = time.monotonic() + _UPKEEP_S
