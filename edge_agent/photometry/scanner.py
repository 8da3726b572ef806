"""The instrument as the station sees it: opened in the background, and again after a fault."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager

import numpy as np

from firmware_bridge.drivers.line import LineSettings
from firmware_bridge.instrument import Frame, Instrument, InstrumentError, Site
from firmware_bridge.settings import DriverSettings
from spectroscopy.errors import InputError

_RETRY_S = 0.5
_SLICE_S = 0.01
_ANSWER_S = 5.0


class Unusable(Exception):
    """No spectrum can be had. The message is the reason, as an item's result gives it."""


class Away(Unusable):
    """The instrument is gone, and must not be touched until it has been opened again."""


class GaveUp(Unusable):
    """The caller stopped waiting for a scan."""


class Scanner:
    """For the loop's thread. `prepare` runs on another, on each newly opened instrument."""

    def __init__(
        self, settings: DriverSettings, site: Site, prepare: Callable[[Instrument], None]
    ) -> None:
        self.instrument: Instrument | None = None
        self.problem: str | None = "the instrument is being opened"
        self.streams = False
        """Whether frames come unasked over a wire, where they can pile up."""
        self.only_listens = isinstance(settings, LineSettings) and not settings.request
        """Whether the instrument cannot be asked for a scan, so that a trigger only drops lines."""
        self.unsure_lines = settings.unsure_lines if isinstance(settings, LineSettings) else 0
        """Lines after a command that were, or may have been, exposed before it."""
        self.hold_up_s = 0.25
        """A gap in listening that is long enough to matter to an item's deadline."""
        self.on_change: Callable[[], None] = lambda: None
        self._settings, self._site, self._prepare = settings, site, prepare
        self._opening: Future[Instrument] | None = None
        self._closing = threading.Event()
        self._listened_s = 0.0
        self._held_up_s: float | None = None
        self._put_back: Frame | None = None
        self._scan_owed = False
        self._had_fault = False
        # `line` has no handshake. Where it should be talking, an open port proves nothing.
        self._must_speak = isinstance(settings, LineSettings) and bool(
            settings.timeout_s or settings.request or settings.preset
        )

    def connect(self, timeout_s: float) -> Instrument | None:
        """The instrument, if it opens within this time. InputError if it does not suit."""
        opening = self._opening or self._open_in_background(None, 0)
        if not wait([opening], timeout_s).done:
            return None
        try:
            self.instrument = opening.result()
        except (InstrumentError, InputError) as error:
            self._open_in_background(None, _RETRY_S)
            self._report(str(error))
            if isinstance(error, InputError):
                raise
            return None
        self._opening = None
        identity = self.instrument.identity
        self.streams = identity.streams and identity.axis is not None
        self._listened_s, self._held_up_s = time.monotonic(), None
        self._scan_owed = self._had_fault and self._must_speak
        return self.instrument

    def announce(self) -> None:
        """The newly opened instrument is in use."""
        if not self._scan_owed:
            self._report(None)

    def close(self) -> None:
        self._closing.set()
        if self.instrument is not None:
            self.instrument.close()
        elif (opening := self._opening) is not None:
            opening.add_done_callback(_close_if_opened)
            wait([opening], 3)

    def next_frame(self, timeout_s: float) -> Frame | None:
        """None if there is none yet, or the instrument is away."""
        if (frame := self._put_back) is not None:
            self._put_back = None
            return frame
        if self.instrument is None:
            return None
        try:
            frame = self.instrument.next_frame(0 if self._held_up_s else timeout_s)
        except InstrumentError as error:
            self._lose(error)
            return None
        # A port does not say how long its bytes have waited. So once the process has been held
        # up, all that piled up meanwhile is dated from the start of that.
        before_s, self._listened_s = self._listened_s, time.monotonic()
        if self.streams and self._listened_s - before_s > timeout_s + self.hold_up_s:
            self._held_up_s = self._held_up_s or before_s
        elif frame is None:
            self._held_up_s = None
        if frame is not None and self._held_up_s:
            frame.arrived_s = min(frame.arrived_s, self._held_up_s)
        if frame is not None and self._scan_owed:
            self._scan_owed = False
            self._report(None)
        return frame

    def put_back(self, frame: Frame) -> None:
        self._put_back = frame

    @contextmanager
    def handling(self) -> Iterator[Instrument]:
        """Raises Away if the instrument is away, or goes away meanwhile."""
        if self.instrument is None:
            raise Away(self.problem)
        try:
            yield self.instrument
        except InstrumentError as error:
            self._lose(error)
            raise Away(self.problem) from None

    def scan(self, count: int, give_up: Callable[[], str | None]) -> Frame:
        """The average of `count` scans, all exposed after this call."""
        frames: list[Frame] = []
        while len(frames) < count:
            if frames and (reason := give_up()):
                raise GaveUp(reason)
            # After the first, each next scan is fresh too, and another trigger would drop some.
            asked = self._ask() if not frames or self._has_own_trigger else None
            frames.append(asked or self.wait_for_frame(give_up))
        return average(frames)

    @property
    def _has_own_trigger(self) -> bool:
        """Its trigger pin makes items, which must stay in line while it scans for us."""
        return self.streams and not self.only_listens

    def _ask(self) -> Frame | None:
        with self.handling() as instrument:
            frame = None
            if self._has_own_trigger:
                frame = instrument.fresh_frame(_ANSWER_S + 2 * (instrument.scan_ms or 0) / 1000)
                if frame is None:
                    raise GaveUp("the instrument did not scan when asked")
            else:
                instrument.trigger()
        self._listened_s, self._held_up_s = time.monotonic(), None
        return frame

    def wait_for_frame(self, give_up: Callable[[], str | None]) -> Frame:
        """The next frame. While there is none, `give_up` is asked for a reason to stop."""
        while (frame := self.next_frame(_SLICE_S)) is None:
            if self.instrument is None:
                raise Away(self.problem)
            if reason := give_up():
                self._scan_owed = True
                raise GaveUp(reason)
        return frame

    def rest(self) -> None:
        """Between triggers: drop what nobody asked for, and notice a fault without a new scan."""
        if (instrument := self.instrument) is None:
            return
        if self.streams or (self._scan_owed and self._must_speak):
            until = time.monotonic() + _SLICE_S
            while self.next_frame(0) and self.streams and time.monotonic() < until:
                pass
            return
        try:
            instrument.watch()
        except InstrumentError as error:
            self._lose(error)

    def _lose(self, error: InstrumentError) -> None:
        self._had_fault = True
        lost, self.instrument, self._put_back = self.instrument, None, None
        self._open_in_background(lost, _RETRY_S)
        self._report(str(error))

    def _report(self, problem: str | None) -> None:
        if problem != self.problem:
            self.problem = problem
            self.on_change()

    def _open_in_background(self, lost: Instrument | None, delay_s: float) -> Future[Instrument]:
        """Opening can take seconds, in which triggers still need their answers."""
        opening: Future[Instrument] = Future()

        def reopen() -> None:
            instrument = None
            try:
                if lost is not None:
                    lost.close()
                if self._closing.wait(delay_s):
                    raise InstrumentError("the station is stopping", "")
                instrument = self._settings.open(self._site)
                self._prepare(instrument)
            except Exception as error:
                if instrument is not None:
                    instrument.close()
                opening.set_exception(error)
            else:
                opening.set_result(instrument)

        self._opening = opening
        threading.Thread(target=reopen, name="opening", daemon=True).start()
        return opening


def _close_if_opened(opening: Future[Instrument]) -> None:
    if opening.exception() is None:
        opening.result().close()


def average(frames: list[Frame]) -> Frame:
    """One frame for several scans of one item. A fault in any of them spoils it."""
    last = frames[-1]
    if len(frames) == 1:
        return last
    scans = [frame.values for frame in frames if frame.values is not None]
    if len(scans) < len(frames):
        return next(frame for frame in frames if frame.values is None)
    worst = next((frame for frame in frames if frame.fault), last)
    mean = np.mean(scans, axis=0)
    return Frame(mean, last.arrived_s, worst.fault, worst.reason, last.temperature_c)
