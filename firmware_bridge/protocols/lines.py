"""Spectra as lines of text: bytes -> lines -> numbers."""

import struct

import msgspec
import numpy as np

from spectroscopy.arrays import Floats

_decode_json = msgspec.json.Decoder(list[float]).decode
_NUMERALS = b"0123456789+-.eE \t"
_STRAY_SEPARATORS = 3


class GarbledLine(ValueError):
    """`frames` is how many frames the line stands for: more than one if line ends were lost."""

    def __init__(self, reason: str, frames: int = 1) -> None:
        super().__init__(reason)
        self.frames = frames


class LineSplitter:
    """Cuts a stream at LF, in bounded memory. A line that passes `limit` comes out once, cut."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self._pieces: list[bytes] = []
        self._size = 0

    @property
    def pending(self) -> int:
        """How many bytes of the next line to come out are there already."""
        return self._size if self._size <= self.limit else 0

    def feed(self, data: bytes) -> list[bytes]:
        *lines, rest = data.split(b"\n")
        if lines and self._size:
            if self._size > self.limit:
                del lines[0]
            else:
                lines[0] = b"".join([*self._pieces, lines[0]])
            self._pieces, self._size = [], 0
        if rest and self._size <= self.limit:
            self._pieces.append(rest)
            self._size += len(rest)
            if self._size > self.limit:
                lines.append(b"".join(self._pieces))
        return lines


class NumberLine:
    """A line of `count` numbers, with or without a trailing separator."""

    def __init__(self, count: int, separator: bytes = b",") -> None:
        self.count = count
        self.limit = 4096 + 128 * count
        self._separator = separator
        self._pack = struct.Struct(f"{count}d").pack

    def commas(self, line: bytes) -> bytes:
        if self._separator == b",":
            return line.strip()
        # With another separator, a comma can only be a decimal mark.
        line = line.replace(b",", b".")
        if self._separator.isspace():
            return b",".join(line.split())
        return line.strip().replace(self._separator, b",")

    def parse(self, line: bytes) -> Floats:
        if len(line) > self.limit:
            raise GarbledLine(f"more than {self.limit} bytes came without a line end (LF)")
        text = self.commas(line)
        try:
            # Nearly every sketch prints numbers that are valid JSON, whose parser is the fastest.
            return np.frombuffer(self._pack(*_decode_json(b"[%b]" % text.removesuffix(b","))))
        except (msgspec.DecodeError, struct.error):
            return self._parse_fields(text)

    def _parse_fields(self, text: bytes) -> Floats:
        fields = text.removesuffix(b",").split(b",")
        if len(fields) != self.count:
            # A lost line end fuses two numbers into one, unless a separator trails each line.
            fused = 0 if text.endswith(b",") else 1
            frames, extra = divmod(len(fields) - fused, self.count - fused)
            # Noise makes a few separators. Many more are what is left of a line that was cut.
            frames += extra > max(_STRAY_SEPARATORS, self.count // 4)
            reason = f"the line has {len(fields)} values, and the axis has {self.count}"
            raise GarbledLine(reason, max(frames, 1))
        return np.array([_number(field, place) for place, field in enumerate(fields, 1)])

    def is_whole(self, line: bytes) -> bool:
        try:
            self.parse(line)
        except GarbledLine:
            return False
        return True

    def starts_whole(self, line: bytes) -> bool:
        """Whether it is whole, with its first number written like its second, and so not cut."""
        first, *others = map(_outline, self.commas(line).split(b",", 2)[:2])
        return others == [first] and self.is_whole(line)


def _number(field: bytes, place: int) -> float:
    try:
        if not field.translate(None, _NUMERALS) and np.isfinite(value := float(field)):
            return value
    except ValueError:
        pass
    raise GarbledLine(f"value {place} of the line is not a number: {repr(field[:20])[1:]}")


def _outline(field: bytes) -> tuple[bool, int, bytes]:
    whole, point, _ = field.strip().partition(b".")
    return whole.startswith(b"-"), len(whole), point


def format_line(values: Floats) -> bytes:
    """The shortest text that reads back as exactly these values."""
    return msgspec.json.encode(values.tolist())[1:-1] + b"\n"
