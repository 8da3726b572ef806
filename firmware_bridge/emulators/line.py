"""Instruments that print lines of numbers."""

import numpy as np

from firmware_bridge.emulators.c12880ma import SHEET
from firmware_bridge.emulators.device import Device, Scan
from firmware_bridge.emulators.scene import Scene, digitise
from firmware_bridge.protocols.as7265x import SATURATED
from firmware_bridge.protocols.lines import format_line
from spectroscopy.arrays import Floats
from spectroscopy.axis import Axis
from spectroscopy.signals import Signal


class LineDevice(Device):
    """Prints the scene's values in full precision."""

    def __init__(
        self, scene: Scene, axis: Axis, signal: Signal, full_scale: float | None = None
    ) -> None:
        self.scene = scene
        self._axis = axis
        self._signal = signal
        self._full_scale = full_scale

    @property
    def settings(self) -> dict[str, object]:
        positions = self._axis.values
        axis: dict[str, object] = {"values": positions.tolist()}
        even = np.linspace(positions[0], positions[-1], len(positions))
        if np.abs(even - positions).max() < 0.01 * np.diff(positions).min():
            axis = {"start": even[0].item(), "stop": even[-1].item(), "count": len(even)}
        if self._axis.unit:
            axis["unit"] = self._axis.unit
        limit = {"full_scale": self._full_scale} if self._full_scale else {}
        return {"driver": "line", "axis": axis, "signal": self._signal, **limit}

    def unasked(self) -> Scan:
        return lambda: format_line(np.minimum(self.scene.look(), self._full_scale or np.inf))


class GroupGetsDevice(Device):
    """The GroupGets sketch. The scene holds the sensor's 288 pixels, of which it prints 286."""

    def __init__(self, scene: Scene, coefficients: tuple[float, ...] = SHEET) -> None:
        self.scene = scene
        self._coefficients = coefficients

    @property
    def settings(self) -> dict[str, object]:
        axis = {"coefficients": list(self._coefficients), "count": 288, "unit": "nm"}
        return {"driver": "line", "preset": "groupgets", "axis": axis}

    def power_up(self) -> bytes:
        return 2 * self._print(self.scene.dark)

    def unasked(self) -> Scan:
        return lambda: self._print(self.scene.look())

    def _print(self, pixels: Floats) -> bytes:
        counts = digitise(np.concatenate([self.scene.dark[:2], pixels[:-2]]), 980)
        return b"".join(b"%d," % count for count in counts.tolist()) + b"\n"


class TriadDevice(Device):
    """The first example sketch of SparkFun's Triad library."""

    def __init__(self, scene: Scene) -> None:
        self.scene = scene

    @property
    def settings(self) -> dict[str, object]:
        return {"driver": "line", "preset": "sparkfun-triad"}

    def power_up(self) -> bytes:
        return b"AS7265x Spectral Triad Example\r\nA,B,C,D,E,F,G,H,R,I,S,J,T,U,V,W,K,L\r\n"

    def unasked(self) -> Scan:
        return self._print

    def _print(self) -> bytes:
        values = self.scene.look().tolist()
        return b"".join(b"ovf," if v > SATURATED else b"%.2f," % v for v in values) + b"\r\n"
