"""The training rows as the search handles them."""

from dataclasses import dataclass

import numpy as np

from spectroscopy.arrays import Floats, Indices

TRUSTED = 0.5


@dataclass(frozen=True, eq=False)
class Rows:
    values: Floats
    answers: Floats
    """[rows, q], centred and of SD 1: the quantity, or an indicator per class."""
    groups: Indices
    weights: Floats
    """How far each lab value is believed, from 0 to 1."""

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Indices) -> "Rows":
        return Rows(self.values[rows], self.answers[rows], self.groups[rows], self.weights[rows])

    def trusted(self) -> "Rows":
        """The rows that may shape a view or a PLS model, which take no weights."""
        return self.take(np.flatnonzero(self.weights >= TRUSTED))

    def samples(self) -> Indices:
        """One number for the rows of a group that share a lab value, in a scrambled order."""
        keys = np.column_stack([self.groups, self.answers])
        numbers = np.unique(keys, axis=0, return_inverse=True)[1].ravel()
        return np.random.default_rng(0).permutation(numbers.max() + 1)[numbers]

    def sample(self, most: int) -> "Rows":
        """At most this many rows, with replicates kept together."""
        if len(self) <= most:
            return self
        return self.take(np.argsort(self.samples(), kind="stable")[:most])
