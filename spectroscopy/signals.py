"""What a spectrum's numbers measure."""

from typing import Literal

Signal = Literal["absorbance", "reflectance", "transmittance", "counts", "intensity"]
