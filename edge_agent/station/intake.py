"""The door for requests: what is oversized, malformed, expired or repeated gets no further."""

import logging
import math
import time
from collections.abc import Callable
from functools import partial

import msgspec

from edge_agent.messages import (
    Command,
    Name,
    Query,
    Reply,
    TopicLevel,
    Trigger,
    TriggerKind,
)
from edge_agent.messages.requests import MAX_REQUEST_BYTES
from edge_agent.station.orders import Order, Orders
from edge_agent.station.worker import Worker

log = logging.getLogger(__name__)

_REMEMBERED_COMMANDS = 4096
_MOST_COMMANDS, _MOST_TRIGGERS, _MOST_QUERIES, _MOST_MODELS = 100, 10_000, 100, 4
_LOG_EVERY_S = 10.0
_BUSY = "The station is busy. Ask again later."
_UNREADABLE = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)

_decode_command: Callable[[bytes], Command] = msgspec.json.Decoder(Command).decode
_decode_query: Callable[[bytes], Query] = msgspec.json.Decoder(Query).decode


class _Sender(msgspec.Struct):
    client: TopicLevel
    id: Name = ""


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
        self._replies: dict[tuple[str | None, str], list[Reply]] = {}
        self._models: list[bytes] = []
        self._logged_s = -math.inf

    def hear(self, kind: str, payload: bytes) -> None:
        if kind == "model":
            if len(self._models) < _MOST_MODELS:
                self._models.append(payload)
                self._desk.submit(self._install)
            else:
                self._refuse(*_sender(payload[:MAX_REQUEST_BYTES].partition(b"\n")[0]), _BUSY)
            return
        if not payload:  # someone cleared a retained request
            return
        if len(payload) > MAX_REQUEST_BYTES:
            self._refuse(None, "", f"A {kind} of {len(payload)} bytes is over {MAX_REQUEST_BYTES}.")
            return
        try:
            request = _decode_command(payload) if kind == "command" else _decode_query(payload)
        except _UNREADABLE as error:
            self._refuse(*_sender(payload), f"The {kind} is malformed: {error}.")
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
        key, is_trigger = (command.client, command.id), isinstance(command, Trigger)
        if key in self._replies:
            for reply in self._replies[key]:
                self._reply(command.client, reply)
        elif is_trigger and self._trigger != "command":
            self._refuse(*key, f"This station's trigger is '{self._trigger}', not 'command'.")
        elif len(self._orders.waiting) >= (_MOST_TRIGGERS if is_trigger else _MOST_COMMANDS):
            self._refuse(*key, _BUSY)
        else:
            given = self._replies[key] = []

            def answer(reply: Reply) -> None:
                if command.client is not None:
                    given.append(reply)
                    self._reply(command.client, reply)

            self._orders.add(Order(command, answer))
            if len(self._replies) > _REMEMBERED_COMMANDS:
                del self._replies[next(iter(self._replies))]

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


def _sender(payload: bytes) -> tuple[str | None, str]:
    try:
        sender = msgspec.json.decode(payload, type=_Sender)
    except _UNREADABLE:
        return None, ""
    return sender.client, sender.id
