"""Simulated spectra of three-part mixtures, whose right answers are known by construction."""

import numpy as np

from spectroscopy.spectra import Spectra

AXIS = np.linspace(900, 1700, 40)
BANDS = np.exp(-0.5 * ((AXIS - np.array([[1100], [1300], [1500]])) / 60) ** 2)


def mixtures(count, seed=0, noise=0.002):
    """[count, 40] absorbances, and the first part's amount, from 10 to 20."""
    rng = np.random.default_rng(seed)
    amounts = rng.uniform(1, 2, (count, 3))
    rows = amounts @ BANDS + rng.normal(0, 0.05, (count, 1)) + rng.normal(0, noise, (count, 40))
    return rows, 10 * amounts[:, 0]


def as_spectra(rows, ids=None, **columns):
    return Spectra.of(rows, AXIS, "nm", **columns, **({"id": ids} if ids else {}))


def split(count, tested):
    return ["train"] * (count - tested) + ["test"] * tested
