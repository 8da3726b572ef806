"""Finds binary messages in a stream that may hold anything else as well."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

Message = TypeVar("Message")


@dataclass(frozen=True)
class Framing(Generic[Message]):
    marker: bytes
    header_size: int
    size: Callable[[bytes], int | None]
    """The whole message's size from its header; None if no message has such a header."""
    decode: Callable[[bytes], Message | None]
    """None if it is damaged."""


class Deframer(Generic[Message]):
    """Holds at most one message's worth of bytes between calls."""

    def __init__(self, framing: Framing[Message]) -> None:
        self._framing = framing
        self._held = b""

    def feed(self, data: bytes) -> list[Message]:
        framing, stream = self._framing, self._held + data
        messages: list[Message] = []
        # The search goes on past a message that is not complete: its header may be false, and
        # waiting for the rest would hold up the sound messages behind it.
        unfinished = None
        position = 0
        while (start := stream.find(framing.marker, position)) >= 0:
            position = start + 1
            header = stream[start : start + framing.header_size]
            size = framing.size(header) if len(header) == framing.header_size else len(stream) + 1
            if size is None:
                continue
            if start + size > len(stream):
                unfinished = start if unfinished is None else unfinished
            elif (message := framing.decode(stream[start : start + size])) is not None:
                messages.append(message)
                position, unfinished = start + size, None
        if unfinished is None:
            unfinished = max(position, len(stream) - len(framing.marker) + 1)
        self._held = stream[unfinished:]
        return messages
