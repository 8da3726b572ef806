"""Where a spectrum's channels lie, and how to move it onto other channels."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from spectroscopy.arrays import Floats
from spectroscopy.errors import InputError

AxisUnit = Literal["nm", "cm-1", "THz", "index"]

# Headers are rounded, so positions this close, as a share of the channel spacing, are the same.
_SAME_CHANNEL = 0.02


@dataclass(frozen=True, eq=False)
class Axis:
    """Channel positions in ascending order. `unit` is None where the source does not say."""

    values: Floats
    unit: AxisUnit | None = None

    def __len__(self) -> int:
        return len(self.values)

    def __str__(self) -> str:
        return f"{self.values[0]:g} to {self.values[-1]:g} {self.unit or ''}".rstrip()


class Resampler:
    """Linear interpolation from one axis onto another, planned once and applied to any rows."""

    def __init__(self, source: Axis, target: Axis) -> None:
        have, want = source.values, target.values
        slack = _SAME_CHANNEL * np.diff(have).min()
        if want[0] < have[0] - slack or want[-1] > have[-1] + slack:
            raise InputError(f"the spectra cover {source}, and the model needs {target}.")
        self._same = len(have) == len(want) and bool(np.abs(have - want).max() <= slack)
        position = np.interp(want, have, np.arange(len(have)))
        self._left = np.minimum(position.astype(np.intp), len(have) - 2)
        self._weight = position - self._left

    def __call__(self, values: Floats) -> Floats:
        """[..., source channels] -> [..., target channels]."""
        if self._same:
            return values
        left = values[..., self._left]
        moved: Floats = left + self._weight * (values[..., self._left + 1] - left)
        return moved
