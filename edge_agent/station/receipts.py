"""Makes each saved file one item, neither lost nor repeated, across restarts and crashes."""

from edge_agent.journal import Journal
from firmware_bridge.instrument import Instrument

_RECENT_RESULTS = 2000
_STORING_S = 2.0


class Receipts:
    """The driver gives a file again until it is acknowledged, which waits for the journal."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._instrument: Instrument | None = None

    def resume(self, instrument: Instrument) -> None:
        """A crash can fall between storing a result and acknowledging its file."""
        self._instrument = instrument
        if instrument.identity.axis is None:
            self._journal.flush(_STORING_S)
            for result in self._journal.results(limit=_RECENT_RESULTS, newest=True):
                if result.receipt:
                    instrument.acknowledge(result.receipt)

    def acknowledge(self, receipt: str) -> None:
        """Waits for the disk. If that fails, `resume` settles the file at the next start."""
        if self._journal.flush(_STORING_S) and self._instrument is not None:
            self._instrument.acknowledge(receipt)
