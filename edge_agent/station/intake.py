"""The door for requests: what is oversized, malformed, expired or repeated gets no further."""

import logging
import math
import time
from collections.abc import Callable
from functools import partial

import msgspec

from edge_agent.install.orders import split
from edge_agent.messages import Command, Query, Reply, Trigger, TriggerKind
from edge_agent.messages.requests import MAX_REQUEST_BYTES, UNREADABLE, sender_of
from edge_agent.station.orders import Order, Orders
from edge_agent.station.worker import Worker

log = logging.getLogger(__name__)

_REMEMBERED_COMMANDS = 4096
_MOST_QUERIES, _MOST_MODELS = 100, 4
_LOG_EVERY_S = 10.0
_BUSY = "The station is busy. Ask again later."

_decode_command: Callable[[bytes], Command] = msgspec.json.Decoder(Command).decode
_decode_query: Callable[[bytes], Query] = msgspec.json.Decoder(Query).decode


class Intake:
    """`hear` runs on the network's thread, so it only sorts requests and passes them on."""

    def __init__(
        self,
        trigger: TriggerKind,
        orders: Orders,
        desk: Worker,
        send: Callable[[str, bytes], object],
        answer: Callable[[Query], Reply],
        install: Callable[[bytes], tuple[str, bytes] | None],
    ) -> None:
        self.refused = 0
        self._send, self._answer, self._serve_install = send, answer, install
        self._trigger, self._orders, self._desk = trigger, orders, desk
        self._recent: dict[tuple[str | None, str], tuple[Command, list[Reply]]] = {}
        self._models: list[bytes] = []
        self._logged_s = -math.inf

    def hear(self, kind: str, payload: bytes) -> None:
        if kind == "model":
            if len(self._models) < _MOST_MODELS:
                self._models.append(payload)
                self._desk.submit(self._install)
            else:
                self._refuse(*sender_of(split(payload)[0]), _BUSY)
            return
        if not payload:  # someone cleared a retained request
            return
        if len(payload) > MAX_REQUEST_BYTES:
            self._refuse(None, "", f"A {kind} of {len(payload)} bytes is over {MAX_REQUEST_BYTES}.")
            return
        try:
            request = _decode_command(payload) if kind == "command" else _decode_query(payload)
        except UNREADABLE as error:
            self._refuse(*sender_of(payload), f"The {kind} is malformed: {error}.")
            return
        now_ms = time.time() * 1000
        if request.expires is not None and request.expires < now_ms:
            ago = f"{(now_ms - request.expires) / 1000:.1f} s ago by the station's clock"
            self._refuse(request.client, request.id, f"The {kind} expired {ago}.")
        elif isinstance(request, Command):
            self._command(request)
        elif self._desk.waiting >= _MOST_QUERIES:
            self._refuse(request.client, request.id, _BUSY)
        else:
            self._desk.submit(partial(self._query, request))

    def _command(self, command: Command) -> None:
        key = (command.client, command.id)
        # A retry may bring a later `expires`. With any other change, it is an id used anew.
        asked = msgspec.structs.replace(command, expires=None)
        earlier, replies = self._recent.get(key, (None, []))
        if asked == earlier:
            for reply in replies:
                self._reply(command.client, reply)
        elif isinstance(command, Trigger) and self._trigger != "command":
            self._refuse(*key, f"This station's trigger is '{self._trigger}', not 'command'.")
        elif not self._orders.has_room_for(command):
            self._refuse(*key, _BUSY)
        else:
            given: list[Reply] = []
            self._recent.pop(key, None)
            self._recent[key] = (asked, given)

            def answer(reply: Reply) -> None:
                if command.client is not None:
                    given.append(reply)
                    self._reply(command.client, reply)

            self._orders.add(Order(command, answer))
            if len(self._recent) > _REMEMBERED_COMMANDS:
                del self._recent[next(iter(self._recent))]

    def _query(self, query: Query) -> None:
        self._reply(query.client, self._answer(query))

    def _install(self) -> None:
        if answer := self._serve_install(self._models.pop(0)):
            self._send(f"reply/{answer[0]}", answer[1])

    def _refuse(self, client: str | None, request: str, message: str) -> None:
        self.refused += 1
        if (now := time.monotonic()) > self._logged_s + _LOG_EVERY_S:
            self._logged_s = now
            log.warning("A request was refused: %r", message)
        self._reply(client, Reply(id=request, ok=False, message=message))

    def _reply(self, client: str | None, reply: Reply) -> None:
        if client is not None:
            self._send(f"reply/{client}", msgspec.json.encode(reply))
