"""Simulated stand-ins for the five studies' data: the same shapes, with bands that we planted."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from spectroscopy.arrays import Floats, Indices, Mask
from spectroscopy.errors import InputError, choices
from trainer.splitting.holdout import StratifiedRandom


@dataclass(frozen=True)
class _Study:
    axis: tuple[float, float, int]
    rows: int
    test_rows: int
    bands: tuple[float, ...]
    """Centres on the axis."""
    band_sd: float
    value_range: tuple[float, float] = (0, 1)
    classes: int = 0
    scanned_clean: bool = False
    """Every item is scanned twice, first as a control: the two scans are one group."""


_STUDIES = {
    "sorbate": _Study((450, 520, 71), 22, 0, (480,), 4, (0.007, 0.1)),
    "rapeseed-oil": _Study((0.3, 1.8, 330), 360, 108, (0.62, 1.05, 1.47), 0.03, classes=4),
    "rice-wine": _Study((3999.64, 10001.03, 1557), 96, 31, (4700, 5900, 8700), 40, (300, 400)),
    "milk": _Study((400, 1000, 125), 250, 75, (535, 715, 895), 7, (3.0, 3.6)),
    "oranges": _Study(
        (460, 1800, 1341), 2100, 700, (675, 970, 1235, 1600), 7, classes=10, scanned_clean=True
    ),
}
STUDIES = tuple(_STUDIES)


@dataclass(frozen=True, eq=False)
class Simulated:
    label: str
    """Starts with "simulated", and belongs beside any figure that comes from this data."""
    values: Floats
    axis: Floats
    target: NDArray[Any]
    groups: Indices
    test: Mask
    bands: Mask
    """[bands, channels]: the channels within two SDs of each planted band's centre."""


def simulate(study: str, seed: int = 0, rows: int | None = None) -> Simulated:
    """Spectra shaped like those of one of STUDIES, or with another number of `rows`.

    Each is a background that varies from item to item, the planted bands, which alone follow the
    target, a gain and an offset for scatter, and noise.
    """
    if study not in _STUDIES:
        raise InputError(f"There is no simulated study '{study}'. {choices(study, _STUDIES)}")
    plan, rng = _STUDIES[study], np.random.default_rng(seed)
    count, axis = rows or plan.rows, np.linspace(*plan.axis)
    groups = np.arange(count) // (2 if plan.scanned_clean else 1)
    target, depths = (_classes if plan.classes else _quantity)(plan, count, rng)

    along = np.linspace(0, 1, len(axis))
    humps = _bell(along, np.linspace(0.05, 0.95, 7), 0.09)
    background = np.array([0.9, 0.4, 0.7, 0.3, 1.0, 0.5, 0.8]) @ humps
    background = background + 0.01 * rng.standard_normal((count, len(humps)))[groups] @ humps
    planted = _bell(axis, np.array(plan.bands), plan.band_sd)
    values = (background + 0.05 * depths @ planted) * rng.normal(1, 0.01, (count, 1))
    values += rng.normal(0, 0.005, (count, 1)) + rng.normal(0, 0.002, values.shape)

    test = np.zeros(count, dtype=np.bool_)
    if plan.test_rows:
        holdout = StratifiedRandom(test_size=plan.test_rows / plan.rows, random_state=seed)
        test[next(holdout.split(values, target, groups))[1]] = True
    return Simulated(f"simulated {study}", values, axis, target, groups, test, planted > np.exp(-2))


def _bell(axis: Floats, centres: Floats, sd: float) -> Floats:
    return np.exp(-0.5 * np.square((axis - centres[:, None]) / sd))


def _quantity(plan: _Study, count: int, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Each band is a constituent, and the target is their sum: no band can stand in for another."""
    amounts = rng.random((count, len(plan.bands)))
    low, high = plan.value_range
    saturating = 1.5 * amounts / (1 + 0.5 * amounts)
    return low + (high - low) * amounts.mean(axis=1), 2 * saturating


def _classes(plan: _Study, count: int, rng: np.random.Generator) -> tuple[NDArray[Any], Floats]:
    """Class 0 has no bands. Each of the others has one, at a depth of its own."""
    number = np.arange(count)
    if plan.scanned_clean:
        codes = (number % 2) * (1 + number // 2 % (plan.classes - 1))
    else:
        codes = number % plan.classes
    lap, band = np.divmod(np.arange(plan.classes - 1), len(plan.bands))
    signatures = np.zeros((plan.classes, len(plan.bands)))
    signatures[np.arange(1, plan.classes), band] = 0.6 * (1 + lap)
    depths = signatures[codes] + rng.normal(0, 0.11, (count, len(plan.bands)))
    return np.array([f"class {code}" for code in codes]), depths
