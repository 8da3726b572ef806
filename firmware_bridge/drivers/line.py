"""Any instrument that prints one line of numbers per spectrum."""

import time
from collections import deque
from dataclasses import dataclass
from typing import Literal

import numpy as np

from firmware_bridge.instrument import (
    Frame,
    Identity,
    Instrument,
    InstrumentError,
    Site,
    measured,
)
from firmware_bridge.port import Port
from firmware_bridge.protocols.as7265x import BANDS_NM
from firmware_bridge.protocols.c12880ma import FULL_SCALE
from firmware_bridge.protocols.lines import GarbledLine, LineSplitter, NumberLine
from firmware_bridge.settings import AxisSettings, Baud, Count, DriverSettings, Name, Positive
from spectroscopy.axis import Axis
from spectroscopy.signals import Signal

# Bytes this soon after opening may be the end of a line. USB adapters hold bytes for up to 16 ms.
_MID_LINE_S = 0.05
_REQUEST_TIMEOUT_S = 5.0


@dataclass(frozen=True)
class _Sketch:
    """What is known of the program that prints the lines."""

    model: str = "line instrument"
    axis: AxisSettings | None = None
    signal: Signal | None = None
    full_scale: float | None = None
    shift: int = 0
    discard: int = 1
    timeout_s: float | None = None
    first_lines: int = 0
    """Lines after opening that are not measurements."""
    banners: tuple[bytes, ...] = ()
    prompt: bytes | None = None
    """A line after which the sketch waits for any byte."""
    halt: bytes | None = None
    overflow: bytes | None = None


_SKETCHES = {
    None: _Sketch(),
    # It clocks two pixels too few, and exposes each frame while it prints the one before.
    "groupgets": _Sketch(
        model="C12880MA (GroupGets sketch)",
        signal="counts",
        full_scale=FULL_SCALE,
        shift=2,
        discard=2,
        timeout_s=5,
        first_lines=2,
    ),
    "sparkfun-triad": _Sketch(
        model="AS7265x (SparkFun Triad sketch)",
        axis=AxisSettings(values=BANDS_NM, unit="nm"),
        signal="counts",
        timeout_s=10,
        banners=(b"AS7265x Spectral Triad", b"A,B,C,"),
        prompt=b"Point the Triad away",
        halt=b"Sensor does not appear",
        overflow=b"ovf",
    ),
}


class LineSettings(DriverSettings, frozen=True, kw_only=True, tag="line"):
    """A key that is left out takes the preset's value."""

    port: Name
    baud: Baud = 115_200
    preset: Literal["groupgets", "sparkfun-triad"] | None = None
    axis: AxisSettings | None = None
    signal: Signal | None = None
    serial: Name | None = None
    separator: Literal[",", ";", " ", "\t"] = ","
    full_scale: Positive | None = None
    shift: Count | None = None
    """So many values come before the first pixel, and as many last pixels are never sent."""
    request: Name | None = None
    """Sent for each spectrum, to an instrument that does not stream."""
    discard: Count | None = None
    """Lines after a trigger that may have been exposed before it."""
    timeout_s: Positive | None = None
    ignore: tuple[Name, ...] = ()
    """Lines that start with one of these are remarks, not items."""

    def __post_init__(self) -> None:
        sketch = _SKETCHES[self.preset]
        axis = self.axis or sketch.axis
        if axis is None:
            raise ValueError("`axis` is missing, such as { start = 850, stop = 1050, count = 100 }")
        if (self.signal or sketch.signal) is None:
            raise ValueError('`signal` is missing: say what is sent, such as "absorbance"')
        if (self.shift or 0) > len(axis.positions()) - 2:
            raise ValueError("`shift` leaves fewer than two channels")

    def open(self, site: Site) -> Instrument:
        return Port(self.port, self.baud).hand_to(lambda port: LineInstrument(self, port))


