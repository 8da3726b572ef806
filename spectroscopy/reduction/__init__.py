"""Raw reading -> spectrum. A model's card records the reduction, so that it can be repeated."""

from spectroscopy.reduction.counts import CountsReduction

Reduction = CountsReduction
