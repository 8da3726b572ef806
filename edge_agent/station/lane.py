"""The way of one item: frame -> spectrum -> model -> grade -> decision, and then the record."""

import secrets
import time
from collections.abc import Callable

import msgspec

from edge_agent.grading.outcome import EMPTY_GRADE, Outcome
from edge_agent.messages import Decision, ItemStatus
from edge_agent.photometry.scanner import Unusable
from edge_agent.station.bench import Bench
from edge_agent.station.memory import Memory
from edge_agent.station.recorder import Entry, Item, Reading, Recorder
from firmware_bridge.instrument import Frame

_encode = msgspec.json.Encoder().encode


class Lane:
    """Nothing here waits for a disk or a broker."""

    def __init__(
        self, bench: Bench, memory: Memory, recorder: Recorder, send: Callable[[bytes], object]
    ) -> None:
        self._bench, self._memory, self._recorder, self._send = bench, memory, recorder, send
        self.begin_run()

    def begin_run(self) -> None:
        self.run = secrets.token_hex(6)
        self._counts: dict[str, int] = {}

    def next_name(self, prefix: str = "") -> str:
        """Each prefix has its own count, so that a sample by hand does not shift the conveyor's."""
        count = self._counts[prefix] = self._counts.get(prefix, 0) + 1
        return f"{prefix}{count}"

    def next_item(self, frame: Frame, allowed_s: float) -> Item:
        """For a frame that is its own trigger."""
        return Item(self.next_name(), frame.arrived_s, frame.arrived_s + allowed_s)

    def sort(self, item: Item, frame: Frame) -> None:
        reading = self.read(frame, item.deadline_s)
        outcome = reading.outcome
        stopped = self._bench.chart(reading.product).stopped
        if stopped and outcome.status not in ("invalid", "empty"):
            reading.outcome, reading.unscored = Outcome("invalid", outcome.grade, stopped), False
        elif outcome.status == "ok" and reading.assay:
            reading.assay.grade(outcome)
        self.decide(item, reading)

    def read(self, frame: Frame, deadline_s: float) -> Reading:
        """Frame -> spectrum -> model. A frame that fails on the way is `invalid`, or `empty`."""
        bench = self._bench
        product, assay, spectrum = bench.product, None, None
        assert bench.photometer is not None
        try:
            assay = bench.assay(product, frame)
            spectrum = bench.photometer.spectrum(frame, assay.signal)
            if time.monotonic() > deadline_s:
                outcome = Outcome("late", product.fallback, "it waited past its deadline")
                return Reading(product, outcome, frame, assay, spectrum, unscored=True)
            outcome = assay.score(spectrum)
        except Unusable as problem:
            outcome = Outcome("invalid", product.fallback, str(problem))
        # What the models know as the product is never an empty cup, however dark it is.
        known = outcome.status == "ok" and product.models
        if not known and assay and bench.is_empty_cup(assay, frame):
            outcome = Outcome("empty", EMPTY_GRADE)
        return Reading(product, outcome, frame, assay, spectrum)

    def warm_up(self) -> None:
        """Score the last spectrum again while the next is on the wire, to fill the caches."""
        reading = self._recorder.latest and self._recorder.latest.reading
        if reading and reading.assay and reading.spectrum is not None:
            reading.assay.score(reading.spectrum)

    def pass_unread(self, item: Item, status: ItemStatus, reason: str) -> None:
        """An item with no frame of its own still gets its decision and its result."""
        product = self._bench.product
        grade = EMPTY_GRADE if status == "empty" else product.fallback
        self.decide(item, Reading(product, Outcome(status, grade, reason)))

    def decide(self, item: Item, reading: Reading) -> None:
        outcome, now = reading.outcome, time.monotonic()
        if now > item.deadline_s and outcome.status in ("ok", "unfamiliar"):
            outcome.status, outcome.grade, outcome.verdict = "late", reading.product.fallback, None
            outcome.reason = "it was graded after its deadline"
        epoch = time.time() - now
        decision = Decision(
            run=self.run,
            item=item.name,
            grade=outcome.grade,
            status=outcome.status,
            time=int((epoch + item.trigger_s) * 1000),
            expires=int((epoch + item.deadline_s) * 1000),
        )
        if item.kind != "check":
            self._send(_encode(decision))
        self._record(item, reading, decision, round((now - item.trigger_s) * 1000, 3))

    def _record(self, item: Item, reading: Reading, decision: Decision, latency_ms: float) -> None:
        setup, photometer = None, self._bench.photometer
        if reading.assay and reading.spectrum is not None:
            setup = self._bench.setup(reading.assay)
        references = photometer.references.times if photometer and setup and setup.reduction else {}
        choices = self._memory.now
        self._recorder.add(Entry(item, reading, decision, latency_ms, choices, setup, references))
