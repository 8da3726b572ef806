from dataclasses import replace

import pytest
from numpy.testing import assert_allclose

from firmware_bridge.emulators import C12880maDevice, Emulator
from firmware_bridge.instrument import InstrumentError
from tests.broker import wait_until
from tests.firmware_bridge.rigs import PATIENCE_S, opened, scene


def test_the_axis_counts_pixels_from_one_and_closing_puts_the_lamp_out():
    with Emulator(C12880maDevice(scene(288))) as emulator:
        with opened(emulator.settings) as instrument:
            ends = instrument.identity.axis.values[[0, 143, 287]]
            assert_allclose(ends, [320.193, 662.913, 888.131], atol=5e-4)
            instrument.set_lamp(True)
            assert emulator.device.state.lamp
        wait_until(lambda: not emulator.device.state.lamp)


@pytest.mark.parametrize("trigger_pin", [False, True])
def test_a_board_that_restarted_gives_no_spectrum_at_the_wrong_exposure(trigger_pin):
    with (
        Emulator(C12880maDevice(scene(288), trigger_pin=trigger_pin)) as emulator,
        opened(emulator.settings | {"exposure_ms": 20}) as instrument,
    ):
        emulator.device.power_up()
        with pytest.raises(InstrumentError, match="restarted"):
            instrument.next_frame(PATIENCE_S)


def test_lost_scans_keep_their_places_when_the_counter_wraps_and_at_the_end():
    device = C12880maDevice(scene(288), trigger_pin=True)
    with Emulator(device) as emulator, opened(emulator.settings) as instrument:
        for counter in (30_000, 60_000, 65_533):
            device.state = replace(device.state, counter=counter)
            instrument.trigger()
        for lost in (False, True, True, True, False, True):
            if lost:
                emulator.inject("drop")
            emulator.send()
        faults = [instrument.next_frame(PATIENCE_S).fault for _ in range(6)]
        assert faults == [None, "missing", "missing", "missing", None, "missing"]
        assert instrument.fresh_frame(PATIENCE_S).fault is None
        assert instrument.next_frame(0) is None
