"""Takes references, finds the exposure, minds the lamp, and turns frames into spectra."""

import math
import time
from collections.abc import Callable

import numpy as np
from msgspec.structs import replace

from edge_agent.photometry.references import (
    Reference,
    References,
    ReferenceSettings,
    StoredReferences,
    unit_of,
)
from edge_agent.photometry.scanner import Away, Unusable
from firmware_bridge.instrument import Frame, Instrument
from spectroscopy.arrays import Floats
from spectroscopy.reduction.counts import CountsReduction
from spectroscopy.signals import Signal, convert_signal

Scan = Callable[[int], Frame]
"""The average of so many fresh scans."""

# The white's peak, as a share of full scale. Inside the range the exposure is left alone.
_AIM, _DIMMEST, _BRIGHTEST = 0.8, 0.5, 0.92
_EXPOSURE_STEPS = 10
_FAINTEST_WHITE = 0.03
_BLINK_S = 1.0

REDUCTIONS: dict[Signal | None, CountsReduction] = {
    "absorbance": CountsReduction("absorbance"),
    "reflectance": CountsReduction("reflectance"),
    "transmittance": CountsReduction("transmittance"),
}


def switch_on(
    instrument: Instrument, settings: ReferenceSettings, stored: StoredReferences
) -> None:
    """Light the lamp of an instrument just opened, and return to the exposure that was found."""
    found_ms = stored.white and stored.white.exposure_ms
    if found_ms and _finds_exposure(instrument, settings) and stored.unit == unit_of(instrument):
        instrument.set_exposure(min(found_ms, settings.longest_exposure_ms))
    if instrument.identity.has_lamp:
        instrument.set_lamp(True)


def _finds_exposure(instrument: Instrument, settings: ReferenceSettings) -> bool:
    identity = instrument.identity
    return settings.auto_exposure and bool(identity.exposure_limits_ms and identity.full_scale)