class LineInstrument(Instrument):
    def __init__(self, settings: LineSettings, port: Port) -> None:
        self._port = port
        self._sketch = sketch = _SKETCHES[settings.preset]
        axis = settings.axis or sketch.axis
        assert axis is not None
        sent = np.array(axis.positions())
        self._shift = sketch.shift if settings.shift is None else settings.shift
        self._order = slice(None, None, 1 if sent[0] < sent[-1] else -1)
        self._request = (settings.request or "").encode()
        self.identity = Identity(
            sketch.model,
            settings.serial,
            Axis(sent[: len(sent) - self._shift][self._order], axis.unit),
            settings.signal or sketch.signal,
            settings.full_scale or sketch.full_scale,
            streams=not self._request,
        )
        self._format = NumberLine(len(sent), settings.separator.encode())
        self._splitter = LineSplitter(self._format.limit)
        self._remarks = (*sketch.banners, *(start.encode() for start in settings.ignore))
        self._discard = sketch.discard if settings.discard is None else settings.discard
        self._timeout_s = settings.timeout_s or sketch.timeout_s
        if self._request and self._timeout_s is None:
            self._timeout_s = _REQUEST_TIMEOUT_S
        self._frames: deque[Frame] = deque()
        self._stale = sketch.first_lines
        self._asked = False
        early = port.read(_MID_LINE_S + port.transfer_s(2))
        self._heard_s = time.monotonic()
        self._mid_line = bool(early)
        self._take(early)

    def next_frame(self, timeout_s: float) -> Frame | None:
        deadline = time.monotonic() + timeout_s
        while not self._frames:
            if self._request and not self._asked:
                self._port.write(self._request)
                self._asked, self._heard_s = True, time.monotonic()
            if self._timeout_s is not None:
                timeout_s = min(timeout_s, self._heard_s + self._timeout_s - time.monotonic())
            self._take(self._port.read(timeout_s))
            if self._frames:
                break
            now = time.monotonic()
            if self._timeout_s is not None and now >= self._heard_s + self._timeout_s:
                raise self._port.silent(f"sent no line for {self._timeout_s:g} s")
            if (timeout_s := deadline - now) <= 0:
                return None
        return self._frames.popleft()

    def trigger(self) -> None:
        for data in self._port.drain():
            self._take(data)
        self._frames.clear()
        if self._request:
            self._stale = int(self._asked)
        else:
            self._stale = max(self._stale, self._discard, int(self._splitter.mid_line))

    def close(self) -> None:
        self._port.close()

    def _take(self, data: bytes) -> None:
        now = time.monotonic()
        for line in self._splitter.feed(data):
            mid_line, self._mid_line = self._mid_line, False
            if not line or line.isspace() or (self._remarks and line.startswith(self._remarks)):
                continue
            frames = self._read(line, now, mid_line)
            self._heard_s = now
            if frames:
                self._asked = False
                if self._stale:
                    self._stale -= 1
                else:
                    self._frames.extend(frames)

    def _read(self, line: bytes, now: float, mid_line: bool) -> list[Frame]:
        try:
            values = self._format.parse(line)
        except GarbledLine as garbled:
            sketch = self._sketch
            if sketch.halt and line.startswith(sketch.halt):
                raise InstrumentError(
                    f"the sketch on {self._port.name} cannot find its sensor",
                    "Check the cable between the board and the sensor, then reset the board.",
                ) from None
            if sketch.prompt and line.startswith(sketch.prompt):
                self._port.write(b"\n")
                return []
            if mid_line:
                return []
            if sketch.overflow and sketch.overflow in line:
                return [Frame(None, now, "saturated", "the detector is saturated")]
            return [Frame(None, now, "garbled", str(garbled)) for _ in range(garbled.frames)]
        if mid_line and not self._format.starts_whole(line):
            return [Frame(None, now, "garbled", "the port was opened in this line's first value")]
        return [measured(values[self._shift :][self._order], now, self.identity.full_scale)]
