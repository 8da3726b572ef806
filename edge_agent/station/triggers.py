"""Triggers that the station makes itself: a timer, or a photo-eye on a GPIO pin."""

import itertools
import math
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from edge_agent.station.orders import EDGE, Order, Orders
from edge_agent.station.settings import TriggerSettings
from spectroscopy.errors import InputError, needs_extra


def triggers(settings: TriggerSettings, orders: Orders) -> AbstractContextManager[None]:
    if settings.period_ms is not None:
        return _timer(settings.period_ms / 1000, orders)
    if settings.pin is not None:
        return _photo_eye(settings, orders)
    return nullcontext()


@contextmanager
def _timer(period_s: float, orders: Orders) -> Iterator[None]:
    stop = threading.Event()

    def tick() -> None:
        for due_s in itertools.count(time.monotonic(), period_s):
            if stop.wait(due_s - time.monotonic()):
                return
            orders.add(Order(EDGE, at_s=due_s))

    threading.Thread(target=tick, name="timer", daemon=True).start()
    try:
        yield
    finally:
        stop.set()


@contextmanager
def _photo_eye(settings: TriggerSettings, orders: Orders) -> Iterator[None]:
    with needs_extra("gpio", "A photo-eye trigger"):
        import gpiozero

    changed_s = -math.inf

    # gpiozero's own debouncing can delay the edge. Here the first edge counts at once, and one
    # that follows any other too closely is chatter, at the item's tail as well as at its front.
    def changed(arrived: bool) -> None:
        nonlocal changed_s
        before_s, changed_s = changed_s, time.monotonic()
        if arrived and changed_s - before_s >= settings.debounce_ms / 1000:
            orders.add(Order(EDGE, at_s=changed_s))

    try:
        eye = gpiozero.DigitalInputDevice(settings.pin, pull_up=settings.active == "low")
    except Exception as error:  # each pin library has errors of its own
        raise InputError(
            f"trigger: GPIO {settings.pin} cannot be used ({error}). Check the pin's BCM number, "
            "that this is a Raspberry Pi with lgpio installed, and that this user is in the "
            "group gpio."
        ) from None
    with eye:
        eye.when_activated = lambda: changed(True)
        eye.when_deactivated = lambda: changed(False)
        yield
