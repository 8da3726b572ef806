"""Simulated oranges, cups and a foreign object, as a 10-bit detector would count them.

The bands are planted near those of water, sugar and chlorophyll. No figure from them is a
measure of accuracy on real fruit.
"""

import numpy as np

from firmware_bridge.protocols.c12880ma import PIXELS
from spectroscopy.arrays import Floats
from spectroscopy.axis import Axis
from spectroscopy.spectra import Spectra

FIRST_NM, STEP_NM = 641.0, 1.25
_NM = FIRST_NM + STEP_NM * np.arange(PIXELS)
_NOISE_COUNTS = 0.6


def _band(centre_nm: float, width_nm: float) -> Floats:
    return np.exp(-0.5 * ((_NM - centre_nm) / width_nm) ** 2)


DARK = np.full(PIXELS, 90.0)
WHITE = DARK + 720 * (0.65 + 0.35 * _band(780, 140))
EMPTY_CUP = 1.35 + 0.1 * _band(700, 200)
GOLF_BALL = 0.22 + 0.3 * _band(930, 12) + 0.08 * _band(870, 10)
_WATER = 0.42 * _band(972, 28) + 0.06 * _band(755, 20) + 0.05 * _band(838, 24)
_SUGAR = _band(912, 14) + 0.4 * _band(878, 16)


def orange(brix: float, greenness: float = 0.08, size: float = 1, tilt: float = 0) -> Floats:
    """Absorbance."""
    flesh = (1.12 - 0.01 * brix) * _WATER + 0.0045 * brix * _SUGAR + greenness * _band(676, 15)
    absorbance: Floats = size * (0.2 + flesh) + tilt * np.linspace(-0.5, 0.5, PIXELS)
    return absorbance


def pick(random: np.random.Generator) -> tuple[float, Floats]:
    """One fruit's Brix and absorbance."""
    brix = random.normal(11.4, 1.3)
    greenness, size = random.uniform(0.02, 0.16), random.uniform(0.85, 1.15)
    # The flesh in view is not quite that of the whole fruit.
    return brix, orange(brix + random.normal(0, 0.3), greenness, size, random.normal(0, 0.02))


def counts(absorbance: Floats, random: np.random.Generator) -> Floats:
    seen: Floats = random.normal(DARK + (WHITE - DARK) * 10**-absorbance, _NOISE_COUNTS)
    return seen


def as_read(absorbance: Floats, random: np.random.Generator) -> Floats:
    """The absorbance that a station works out from the detector's counts."""
    dark, white = np.rint(DARK), np.rint(WHITE)
    seen: Floats = -np.log10((np.rint(counts(absorbance, random)) - dark) / (white - dark))
    return seen


def calibration_set(fruit: int, random: np.random.Generator) -> Spectra:
    picked = [pick(random) for _ in range(fruit)]
    return Spectra(
        np.array([as_read(absorbance, random) for _, absorbance in picked]),
        Axis(_NM, "nm"),
        tuple(f"orange-{number}" for number in range(fruit)),
        {
            "brix": tuple(f"{brix:.2f}" for brix, _ in picked),
            "split": tuple("train" if number % 4 else "test" for number in range(fruit)),
        },
        signal="absorbance",
        source="simulated oranges",
    )
