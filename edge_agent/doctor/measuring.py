"""The checks that need the instrument, made with the station's own parts."""

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

from edge_agent.doctor.finding import Finding
from edge_agent.grading.product import Product, Source
from edge_agent.photometry.photometer import switch_on
from edge_agent.photometry.references import References
from edge_agent.photometry.scanner import GaveUp, Scanner, Unusable
from edge_agent.station.bench import fit, source_of
from edge_agent.station.deadlines import Deadlines
from edge_agent.station.memory import Remembered
from edge_agent.station.settings import StationFile
from edge_agent.systemd import Watchdog
from firmware_bridge.drivers.line import LineSettings
from firmware_bridge.instrument import Frame, Instrument, Site
from spectroscopy.errors import InputError

CHECKS = ("instrument", "signal level", "scan time", "references", "models")
_INSTRUMENT, _SIGNAL, _SCAN_TIME, _REFERENCES, _MODELS = CHECKS

_OPENING_S = 45
_WAITING_S = 3.0
_FAINT_SHARE = 0.03


def check_measuring(
    settings: StationFile, folder: Path, products: Sequence[Product], remembered: Remembered
) -> Iterator[Finding]:
    """One finding for each of CHECKS."""
    chosen = next((one for one in products if one.name == remembered.product), products[0])
    # With no state folder, a saved file that the doctor reads is not marked as measured.
    site = Site(folder, None, lambda: next((model.card for model in chosen.models), None))

    def prepare(instrument: Instrument) -> None:
        switch_on(instrument, settings.references, remembered.references)

    with closing(Scanner(settings.instrument, site, prepare)) as scanner:
        try:
            instrument = scanner.connect(_OPENING_S)
        except InputError:
            instrument = None
        if instrument is None:
            yield Finding(_INSTRUMENT, "failed", _sentence(scanner.problem))
            yield from (
                Finding(check, "skipped", "It needs the instrument.") for check in CHECKS[1:]
            )
            return
        yield Finding(_INSTRUMENT, "ok", _describe(instrument))
        visit = _Visit(settings, scanner, instrument)
        yield visit.signal_level()
        yield visit.scan_time()
        yield visit.references(chosen, remembered)
        yield visit.models(products)


def _describe(instrument: Instrument) -> str:
    identity = instrument.identity
    if identity.axis is None:
        return "The folder of saved files can be read."
    unit = f"{identity.model}, serial {identity.serial}" if identity.serial else identity.model
    exposure = f", exposed for {instrument.exposure_ms:g} ms" if instrument.exposure_ms else ""
    return _sentence(
        f"{unit}: {len(identity.axis)} channels of {identity.signal}, {identity.axis}{exposure}"
    )


