"""The products, and the instrument that they are fitted to."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from edge_agent.grading.empty_cups import EmptyCups
from edge_agent.grading.product import Assay, Product, ProductSettings, Source
from edge_agent.journal import Setup
from edge_agent.monitoring.control_chart import ControlChart
from edge_agent.photometry.photometer import REDUCTIONS, Photometer
from edge_agent.photometry.references import unit_of
from edge_agent.photometry.scanner import Unusable
from edge_agent.station.memory import Memory
from edge_agent.station.settings import StationFile
from firmware_bridge.drivers.line import LineSettings
from firmware_bridge.instrument import Frame, Instrument
from spectroscopy.errors import InputError
from spectroscopy.model import Model
from spectroscopy.signals import Signal

_NO_CHECKS = ControlChart()


def load_models(product: ProductSettings, folder: Path) -> list[Model]:
    try:
        return [Model.load(folder / name) for name in product.models]
    except OSError as error:
        raise InputError(
            f"product '{product.name}': the model {error.filename} cannot be read "
            f"({error.strerror}). Paths are relative to the station file."
        ) from None


def source_of(instrument: Instrument) -> Source | None:
    """None for saved files, each of which says what it holds."""
    identity = instrument.identity
    return (
        None if identity.axis is None else Source(identity.axis, identity.signal, identity.serial)
    )


def fit(product: Product, source: Source, from_counts: Signal | None) -> Assay:
    """Raises InputError if the product's models cannot take this source's spectra."""
    if source.signal != "counts":
        return Assay(product, source, source.signal)
    return Assay(product, source, from_counts or product.signal_from_counts())


class Bench:
    """The loop's thread changes it, except for `products`. Others read whole attributes."""

    def __init__(self, settings: StationFile, products: Sequence[Product], memory: Memory) -> None:
        self.products = {product.name: product for product in products}
        self.photometer: Photometer | None = None
        self._settings, self._memory, self._first = settings, memory, products[0].name
        # Saved files have no references to reduce their counts with.
        self._files = settings.instrument.driver == "folder"
        self._from_counts = "counts" if self._files else settings.references.signal
        self._source: Source | None = None
        self._unit = ""
        self._taken_s: dict[int, float] = {}
        self._assay: Assay | None = None
        self._setup: tuple[object, object, Setup] | None = None
        self._cups: tuple[object, EmptyCups] | None = None
        line = settings.instrument
        if isinstance(line, LineSettings) and line.axis and line.signal:
            self._source = Source(line.axis.ascending(), line.signal, line.serial)
            self.require_fit(self._source)

    @property
    def product(self) -> Product:
        return self.products.get(self._memory.now.product or "") or self.products[self._first]

    def chart(self, product: Product) -> ControlChart:
        if not product.settings.check:
            return _NO_CHECKS
        return self._memory.now.charts.get(product.name, _NO_CHECKS)

    def require_fit(self, source: Source | None) -> None:
        for product in list(self.products.values()) if source else ():
            assert source is not None
            fit(product, source, self._from_counts)

    def attach(self, instrument: Instrument) -> None:
        stored = self._memory.now.references
        self.photometer = Photometer(instrument, self._settings.references, stored, self._taken_s)
        self._source, self._unit = source_of(instrument), unit_of(instrument)

    def prepare(self, name: str, models: list[Model]) -> Callable[[], None]:
        """Vet a product with other models. Each item sees it wholly before or after the switch."""
        product = Product(self.products[name].settings, models)
        if self._source is not None:
            fit(product, self._source, self._from_counts)
        elif models and not self._files:
            raise InputError(
                "The instrument has not been connected since the start, so the model cannot be "
                "checked against it. Connect it, and try again."
            )
        return lambda: self.products.update({name: product})

    def assay(self, product: Product, frame: Frame) -> Assay:
        """The product fitted to this frame's source. Raises Unusable if it does not fit."""
        source = self._source
        if frame.values is None:
            raise Unusable(frame.reason)
        if (saved := frame.saved) and saved.axis is not None:
            brought = Source(saved.axis, saved.signal, saved.serial)
            source = source if source and _same(source, brought) else brought
        assay = self._assay
        if assay is None or assay.product is not product or assay.source is not source:
            assert source is not None
            try:
                assay = self._assay = fit(product, source, self._from_counts)
            except InputError as error:
                raise Unusable(str(error)) from None
            self._source = source
        return assay

    def setup(self, assay: Assay) -> Setup:
        """What the journal keeps beside a spectrum: the same object while nothing changes."""
        assert self.photometer is not None
        references, source = self.photometer.references, assay.source
        if self._setup is None or self._setup[0] is not assay or self._setup[1] is not references:
            how = REDUCTIONS.get(assay.signal) if self.photometer.counts else None
            dark, white = (references.dark, references.white) if how else (None, None)
            setup = Setup(source.axis, assay.signal, source.serial, how, dark, white)
            self._setup = (assay, references, setup)
        return self._setup[2]

    def cups_key(self, assay: Assay) -> str:
        """Empty cups hold for one instrument unit, and for raw or for referenced light."""
        return f"{self._unit}, {'raw' if assay.signal == 'counts' else 'referenced'}"

    def is_empty_cup(self, assay: Assay, frame: Frame) -> bool:
        taught = self._memory.now.empty_cups.get(self.cups_key(assay))
        if not taught or self.photometer is None:
            return False
        if self._cups is None or self._cups[0] is not taught:
            self._cups = (taught, EmptyCups(taught))
        try:
            return self._cups[1].match(self.photometer.light(frame, assay.signal))
        except Unusable:
            return False

    def empty_scans(self) -> int:
        taught = self._memory.now.empty_cups
        return sum(len(scans) for key, scans in taught.items() if key.startswith(self._unit))

    def needs_references(self) -> bool:
        photometer, signal = self.photometer, self._from_counts or self.product.signal_from_counts()
        return photometer is not None and photometer.counts and signal != "counts"


def _same(one: Source, other: Source) -> bool:
    return (one.signal, one.serial, one.axis.unit) == (
        other.signal,
        other.serial,
        other.axis.unit,
    ) and np.array_equal(one.axis.values, other.axis.values)
