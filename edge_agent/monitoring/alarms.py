"""Turns what is wrong now into alarms that are raised once and cleared once."""

import logging
import time
from collections import defaultdict, deque
from collections.abc import Callable

from msgspec.structs import replace

from edge_agent.messages import Alarm

log = logging.getLogger(__name__)

_MOST_UNSENT = 100
# The audit trail is never pruned, so a loose cable must not be able to fill it.
_MOST_AUDITED, _AUDIT_WINDOW_S = 5, 3600


class Alarms:
    """`send` returns False without a broker; the change is then sent once there is one."""

    def __init__(
        self, send: Callable[[Alarm], bool], audit: Callable[[str, dict[str, str]], None]
    ) -> None:
        self._send, self._audit = send, audit
        self._audited_s: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=_MOST_AUDITED))
        self._open_in_audit: set[str] = set()
        self._active: dict[str, Alarm] = {}
        self._unsent: deque[Alarm] = deque(maxlen=_MOST_UNSENT)

    def update(self, problems: dict[str, str], now_ms: int) -> list[Alarm]:
        """`problems` holds a message by alarm name. Returns the active alarms."""
        for name in [name for name in self._active if name not in problems]:
            log.info("Alarm cleared: %s", name)
            self._unsent.append(replace(self._active.pop(name), active=False, time=now_ms))
            if name in self._open_in_audit:
                self._open_in_audit.remove(name)
                self._audit("alarm_cleared", {"name": name, "message": self._unsent[-1].message})
        for name, message in problems.items():
            if name in self._active:
                self._active[name] = replace(self._active[name], message=message)
            else:
                log.warning("Alarm %s: %s", name, message)
                self._active[name] = Alarm(name=name, message=message, time=now_ms)
                self._unsent.append(self._active[name])
            if name not in self._open_in_audit:
                self._audit_raised(name, message)
        while self._unsent and self._send(self._unsent[0]):
            self._unsent.popleft()
        return list(self._active.values())

    def _audit_raised(self, name: str, message: str) -> None:
        earlier, now = self._audited_s[name], time.monotonic()
        if len(earlier) < _MOST_AUDITED or earlier[0] < now - _AUDIT_WINDOW_S:
            earlier.append(now)
            self._open_in_audit.add(name)
            self._audit("alarm", {"name": name, "message": message})
