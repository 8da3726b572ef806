"""Errors measured so that one wrong lab value or wild spectrum cannot steer the search."""

import numpy as np

from spectroscopy.arrays import Floats

# Errors beyond this many SDs are more likely a slip of the pen than the model's fault.
_INCREDIBLE = 6.0
_MOST_DOUBTED = 0.05


def robust_error(misses: Floats, is_quantity: bool) -> Floats:
    """[..., rows, q] -> [...]: an RMSE that grows only linearly past three SDs (Huber's loss)."""
    sizes = np.abs(misses.reshape(*misses.shape[:-2], -1))
    if not is_quantity:  # a wrong label's error is bounded, and most errors are near zero
        return np.asarray(np.sqrt(np.mean(sizes**2, axis=-1)))
    capped = np.minimum(sizes, 3 * np.median(sizes, axis=-1, keepdims=True) / 0.6745)
    return np.asarray(np.sqrt(np.mean(capped * (2 * sizes - capped), axis=-1)))


def belief(misses: Floats) -> Floats:
    """A weight for each row: 1, unless its out-of-fold errors [models, rows] are incredible.

    Models that disagree about a row have met an unusual spectrum, which says nothing against its
    lab value. So only the part of the error that they agree on counts.
    """
    sizes = np.abs(misses.mean(axis=0))
    # The SD from the 80th percentile, since honest errors have longer tails than a bell curve.
    limit = _INCREDIBLE * np.quantile(sizes, 0.8) / 1.28
    limit = max(limit, np.sort(sizes)[-1 - max(int(_MOST_DOUBTED * len(sizes)), 1)], 1e-9)
    agreed = sizes - 2 * misses.std(axis=0)
    weights: Floats = np.maximum((limit / np.maximum(agreed, limit)) ** 6, 1e-12)
    return weights
