"""Instruments that print lines of numbers."""

import numpy as np

from firmware_bridge.emulators.device import Device, Scan
from firmware_bridge.emulators.scene import Scene
from firmware_bridge.protocols.lines import format_line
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