class _Visit:
    def __init__(self, settings: StationFile, scanner: Scanner, instrument: Instrument) -> None:
        self._settings, self._scanner, self._instrument = settings, scanner, instrument
        self._deadlines = Deadlines(settings, scanner, threading.Event(), Watchdog())
        self._frame: Frame | None = None

    def _scan(self, scans: int) -> Frame:
        """Raises GaveUp if nothing comes, and Unusable if the instrument goes away."""
        until_s = time.monotonic() + _WAITING_S + self._deadlines.scanning_s(scans)

        def give_up() -> str | None:
            return "no spectrum came" if time.monotonic() > until_s else None

        unasked = self._scanner.only_listens and self._settings.trigger.kind == "frame"
        if unasked or self._deadlines.files:
            return self._scanner.wait_for_frame(give_up)
        return self._scanner.scan(scans, give_up)

    def signal_level(self) -> Finding:
        try:
            self._frame = frame = self._scan(1)
        except GaveUp:
            fix = "Save a file" if self._deadlines.files else "Check `baud`, or make it send one"
            return Finding(_SIGNAL, "warning", f"No spectrum came. {fix} while the doctor runs.")
        except Unusable as problem:
            return Finding(_SIGNAL, "failed", _sentence(str(problem)))
        if frame.fault == "saturated":
            fix = "Dim the light, or shorten the exposure; taking the white reference does that"
            fix = fix if self._instrument.identity.exposure_limits_ms else "Dim the light"
            return Finding(_SIGNAL, "failed", f"{_sentence(frame.reason)} {fix}.")
        if frame.values is None:
            fix = "" if frame.saved else " Check the cable, and `baud`, `separator` and `axis`."
            return Finding(_SIGNAL, "failed", _sentence(frame.reason) + fix)
        low, high = frame.values.min(), frame.values.max()
        full_scale = self._instrument.identity.full_scale
        seen = f"Values run from {low:g} to {high:g}"
        seen += f", which is {high / full_scale:.0%} of full scale." if full_scale else "."
        if full_scale and high - low <= _FAINT_SHARE * full_scale and high < full_scale / 4:
            fix = "That is hardly any light. Check the lamp, and put the white tile in view."
            return Finding(_SIGNAL, "warning", f"{seen} {fix}")
        line = self._settings.instrument
        if isinstance(line, LineSettings) and line.signal == "counts" and not full_scale:
            fix = "Set `full_scale`: a detector that saturates below its converter's top is missed."
            return Finding(_SIGNAL, "warning", f"{seen} {fix}")
        return Finding(_SIGNAL, "ok", seen)

    def scan_time(self) -> Finding:
        trigger = self._settings.trigger
        if self._deadlines.files or (trigger.kind == "frame" and self._scanner.streams):
            return Finding(_SCAN_TIME, "skipped", "Each item's time starts as its frame arrives.")
        if self._frame is None:
            return Finding(_SCAN_TIME, "skipped", "It needs a spectrum.")
        started = time.monotonic()
        try:
            self._scan(trigger.scans)
        except Unusable as problem:
            return Finding(_SCAN_TIME, "failed", _sentence(str(problem)))
        taken_ms = (time.monotonic() - started) * 1000
        if trigger.kind == "frame":
            return Finding(_SCAN_TIME, "ok", f"A scan takes {taken_ms:.0f} ms.")
        limits = {"deadline_ms": self._deadlines.item_s() * 1000, "period_ms": trigger.period_ms}
        key, limit_ms = min(((k, ms) for k, ms in limits.items() if ms), key=lambda item: item[1])
        seen = f"Scanning an item takes {taken_ms:.0f} ms, and `{key}` allows {limit_ms:.0f}."
        if taken_ms > limit_ms:
            fix = f"Raise `{key}`, or shorten the exposure or lower `scans`."
            return Finding(_SCAN_TIME, "failed", f"{seen} {fix}")
        return Finding(_SCAN_TIME, "ok", seen)

    def references(self, product: Product, remembered: Remembered) -> Finding:
        settings = self._settings.references
        wanted = settings.signal or product.signal_from_counts()
        if self._instrument.identity.signal != "counts" or wanted == "counts":
            return Finding(_REFERENCES, "ok", "None are needed.")
        references = References(settings, remembered.references, self._instrument, {})
        if problem := references.problem():
            fix = "Start the station, and take dark, then white, from the dashboard."
            return Finding(_REFERENCES, "failed", f"{_sentence(problem)} {fix}")
        if alarms := references.alarms():
            return Finding(_REFERENCES, "warning", " ".join(alarms.values()))
        left_s = min(age.expires_in_s for name in references.times if (age := references.age(name)))
        return Finding(_REFERENCES, "ok", f"Dark and white hold for {left_s / 60:.0f} min more.")

    def models(self, products: Sequence[Product]) -> Finding:
        source, from_counts = source_of(self._instrument), self._settings.references.signal
        if (saved := self._frame and self._frame.saved) and saved.axis is not None:
            source, from_counts = Source(saved.axis, saved.signal, saved.serial), "counts"
        if not (count := sum(len(product.models) for product in products)):
            return Finding(_MODELS, "ok", "There are none yet, so the station collects spectra.")
        if source is None:
            return Finding(_MODELS, "skipped", "It needs a spectrum.")
        try:
            for product in products:
                fit(product, source, from_counts)
        except InputError as error:
            fix = "Train on spectra from this instrument, or correct [instrument]."
            return Finding(_MODELS, "failed", f"{_sentence(str(error))} {fix}")
        which = "The model fits" if count == 1 else f"All {count} models fit"
        return Finding(_MODELS, "ok", f"{which} the instrument's axis, signal and unit.")


def _sentence(text: str | None) -> str:
    text = (text or "").removesuffix(".")
    starts_with_word = text.partition(" ")[0].isalpha()  # and not with a port or a file
    return f"{text[:1].upper() if starts_with_word else text[:1]}{text[1:]}."
