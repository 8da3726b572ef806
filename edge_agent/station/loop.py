"""The station's main loop: wait for an item or a command, and see it through."""

import threading
import time

from edge_agent.messages import Reply, Trigger
from edge_agent.photometry.scanner import GaveUp, Scanner, Unusable
from edge_agent.station.bench import Bench
from edge_agent.station.commands import Commands
from edge_agent.station.deadlines import Deadlines
from edge_agent.station.lane import Lane
from edge_agent.station.orders import Order, Orders
from edge_agent.station.recorder import Item, Recorder
from edge_agent.station.settings import TriggerSettings
from edge_agent.systemd import Watchdog
from firmware_bridge.instrument import Frame
from spectroscopy.errors import InputError

_TURN_S = 0.05
_FIRST_OPENING_S = 10.0
_LAST_FRAMES_S = 1.0


class Loop:
    def __init__(
        self,
        trigger: TriggerSettings,
        scanner: Scanner,
        bench: Bench,
        lane: Lane,
        recorder: Recorder,
        orders: Orders,
        commands: Commands,
        deadlines: Deadlines,
    ) -> None:
        self._trigger, self._scanner, self._bench, self._lane = trigger, scanner, bench, lane
        self._recorder, self._orders, self._commands = recorder, orders, commands
        self._deadlines = deadlines
        self._each_frame = trigger.kind == "frame"

    def open(self) -> None:
        """The first attempt. An absent instrument is waited for; an unsuitable one is an error."""
        self._connect(_FIRST_OPENING_S)

    def run(self, stop: threading.Event, watchdog: Watchdog) -> None:
        scanner, orders, recorder = self._scanner, self._orders, self._recorder
        while not stop.is_set():
            watchdog.progress()
            wait_s = 0 if recorder.owed or orders.waiting else _TURN_S
            if scanner.instrument is None:
                self._reconnect()
            if self._each_frame and scanner.instrument is not None:
                if frame := scanner.next_frame(wait_s):
                    self._on_frame(frame)
                    continue
                wait_s = 0
            if order := orders.take(wait_s):
                self._on_order(order)
            elif recorder.owed:
                recorder.catch_up()
            elif not self._each_frame:
                scanner.rest()

    def finish(self) -> None:
        """Give every item that has come in its decision and its result."""
        until = time.monotonic() + _LAST_FRAMES_S
        while self._each_frame and self._scanner.streams and time.monotonic() < until:
            if (frame := self._scanner.next_frame(0)) is None:
                break
            self._sort_frame(frame)
        while order := self._orders.take():
            if isinstance(order.command, Trigger):
                item = self._triggered(order, order.command)
                self._lane.pass_unread(item, "invalid", "the station is stopping")
            order.answer(Reply(id=order.command.id, ok=False, message="The station is stopping."))
        while self._recorder.owed:
            self._recorder.catch_up()

    def _on_frame(self, frame: Frame) -> None:
        waiting = self._orders.waiting
        if waiting and self._scanner.only_listens and waiting[0].at_s < frame.arrived_s:
            self._scanner.put_back(frame)  # the command came first, and may be about this frame
        else:
            self._sort_frame(frame)
            instrument = self._scanner.instrument
            if not waiting or (instrument and instrument.identity.streams):
                return  # a command waits until the frames that came before it are done
        self._on_order(waiting.popleft())

    def _sort_frame(self, frame: Frame) -> None:
        self._lane.sort(self._lane.next_item(frame, self._deadlines.item_s()), frame)

    def _on_order(self, order: Order) -> None:
        if isinstance(order.command, Trigger):
            self._on_trigger(order, order.command)
        else:
            order.answer(self._commands.obey(order.command))

    def _on_trigger(self, order: Order, trigger: Trigger) -> None:
        item = self._triggered(order, trigger)
        try:
            if trigger.expires is not None and trigger.expires < time.time() * 1000:
                raise GaveUp("the trigger expired while it waited its turn")
            self._lane.sort(item, self._scan(item))
        except GaveUp as problem:
            self._lane.pass_unread(item, "late", str(problem))
        except Unusable as problem:
            self._lane.pass_unread(item, "invalid", str(problem))
        order.answer(Reply(id=trigger.id, ok=True, run=self._lane.run, items=[item.name]))

    def _triggered(self, order: Order, trigger: Trigger) -> Item:
        name = self._lane.next_name() if trigger.item is None else str(trigger.item)
        return Item(name, order.at_s, order.at_s + self._deadlines.item_s(), trigger.id or None)

    def _scan(self, item: Item) -> Frame:
        """Scan an item while it is still the one in view: a scan of the next would be worse."""
        scanner, scans = self._scanner, self._trigger.scans
        next_trigger_s = self._orders.next_trigger_s
        if scanner.instrument is None:
            raise Unusable(scanner.problem)
        if next_trigger_s() is not None:
            raise GaveUp("the next item came before this one could be scanned")
        # One requested scan is exposed at once, and only its transfer can overlap the next item.
        exposed_later = self._trigger.kind != "timer" and (scanner.only_listens or scans > 1)
        overtaken = "the next item came before this one's scan was done"

        def give_up() -> str | None:
            if exposed_later and next_trigger_s() is not None:
                return overtaken
            return self._deadlines.out_of_time(item.deadline_s, "no scan came before the deadline")

        if time.monotonic() > item.deadline_s:
            raise GaveUp("it waited past its deadline")
        frame = scanner.scan(scans, give_up)
        if exposed_later and (next_s := next_trigger_s()) and next_s < frame.arrived_s:
            raise GaveUp(overtaken)
        return frame

    def _reconnect(self) -> None:
        try:
            self._connect(0)
        except InputError:
            return  # the status gives the reason, and the right instrument may yet be plugged in

    def _connect(self, timeout_s: float) -> None:
        if instrument := self._scanner.connect(timeout_s):
            self._bench.attach(instrument)
            instrument.on_nearly_in = self._lane.warm_up
            self._lane.begin_run()
            self._scanner.hold_up_s = self._deadlines.item_s() / 2
            self._scanner.announce()
