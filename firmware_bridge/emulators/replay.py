"""A table of spectra -> an emulated instrument that is looking at them."""

import threading
from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np

from firmware_bridge.emulators.as7265x import As7265xDevice
from firmware_bridge.emulators.c12880ma import C12880maDevice
from firmware_bridge.emulators.device import Device
from firmware_bridge.emulators.emulator import Emulator, ScanFault
from firmware_bridge.emulators.line import GroupGetsDevice, LineDevice, TriadDevice
from firmware_bridge.emulators.ocean_sts import OceanStsDevice
from firmware_bridge.emulators.scene import Scene
from firmware_bridge.protocols import as7265x, c12880ma, obp
from spectroscopy.arrays import Floats
from spectroscopy.axis import Axis, Resampler
from spectroscopy.errors import InputError
from spectroscopy.signals import convert_signal
from spectroscopy.spectra import Spectra

Fault = ScanFault | Literal["silence", "drift", "unplug"]

_DARK_SHARE = 0.1
_WHITE_SHARE = 0.8
_OUTAGE_S = 3.0
_DRIFT = 0.99
_LINE_FULL_SCALE = 65_535


def counts_scene(spectra: Spectra, axis: Axis, full_scale: float) -> Scene:
    """The counts that a detector with these pixels would give, under a flat lamp."""
    rows = Resampler(spectra.axis, axis)(_usable_rows(spectra))
    signal = spectra.signal or "absorbance"
    if signal in ("counts", "intensity"):
        light = rows / rows.max()
    elif signal.startswith("transmittance"):
        light = convert_signal(rows, signal, "transmittance")
    else:
        light = convert_signal(rows, signal, "reflectance")
    dark = np.full(len(axis), round(_DARK_SHARE * full_scale), dtype=float)
    white = np.full(len(axis), round(_WHITE_SHARE * full_scale), dtype=float)
    return Scene(dark + light * (white - dark), dark, white)


def _usable_rows(spectra: Spectra) -> Floats:
    if spectra.problems:
        raise InputError(f"{next(iter(spectra.problems.values()))} Mend or remove that row.")
    return spectra.values


def _spread(spectra: Spectra, pixels: int) -> tuple[Axis, float, float]:
    """Pixels across the table's range, the first one's wavelength, and their spacing."""
    if spectra.axis.unit not in ("nm", None):
        raise InputError(
            f"{spectra.source} is in {spectra.axis.unit}, and this instrument measures in nm. "
            "Emulate `line` instead."
        )
    first, last = spectra.axis.values[[0, -1]].tolist()
    axis = Axis(np.linspace(first, last, pixels), spectra.axis.unit)
    return axis, first, (last - first) / (pixels - 1)


def _line(spectra: Spectra) -> Device:
    return LineDevice(Scene(_usable_rows(spectra)), spectra.axis, spectra.signal or "absorbance")


def _line_of_counts(spectra: Spectra) -> Device:
    scene = counts_scene(spectra, spectra.axis, _LINE_FULL_SCALE)
    return LineDevice(scene, spectra.axis, "counts", _LINE_FULL_SCALE)


def _groupgets(spectra: Spectra) -> Device:
    axis, first, step = _spread(spectra, c12880ma.PIXELS - 2)
    seen = counts_scene(spectra, axis, c12880ma.FULL_SCALE)
    every_pixel = np.arange(c12880ma.PIXELS).clip(max=len(axis) - 1)
    scene = Scene(seen.rows[:, every_pixel], seen.dark[every_pixel], seen.white[every_pixel])
    return GroupGetsDevice(scene, (first - step, step))


def _c12880ma(spectra: Spectra, trigger_pin: bool = False) -> Device:
    axis, first, step = _spread(spectra, c12880ma.PIXELS)
    scene = counts_scene(spectra, axis, c12880ma.FULL_SCALE)
    return C12880maDevice(scene, (first - step, step), trigger_pin)


def _sts(spectra: Spectra) -> Device:
    axis, first, step = _spread(spectra, obp.STS_PIXELS)
    return OceanStsDevice(counts_scene(spectra, axis, obp.STS_FULL_SCALE), (first, step))


def _bands(spectra: Spectra) -> Scene:
    bands = Axis(np.array(as7265x.BANDS_NM, dtype=float), "nm")
    try:
        Resampler(spectra.axis, bands)
    except InputError:
        raise InputError(
            f"{spectra.source} covers {spectra.axis}, and the AS7265x measures {bands}. "
            "Use a table that covers its bands."
        ) from None
    return counts_scene(spectra, bands, as7265x.USABLE_COUNTS)


DEVICES: dict[str, Callable[[Spectra], Device]] = {
    "line": _line,
    "line-counts": _line_of_counts,
    "groupgets": _groupgets,
    "sparkfun-triad": lambda spectra: TriadDevice(_bands(spectra)),
    "c12880ma": _c12880ma,
    "c12880ma-pin": lambda spectra: _c12880ma(spectra, trigger_pin=True),
    "as7265x": lambda spectra: As7265xDevice(_bands(spectra)),
    "ocean-sts": _sts,
}


def cause(emulator: Emulator, fault: Fault) -> None:
    """Start a fault. Silence and unplugging end by themselves."""
    match fault:
        case "drift":
            emulator.dim(_DRIFT * emulator.device.scene.brightness)
        case "silence":
            emulator.silence()
            _later(lambda: emulator.silence(False))
        case "unplug":
            emulator.unplug()
            _later(emulator.plug)
        case _:
            emulator.inject(fault)


def cause_in_turn(emulator: Emulator, faults: Sequence[Fault], every: int) -> None:
    """After each `every` scans, the next of these faults."""

    def on_scan(scans: int) -> None:
        if scans % every == 0:
            cause(emulator, faults[(scans // every - 1) % len(faults)])

    emulator.on_scan = on_scan


def _later(action: Callable[[], None]) -> None:
    timer = threading.Timer(_OUTAGE_S, action)
    timer.daemon = True
    timer.start()
