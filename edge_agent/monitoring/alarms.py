"""Turns what is wrong now into alarms that are raised once and cleared once."""

import logging
from collections import deque
from collections.abc import Callable

from msgspec.structs import replace

from edge_agent.messages import Alarm

log = logging.getLogger(__name__)

_MOST_UNSENT = 100


class Alarms:
    """`send` returns False without a broker; the change is then sent once there is one."""

    def __init__(self, send: Callable[[Alarm], bool]) -> None:
        self._send = send
        self._active: dict[str, Alarm] = {}
        self._unsent: deque[Alarm] = deque(maxlen=_MOST_UNSENT)

    def update(self, problems: dict[str, str], now_ms: int) -> list[Alarm]:
        """`problems` holds a message by alarm name. Returns the active alarms."""
        for name in [name for name in self._active if name not in problems]:
            log.info("Alarm cleared: %s", name)
            self._unsent.append(replace(self._active.pop(name), active=False, time=now_ms))
        for name, message in problems.items():
            if name in self._active:
                self._active[name] = replace(self._active[name], message=message)
            else:
                log.warning("Alarm %s: %s", name, message)
                self._active[name] = Alarm(name=name, message=message, time=now_ms)
                self._unsent.append(self._active[name])
        while self._unsent and self._send(self._unsent[0]):
            self._unsent.popleft()
        return list(self._active.values())
