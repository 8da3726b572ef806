"""Raw reading -> spectrum. A model's card records the reduction, so that it can be repeated."""

from spectroscopy.reduction.counts import CountsReduction
from spectroscopy.reduction.cube import CubeReduction
from spectroscopy.reduction.fluorescence import FluorescenceReduction
from spectroscopy.reduction.terahertz import TerahertzReduction

Reduction = CountsReduction | CubeReduction | FluorescenceReduction | TerahertzReduction
