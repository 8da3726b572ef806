"""Commands other than triggers. The loop carries each out between two items."""

import math
import time
from collections.abc import Callable

from edge_agent.grading.empty_cups import FEWEST_SCANS, MOST_SCANS, bands
from edge_agent.messages import (
    Command,
    Measure,
    Reply,
    RunCheck,
    Set,
    TakeDark,
    TakeWhite,
    TeachEmpty,
)
from edge_agent.photometry.photometer import Photometer
from edge_agent.photometry.scanner import Scanner, Unusable, average
from edge_agent.station.bench import Bench
from edge_agent.station.deadlines import Deadlines
from edge_agent.station.lane import Lane
from edge_agent.station.memory import Memory
from edge_agent.station.orders import Orders
from edge_agent.station.recorder import Item, Recorder
from edge_agent.station.settings import StationFile
from firmware_bridge.instrument import Frame
from spectroscopy.errors import choices


class Commands:
    def __init__(
        self,
        settings: StationFile,
        scanner: Scanner,
        bench: Bench,
        lane: Lane,
        memory: Memory,
        recorder: Recorder,
        orders: Orders,
        deadlines: Deadlines,
    ) -> None:
        self._scanner, self._bench, self._lane, self._memory = scanner, bench, lane, memory
        self._recorder, self._orders, self._deadlines = recorder, orders, deadlines
        self._scans = settings.trigger.scans
        self._reference_scans = settings.references.scans or self._scans
        # Where every line is an item on the conveyor, none may be dropped or go unanswered.
        self._lines_count = settings.trigger.kind == "frame" and scanner.only_listens
        self._on_a_conveyor = settings.trigger.kind in ("gpio", "command")
        self._unsure_lines = 0
        self.on_change: Callable[[], None] = lambda: None

    def obey(self, command: Command) -> Reply:
        message, items = "", []
        self._unsure_lines = self._scanner.unsure_lines
        try:
            if command.expires is not None and command.expires < time.time() * 1000:
                raise Unusable("the command expired while it waited its turn")
            match command:
                case Measure():
                    items = self._measure(command)
                case RunCheck():
                    message, items = self._check(command)
                case TakeDark() | TakeWhite():
                    message = self._take_reference(command)
                case TeachEmpty():
                    message = self._teach_empty(command)
                case Set():
                    message = self._set(command)
        except Unusable as problem:
            reason = str(problem).rstrip(".")
            ending = "" if reason.endswith("?") else "."
            return Reply(id=command.id, ok=False, message=f"Not done: {reason}{ending}")
        finally:
            self.on_change()
        return Reply(id=command.id, ok=True, message=message, run=self._lane.run, items=items)

    def _measure(self, command: Measure) -> list[str]:
        lane = self._lane
        names: list[str] = []
        keep = command.sample is not None and (command.collect or self._bench.product.collecting)
        for replicate in range(1, command.replicates + 1):
            item = self._by_hand(command)
            item.sample, item.replicate = command.sample, replicate
            item.kind = "collected" if keep else "item"
            try:
                frame = self._scan(self._scans)
            except Unusable as problem:
                item.name = lane.next_name("measure-")
                lane.pass_unread(item, "invalid", str(problem))
                return [*names, item.name]
            item.name = lane.next_name("" if self._lines_count else "measure-")
            lane.sort(item, frame)
            names.append(item.name)
        return names

    def _check(self, command: RunCheck) -> tuple[str, list[str]]:
        if not self._bench.product.check:
            raise Unusable(
                f"product '{self._bench.product.name}' has no check sample. Give its known values "
                "in the station file, such as check = { fat = 12.3 }"
            )
        item = self._by_hand(command)
        reading = self._lane.read(self._scan_aside(self._scans, "the check sample"), math.inf)
        product, outcome = reading.product, reading.outcome
        item.name, item.kind, outcome.grade = self._lane.next_name("check-"), "check", "check"
        if not (product.check and outcome.values):
            self._lane.decide(item, reading)
            raise Unusable(outcome.reason or "the cup is empty")
        item.deviations = {
            target: (known.expected - float(outcome.values[target])) / known.sep
            for target, known in product.check.items()
        }
        chart = self._bench.chart(product).after(item.deviations, int(time.time() * 1000))
        self._memory.change(charts=self._memory.now.charts | {product.name: chart})
        state = chart.state()
        assert state is not None
        outcome.verdict = "fail" if state.state == "action" else "pass"
        outcome.reason = chart.stopped or chart.trend()
        self._lane.decide(item, reading)
        self._log("check", product=product.name, state=state.state, deviations=item.deviations)
        message = {
            "good": "The check sample is good.",
            "warning": "The check sample gave a warning. Run it again.",
            "action": "The check sample failed. Items are invalid until a good one is run.",
        }
        return message[state.state], [item.name]

    def _take_reference(self, command: TakeDark | TakeWhite) -> str:
        name = "dark" if isinstance(command, TakeDark) else "white"

        def scan(scans: int) -> Frame:
            return self._scan_aside(scans, f"the {name} reference")

        with self._scanner.handling() as instrument:
            photometer = self._photometer()
            try:
                if isinstance(command, TakeWhite):
                    message = photometer.take_white(scan, self._reference_scans, command.new_lamp)
                else:
                    message = photometer.take_dark(scan, self._reference_scans)
            except Unusable as problem:
                self._log(f"{name}_refused", reason=str(problem))
                raise
        references = photometer.references
        self._memory.change(references=references.stored)
        self._log(
            name,
            references=references.times,
            serial=instrument.identity.serial,
            exposure_ms=instrument.exposure_ms,
            lamp=references.lamp,
            new_lamp=isinstance(command, TakeWhite) and command.new_lamp,
        )
        return message

    def _teach_empty(self, command: TeachEmpty) -> str:
        if command.forget:
            self._memory.change(empty_cups={})
            self._log("empty_cups", scans=0)
            return "The empty cups are forgotten."
        frame = self._scan_aside(self._scans, "an empty cup")
        reading = self._lane.read(frame, math.inf)
        if reading.assay is None:
            raise Unusable(reading.outcome.reason)
        if reading.outcome.status == "ok" and reading.product.models:
            raise Unusable(f"the model knows this as {reading.product.name}. Is the cup empty?")
        seen = bands(self._photometer().light(frame, reading.assay.signal)).tolist()
        key = self._bench.cups_key(reading.assay)
        earlier = [cup for cup in self._memory.now.empty_cups.get(key, []) if len(cup) == len(seen)]
        cups = [*earlier[1 - MOST_SCANS :], seen]
        self._memory.change(empty_cups={key: cups})
        self._log("empty_cups", scans=len(cups))
        more = f" Teach {FEWEST_SCANS - len(cups)} more." if len(cups) < FEWEST_SCANS else ""
        return f"Empty cups taught: {len(cups)}.{more}"

    def _set(self, command: Set) -> str:
        products = self._bench.products
        if command.product is not None and command.product not in products:
            hint = choices(command.product, products)
            raise Unusable(f"there is no product '{command.product}'. {hint}")
        given = {name: getattr(command, name) for name in ("product", "lot", "operator")}
        before = self._bench.product.name
        self._memory.change(**{name: v or None for name, v in given.items() if v is not None})
        product, lot = self._bench.product, self._memory.now.lot
        kind = "set" if product.name == before else "product"
        self._log(kind, product=product.name, before=before, models=product.hashes, lot=lot)
        return f"The product is {product.name}{f', lot {lot}' if lot else ''}."

    def _by_hand(self, command: Command) -> Item:
        now = time.monotonic()
        return Item("", now, now + self._deadlines.by_hand_s(self._scans), command.id)

    def _scan(self, scans: int) -> Frame:
        """Fresh scans. One that does not come gives way to whatever is asked for next."""
        deadlines, started_s = self._deadlines, time.monotonic()
        patience_s = deadlines.by_hand_s(scans)
        due_s = started_s + (0 if deadlines.files else 1 + deadlines.scanning_s(scans))

        def give_up() -> str | None:
            self._recorder.catch_up()
            if self._orders.waiting and time.monotonic() > due_s:
                return "another command came before the spectrum did"
            overdue = f"no spectrum came within {patience_s:.0f} s"
            return deadlines.out_of_time(started_s + patience_s, overdue)

        if not self._lines_count:
            return self._scanner.scan(scans, give_up)
        while self._unsure_lines:  # exposed before the command, so they are ordinary items
            self._unsure_lines -= 1
            frame = self._scanner.wait_for_frame(give_up)
            self._lane.sort(self._lane.next_item(frame, deadlines.item_s()), frame)
        return self._scanner.wait_for_frame(give_up)

    def _scan_aside(self, scans: int, purpose: str) -> Frame:
        """Scans of something that is not an item."""
        if not self._lines_count:
            frame = self._scan(scans)
            next_s = self._orders.next_trigger_s()
            if self._on_a_conveyor and next_s is not None and next_s < frame.arrived_s:
                raise Unusable(f"the next item came before the scan of {purpose} was done")
            return frame
        frames = []
        for _ in range(scans):
            frames.append(self._scan(1))
            item = self._lane.next_item(frames[-1], self._deadlines.item_s())
            self._lane.pass_unread(item, "empty", f"this frame was taken for {purpose}")
        return average(frames)

    def _photometer(self) -> Photometer:
        assert self._bench.photometer is not None
        return self._bench.photometer

    def _log(self, kind: str, **detail: object) -> None:
        self._recorder.log(kind, detail | {"operator": self._memory.now.operator})
