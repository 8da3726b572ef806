"""What a report is made from."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from spectroscopy.arrays import Floats, Indices, Mask
from spectroscopy.card import Card, Validation
from spectroscopy.model import Predictions
from spectroscopy.spectra import Spectra
from trainer.findings import Curve
from trainer.validation.statistics import (
    ClassStatistics,
    QuantityStatistics,
    class_statistics,
    quantity_statistics,
)


@dataclass(frozen=True, eq=False, kw_only=True)
class Assessment:
    """Predictions for rows that took no part in making them, beside their lab values.

    `invalid` rows are counted and stay out of the figures; `unfamiliar` rows stay in.
    """

    method: str
    """Completes "Tested by ...", such as "5-fold cross-validation around the whole search"."""
    ids: tuple[str, ...]
    groups: Indices
    """Rows with the same number are replicates of one sample."""
    predictions: Predictions
    reference: Floats | Indices | None = None
    """Lab values, or positions in the card's classes; None for a model without a target."""
    baseline: float | None = None
    """The training mean, or the commonest training class's position. None: that of these rows."""
    rows: Indices | None = None
    """Where these rows are in `Findings.spectra`. None: they are all of them, in order."""

    @cached_property
    def status(self) -> np.ndarray[tuple[int], np.dtype[np.str_]]:
        return np.array(self.predictions.status, dtype=np.str_)

    @property
    def scored(self) -> Mask:
        usable: Mask = self.status != "invalid"
        return usable

    @property
    def ok(self) -> Mask:
        familiar: Mask = self.status == "ok"
        return familiar

    @property
    def flagged(self) -> float:
        return float(np.mean(~self.ok))

    @property
    def samples(self) -> int:
        return len(np.unique(self.groups))

    @cached_property
    def quantity(self) -> QuantityStatistics | None:
        return self.quantity_of(self.scored)

    def quantity_of(self, keep: Mask) -> QuantityStatistics | None:
        value, low, high = self.predictions.value, self.predictions.low, self.predictions.high
        if self.reference is None or value is None or not keep.any():
            return None
        return quantity_statistics(
            self.reference[keep].astype(np.float64),
            value[keep],
            self.groups[keep],
            interval=None if low is None or high is None else (low[keep], high[keep]),
            baseline=self.baseline,
        )

    @cached_property
    def classes(self) -> ClassStatistics | None:
        probabilities, keep = self.predictions.probabilities, self.scored
        if self.reference is None or probabilities is None or not keep.any():
            return None
        return class_statistics(
            self.reference[keep].astype(np.intp),
            probabilities[keep],
            self.groups[keep],
            ok=self.ok[keep],
            baseline=None if self.baseline is None else int(self.baseline),
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class Findings:
    card: Card
    spectra: Spectra
    """Every row of the run, training and test, on the model's axis."""
    assessment: Assessment
    pls: Assessment | None = None
    """Tuned PLS on the rows of `assessment`."""
    by_lot: Assessment | None = None
    """With whole days or lots held out."""
    training: Assessment | None = None
    """Out-of-fold predictions of training rows that `assessment` leaves out, to find suspects."""
    channels: Indices | None = None
    """The channels that the prediction uses. None: all of them, or not known."""
    curves: tuple[Curve, ...] = ()
    trace: tuple[tuple[float, float, float], ...] = ()
    """C, gamma and score (lower is better) of each candidate, in the order proposed."""
    members: tuple[str, ...] = ()
    """The averaged models, or the recipe's steps, in words."""
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    """Sentences that qualify the figures. They join the verdict."""
    command: str = ""
    model_hash: str = ""
    reports_recovery: bool = False
    """Whether the recipe asks for recovery among the main figures."""
    is_follow_up: bool = False
    """True when a finished model meets new samples, so that its calibration sets the limits."""


def summary(assessment: Assessment) -> Validation:
    """The figures that go on a model's card."""
    figures: dict[str, float] = {"flagged": assessment.flagged}
    if quantity := assessment.quantity:
        figures |= {
            "rmse": quantity.rmsep,
            "sep": quantity.sep,
            "bias": quantity.bias,
            "r2": quantity.r2,
            "coverage": quantity.coverage,
        }
    if classes := assessment.classes:
        figures |= {"accuracy": classes.accuracy, "balanced_accuracy": classes.balanced_accuracy}
    known = {name: figure for name, figure in figures.items() if math.isfinite(figure)}
    return Validation(method=assessment.method, rows=len(assessment.ids), **known)
