"""Scaling each channel by what the training rows hold there."""

import numpy as np

from spectroscopy.arrays import Floats
from trainer.export.forms import Form, Scale
from trainer.findings import Findings
from trainer.part import Pretreatment, settings


@settings
class MinMax(Pretreatment):
    """Map each channel's training minimum to 0 and its maximum to 1."""

    def _learn(self, rows: Floats) -> tuple[list[Form], Findings]:
        scale = _scale(rows, rows.min(axis=0), np.ptp(rows, axis=0))
        return [scale], Findings("Min-max scaling of each channel")


@settings
class Standardise(Pretreatment):
    """Give each channel mean 0 and SD 1 over the training rows."""

    def _learn(self, rows: Floats) -> tuple[list[Form], Findings]:
        scale = _scale(rows, rows.mean(axis=0), rows.std(axis=0))
        return [scale], Findings("Standardisation of each channel")


def _scale(rows: Floats, origin: Floats, spread: Floats) -> Scale:
    """A channel that varied by rounding error alone taught nothing, so it is set to zero."""
    varies = spread > 1e-12 * np.abs(rows).max(axis=0)
    gain = np.divide(1, spread, out=np.zeros_like(spread), where=varies)
    return Scale(gain, -origin * gain)
