"""What the loop is asked to do, in the order asked: triggers and commands."""

import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

from edge_agent.messages import Command, Reply, Trigger

EDGE = Trigger(id="")
"""A trigger from the timer or the photo-eye."""
_MOST_COMMANDS, _MOST_TRIGGERS = 100, 10_000


@dataclass(frozen=True, slots=True)
class Order:
    command: Command
    answer: Callable[[Reply], None] = lambda _: None
    at_s: float = field(default_factory=time.monotonic)


class Orders:
    """Any thread adds, and the loop takes."""

    def __init__(self) -> None:
        self.waiting: deque[Order] = deque()
        self._added = threading.Event()

    def has_room_for(self, command: Command) -> bool:
        """A queue of triggers must not shut out a change of lot among them."""
        if isinstance(command, Trigger):
            return len(self.waiting) < _MOST_TRIGGERS
        others = sum(not isinstance(order.command, Trigger) for order in self.waiting.copy())
        return others < _MOST_COMMANDS

    def add(self, order: Order) -> None:
        self.waiting.append(order)
        self._added.set()

    def take(self, timeout_s: float = 0) -> Order | None:
        if not self.waiting and timeout_s:
            self._added.clear()
            if not self.waiting:
                self._added.wait(timeout_s)
        return self.waiting.popleft() if self.waiting else None

    def next_trigger_s(self) -> float | None:
        """When the first of the waiting triggers came."""
        for index in range(len(self.waiting)):  # an iterator would break when one is added
            if isinstance(self.waiting[index].command, Trigger):
                return self.waiting[index].at_s
        return None
