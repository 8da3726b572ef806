"""Everything that happens to an item after its decision has left."""

import secrets
from collections import deque
from collections.abc import Callable
from functools import partial

import msgspec

from edge_agent.grading.outcome import Outcome
from edge_agent.grading.product import Assay, Product
from edge_agent.journal import Journal, Setup
from edge_agent.messages import Decision, Kind, Result
from edge_agent.monitoring.drift import Drift
from edge_agent.monitoring.tally import Tally
from edge_agent.station.memory import Remembered
from firmware_bridge.instrument import Frame
from spectroscopy.arrays import Floats

_MOST_OWED = 1000
_PAID_AT_ONCE = 3


class Item(msgspec.Struct, gc=False):
    """One thing to be graded. Times are `time.monotonic()`."""

    name: str
    trigger_s: float
    deadline_s: float
    request: str | None = None
    sample: str | None = None
    replicate: int | None = None
    kind: Kind = "item"
    deviations: dict[str, float] | None = None


class Reading(msgspec.Struct, gc=False):
    """How far an item got on the way from frame to grade."""

    product: Product
    outcome: Outcome
    frame: Frame | None = None
    assay: Assay | None = None
    spectrum: Floats | None = None
    unscored: bool = False
    """It was late before the models ran, so they can run once no other item is waiting."""


class Entry(msgspec.Struct, gc=False):
    item: Item
    reading: Reading
    decision: Decision
    latency_ms: float
    choices: Remembered
    setup: Setup | None
    references: dict[str, int]


class Recorder:
    """For the loop's thread. `once_stored` gets the receipt of a saved file's frame."""

    def __init__(self, journal: Journal, once_stored: Callable[[str], None]) -> None:
        self.tally = Tally()
        self.drift: Drift | None = None
        self.latest: Entry | None = None
        """The latest that has a spectrum."""
        self.owed: deque[Callable[[], None]] = deque()
        self._journal, self._once_stored = journal, once_stored
        self._start, self._count = secrets.token_hex(8), 0

    def add(self, entry: Entry) -> None:
        self._in_turn(partial(self._record, entry), entry.reading.unscored)

    def log(self, kind: str, detail: dict[str, object]) -> None:
        """An audit event, in its place among the results."""
        self._in_turn(partial(self._journal.log, kind, detail))

    def _in_turn(self, job: Callable[[], None], put_off: bool = False) -> None:
        self.owed.append(job)
        # What is owed is in memory only, so it must shrink even on a line that is never idle.
        for _ in range(len(self.owed) - _MOST_OWED if put_off else _PAID_AT_ONCE):
            self.catch_up()

    def catch_up(self) -> None:
        """Do the oldest of what is owed."""
        if self.owed:
            self.owed.popleft()()

    def _record(self, entry: Entry) -> None:
        item, reading, decision = entry.item, entry.reading, entry.decision
        outcome, frame, spectrum = reading.outcome, reading.frame, reading.spectrum
        if reading.unscored and reading.assay and spectrum is not None:
            outcome = reading.assay.score(spectrum)
        saved = frame and frame.saved
        has_values = decision.status not in ("invalid", "empty")
        collected = item.kind == "collected" and has_values and spectrum is not None
        self._count += 1
        result = Result(
            run=decision.run,
            item=decision.item,
            grade=decision.grade,
            status=decision.status,
            time=decision.time,
            expires=decision.expires,
            id=f"{self._start}-{self._count}",
            kind=item.kind if collected or item.kind == "check" else "item",
            product=reading.product.name,
            sample=item.sample,
            lot=entry.choices.lot,
            operator=entry.choices.operator,
            values=outcome.values,
            low=outcome.low,
            high=outcome.high,
            probabilities=outcome.probabilities,
            verdict=outcome.verdict,
            reason=reading.outcome.reason,
            familiarity=max(outcome.familiarity.values(), default=None),
            models=reading.product.hashes,
            references=entry.references,
            deviations=item.deviations or {},
            request=item.request,
            replicate=item.replicate,
            file=saved.name if saved else None,
            receipt=saved.receipt if saved else None,
            temperature_c=frame.temperature_c if frame else None,
            latency_ms=entry.latency_ms,
        )
        self._journal.append(result, spectrum, entry.setup)
        if saved:
            self._once_stored(saved.receipt)
        if spectrum is not None:
            self.latest = entry
        if item.kind != "check":
            self.tally.add(decision.status, decision.grade, entry.latency_ms)
            if self.drift is None or self.drift.product is not reading.product:
                self.drift = Drift(reading.product)
            self.drift.add(outcome)
