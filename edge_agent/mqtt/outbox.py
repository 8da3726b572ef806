"""Sends the journal's results to the broker: in order, paced, and again until acknowledged."""

import threading
import time
from collections import deque
from functools import partial

from edge_agent.journal import Journal
from edge_agent.mqtt.connection import Connection

# The smallest Receive Maximum among common brokers. Paho does not read the broker's own.
_WINDOW = 10
_PAGE = 100
_RETRY_S = 1.0


class Outbox:
    def __init__(
        self, journal: Journal, connection: Connection, topic: str, per_second: float
    ) -> None:
        self.refusal: str | None = None
        """The broker's reason, from a refused result until one is accepted."""
        self._journal, self._connection, self._topic = journal, connection, topic
        self._spacing_s = 1 / per_second
        self._round = _Round()
        self._wake = threading.Event()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="outbox", daemon=True)
        journal.watch(self._wake.set)

    def start(self) -> None:
        self._thread.start()

    def rewind(self) -> None:
        """Start again at the first unacknowledged result, as a new connection must."""
        self._round = _Round()
        self._wake.set()

    def close(self, timeout: float) -> None:
        """Send what can be sent within `timeout`. The rest stays for the next start."""
        if self._thread.is_alive():
            deadline = time.monotonic() + timeout
            while self._worth_waiting() and time.monotonic() < deadline:
                time.sleep(0.01)
            self._closing.set()
            self._wake.set()
            self._thread.join(1)

    def _worth_waiting(self) -> bool:
        return self._connection.connected and not self.refusal and self._journal.backlog > 0

    def _run(self) -> None:
        due = 0.0
        while not self._closing.is_set():
            self._wake.clear()
            turn = self._round
            if turn.journal not in ("", self._journal.id):  # the old one was set aside
                self.rewind()
            elif turn.refused:
                self._closing.wait(_RETRY_S)
                self.rewind()
            elif self._send_next(turn):
                # A window's worth may go at once; beyond it, the pace holds.
                now = time.monotonic()
                due = max(due, now - _WINDOW * self._spacing_s) + self._spacing_s
                if due > now:
                    self._closing.wait(due - now + _WINDOW * self._spacing_s / 2)
            else:
                self._wake.wait(_RETRY_S)

    def _send_next(self, turn: "_Round") -> bool:
        if not self._connection.connected or len(turn.in_flight) >= turn.window:
            return False
        if not turn.page:
            turn.journal = turn.journal or self._journal.id
            turn.page.extend(self._journal.unsent(turn.last, _PAGE))
            if not turn.page:
                return False
        turn.last, message = turn.page.popleft()
        turn.in_flight.append(turn.last)
        on_ack = partial(self._acknowledged, turn, turn.last)
        if not self._connection.publish(self._topic, message, on_ack=on_ack):
            turn.window = 0  # nothing may overtake it; the next connection rewinds
        return True

    def _acknowledged(self, turn: "_Round", seq: int, refusal: str | None) -> None:
        if turn.refused or turn is not self._round:
            return
        if refusal or turn.in_flight[0] != seq:
            self.refusal, turn.refused = refusal, True
        else:
            turn.in_flight.popleft()
            turn.window = turn.window and _WINDOW
            self.refusal = None
            self._journal.mark_sent(turn.journal, seq)
            if not turn.page and turn.last >= self._journal.last_seq:
                return
        self._wake.set()


class _Round:
    """Progress since the last rewind. Acknowledgements from before it count for nothing."""

    def __init__(self) -> None:
        self.journal = ""
        self.last = 0
        self.page: deque[tuple[int, bytes]] = deque()
        self.in_flight: deque[int] = deque()
        self.window = 1  # until the broker has shown that it takes results
        self.refused = False