class Photometer:
    """For one opening of the instrument. What cannot be done raises Unusable, with the reason."""

    def __init__(
        self,
        instrument: Instrument,
        settings: ReferenceSettings,
        stored: StoredReferences,
        taken_s: dict[int, float],
    ) -> None:
        self._instrument, self._settings, self._taken_s = instrument, settings, taken_s
        # With no warm-up, frames that came while the instrument was being opened count too.
        self._warm_s = time.monotonic() + settings.warm_up_s if settings.warm_up_s else -math.inf
        self._switches_lamp = instrument.identity.has_lamp and settings.lamp_off_for_dark
        self.counts = instrument.identity.signal == "counts"
        self.references = References(settings, stored, instrument, taken_s)

    def warming(self) -> str | None:
        left_s = self._warm_s - time.monotonic()
        return f"the lamp is warming up, for {math.ceil(left_s)} s more" if left_s > 0 else None

    def spectrum(self, frame: Frame, signal: Signal | None) -> Floats:
        """[channels] of kind `signal`, on the instrument's axis."""
        if frame.fault or frame.values is None:
            raise Unusable(frame.reason)
        if frame.arrived_s < self._warm_s:
            raise Unusable(self.warming() or "the lamp was still warming up")
        if self.counts and signal in REDUCTIONS:
            return self.references.reduce(frame.values, REDUCTIONS[signal])
        return frame.values

    def light(self, frame: Frame, signal: Signal | None) -> Floats:
        """As `spectrum`, but in proportion to the light, and for a dark or saturated frame too."""
        if frame.values is None or frame.arrived_s < self._warm_s:
            raise Unusable(frame.reason or self.warming())
        if self.counts and signal in REDUCTIONS:
            return self.references.light(frame.values)
        if signal == "absorbance":
            return convert_signal(frame.values, signal, "reflectance")
        return frame.values

    def take_dark(self, scan: Scan, scans: int) -> str:
        self._need_counts()
        dark = self._scan_dark(scan, scans)
        white = self.references.white
        before = self.references.dark
        if white is not None:
            floor = 0 if before is None else before.mean()
            # A detector's dark does drift, so only a dark that still holds is a close yardstick.
            share = 0.5 if self.references.problem(("dark",)) else 0.1
            if np.mean(dark.counts) - floor > share * (white.mean() - floor):
                raise Unusable("the dark is too bright. Block the light, and take it again")
        self._adopt(replace(self.references.stored, dark=dark))
        return "The dark reference is taken."

    def take_white(self, scan: Scan, scans: int, new_lamp: bool) -> str:
        self._need_counts()
        if warming := self.warming():
            raise Unusable(warming)
        instrument, dark = self._instrument, self.references.stored.dark
        if dark is None and not self._switches_lamp:
            raise Unusable("there is no dark reference. Take that first")
        before_ms = instrument.exposure_ms
        try:
            frame = self._expose(scan, scans)
            white = self._reference(frame, "white")
            changed = instrument.exposure_ms != before_ms
            if dark is None or (
                self._switches_lamp and (changed or self.references.problem(("dark",)))
            ):
                dark = self._scan_dark(scan, scans)
            net = np.subtract(white.counts, dark.counts)
            response = net / (white.exposure_ms or 1)
            self._refuse_faint(net, dark)
            if not new_lamp:
                self._refuse_unlike_the_last(response)
        except Unusable as problem:
            if before_ms and instrument.exposure_ms != before_ms and not isinstance(problem, Away):
                instrument.set_exposure(before_ms)
            raise
        first = None if new_lamp else self.references.stored.first_level
        self._adopt(
            replace(
                self.references.stored,
                dark=dark,
                white=white,
                response=response.tolist(),
                first_level=first or float(response.mean()),
            )
        )
        exposure = f", at an exposure of {white.exposure_ms:g} ms" if changed else ""
        again = " Now take the dark again." if self.references.problem(("dark",)) else ""
        return f"The white reference is taken{exposure}.{again}"

    def _expose(self, scan: Scan, scans: int) -> Frame:
        """Scan the white, first moving the exposure if its peak is too high or too low."""
        instrument = self._instrument
        frame = scan(scans)
        limits, full_scale = instrument.identity.exposure_limits_ms, instrument.identity.full_scale
        if not (self._settings.auto_exposure and limits and full_scale):
            return frame
        longest_ms = min(limits[1], self._settings.longest_exposure_ms)
        # The peak is a straight line in the exposure. Taking it through zero at first, and so
        # ignoring the detector's offset, can only aim too low.
        last_ms = last_peak = 0.0
        for _ in range(_EXPOSURE_STEPS):
            now_ms = instrument.exposure_ms or limits[0]
            if frame.fault == "saturated":
                next_ms = max(now_ms / 4, (last_ms + now_ms) / 2 if 0 < last_ms < now_ms else 0)
            elif frame.values is None or _DIMMEST <= frame.values.max() / full_scale <= _BRIGHTEST:
                break
            else:
                peak = float(frame.values.max())
                slope = (peak - last_peak) / (now_ms - last_ms) if now_ms != last_ms else 0
                step_ms = (_AIM * full_scale - peak) / slope if slope > 0 else math.inf
                next_ms, last_ms, last_peak = now_ms + min(step_ms, 9 * now_ms), now_ms, peak
            if instrument.set_exposure(max(min(next_ms, longest_ms), limits[0])) == now_ms:
                break
            frame = scan(scans)
        return frame

    def _scan_dark(self, scan: Scan, scans: int) -> Reference:
        if not self._switches_lamp:
            return self._reference(scan(scans), "dark")
        off_s = time.monotonic()
        self._instrument.set_lamp(False)
        try:
            frame = scan(scans)
        except Unusable as problem:
            if not isinstance(problem, Away):
                self._relight(off_s)
            raise
        self._relight(off_s)
        return self._reference(frame, "dark")

    def _relight(self, off_s: float) -> None:
        self._instrument.set_lamp(True)
        now = time.monotonic()
        if now - off_s > _BLINK_S:  # it takes about as long to warm again as it had to cool
            self._warm_s = max(self._warm_s, now + min(now - off_s, self._settings.warm_up_s))

    def _reference(self, frame: Frame, name: str) -> Reference:
        if frame.fault == "saturated":
            fix = "Block the light" if name == "dark" else "Shorten the exposure or dim the lamp"
            raise Unusable(f"{frame.reason}. {fix}")
        if frame.values is None:
            raise Unusable(frame.reason)
        now_ms = int(time.time() * 1000)
        self._taken_s[now_ms] = time.monotonic()
        exposure_ms = self._instrument.exposure_ms
        return Reference(counts=frame.values.tolist(), exposure_ms=exposure_ms, time=now_ms)

    def _refuse_faint(self, net: Floats, dark: Reference) -> None:
        full_scale = self._instrument.identity.full_scale
        least = _FAINTEST_WHITE * full_scale if full_scale else 0.25 * np.abs(dark.counts).max()
        if net.max() <= least or net.mean() <= 0.05 * least or (net > 0).mean() < 0.75:
            raise Unusable(
                "the white is hardly brighter than the dark. Check the lamp and the tile, "
                "or take the dark again"
            )

    def _refuse_unlike_the_last(self, response: Floats) -> None:
        last = np.array(self.references.stored.response)
        if len(last):
            change = np.linalg.norm(response - last) / np.linalg.norm(last)
            if change > self._settings.white_tolerance:
                raise Unusable(
                    f"the white differs from the last by {change:.0%}. Check that the tile is "
                    "clean and in place. If the lamp or the tile is new, take it as a new lamp"
                )

    def _need_counts(self) -> None:
        if not self.counts:
            raise Unusable("this instrument sends finished spectra, so it needs no references")

    def _adopt(self, stored: StoredReferences) -> None:
        self.references = References(self._settings, stored, self._instrument, self._taken_s)
        kept = {reference.time for reference in (stored.dark, stored.white) if reference}
        for taken_ms in self._taken_s.keys() - kept:
            del self._taken_s[taken_ms]
