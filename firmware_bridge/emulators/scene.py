"""What an emulated detector is looking at."""

from typing import Literal

import numpy as np
from numpy.typing import NDArray

from spectroscopy.arrays import Floats

View = Literal["samples", "dark", "white"] | int | Floats


class Scene:
    """Readings as the instrument would send them at its starting exposure: rows [N, channels]."""

    def __init__(self, rows: Floats, dark: Floats | None = None, white: Floats | None = None):
        self.rows = np.atleast_2d(np.asarray(rows, dtype=float))
        self.dark = np.zeros(self.rows.shape[1]) if dark is None else dark
        self.white = self.rows.max(axis=0) if white is None else white
        self.brightness = 1.0
        """The lamp's output, as a share of what it was."""
        self._view: View = "samples"
        self._next = 0

    def show(self, view: View) -> None:
        """Hold a reference, a row by its index, or given values; or go on through the samples."""
        self._view = view

    def look(self, exposure: float = 1.0) -> Floats:
        """One scan. `exposure` is a multiple of the starting one; 0 with the lamp off."""
        view = self._view
        if isinstance(view, np.ndarray):
            seen = view
        elif not isinstance(view, str):
            seen = self.rows[view]
        elif view == "samples":
            seen = self.rows[self._next % len(self.rows)]
            self._next += 1
        else:
            seen = self.dark if view == "dark" else self.white
        light = exposure * self.brightness
        return seen if light == 1 else self.dark + light * (seen - self.dark)


def digitise(light: Floats, ceiling: float) -> NDArray[np.uint16]:
    counts: NDArray[np.uint16] = np.rint(light).clip(0, ceiling).astype("<u2")
    return counts
