"""The names that a recipe can use. A new step or tuner is one file, and one line here.

Classes are named as text, so that a run imports only what its recipe uses.
"""

from pkgutil import resolve_name
from typing import Any, Literal, NamedTuple

Role = Literal["crop", "pretreatment", "scaling", "selector", "model", "tuner"]


class Entry(NamedTuple):
    role: Role
    place: str
    for_classes: str | None = None
    """The class in the same module that takes over when the target is a label."""

    def load(self, classes: bool = False) -> Any:
        module, name = self.place.split(":")
        return resolve_name(f"trainer.{module}:{self.for_classes or name if classes else name}")


STEPS = {
    "crop": Entry("crop", "preprocessing.crop:Crop"),
    "smooth": Entry("pretreatment", "preprocessing.savitzky_golay:Smooth"),
    "savgol": Entry("pretreatment", "preprocessing.savitzky_golay:SavitzkyGolay"),
    "snv": Entry("pretreatment", "preprocessing.scatter:SNV"),
    "msc": Entry("pretreatment", "preprocessing.scatter:MSC"),
    "normalise": Entry("pretreatment", "preprocessing.scatter:Normalise"),
    "detrend": Entry("pretreatment", "preprocessing.detrend:Detrend"),
    "minmax": Entry("scaling", "preprocessing.scaling:MinMax"),
    "standardise": Entry("scaling", "preprocessing.scaling:Standardise"),
    "pca": Entry("scaling", "preprocessing.pca:PCA"),
    "cars": Entry("selector", "selection.cars:CARS"),
    "spa": Entry("selector", "selection.spa:SPA"),
    "ipls": Entry("selector", "selection.interval_pls:IPLS"),
    "sipls": Entry("selector", "selection.interval_pls:SiPLS"),
    "interval-ga": Entry("selector", "selection.interval_ga:IntervalGA"),
    "two-stage-ga": Entry("selector", "selection.two_stage_ga:TwoStageGA"),
    "svm": Entry("model", "models.svm:SVR", "SVC"),
    "lssvm": Entry("model", "models.lssvm:LSSVR", "LSSVC"),
    "pls": Entry("model", "models.pls:PLS", "PLSDA"),
    "auto": Entry("model", "auto.estimator:AutoRegressor", "AutoClassifier"),
}

TUNERS = {
    "sparrow": Entry("tuner", "tuning.sparrow:Sparrow"),
    "cso": Entry("tuner", "tuning.chicken:Chicken"),
    "icso": Entry("tuner", "tuning.chicken:ImprovedChicken"),
    "mayfly": Entry("tuner", "tuning.mayfly:Mayfly"),
    "almoa": Entry("tuner", "tuning.mayfly:ALMOA"),
    "pso": Entry("tuner", "tuning.particles:ParticleSwarm"),
    "ga": Entry("tuner", "tuning.genetic:Genetic"),
    "grid": Entry("tuner", "tuning.grid:Grid"),
    "random": Entry("tuner", "tuning.random_search:RandomSearch"),
}
