"""Axes, signals, lab values and spreadsheet cells."""

import numpy as np
import pytest

from spectroscopy.axis import Axis, Resampler
from spectroscopy.errors import InputError
from spectroscopy.lab_values import lab_values
from spectroscopy.signals import convert_signal
from spectroscopy.spectra import Spectra
from spectroscopy.spreadsheet import csv_text

NM = np.arange(1000.0, 1101, 2)


@pytest.mark.parametrize(("theirs", "ours"), [("cm-1", "nm"), ("cm-1", None), (None, "nm")])
def test_wavenumbers_are_moved_onto_wavelengths(theirs, ours):
    wavenumbers = np.arange(9000.0, 10100, 4)
    moved = Resampler(Axis(wavenumbers, theirs), Axis(NM, ours))(1e7 / wavenumbers)
    np.testing.assert_allclose(moved, NM)


def test_without_any_unit_only_the_same_channels_prove_a_conversion():
    assert Resampler(Axis((1e7 / NM[::-1]).round(1)), Axis(NM))(NM[::-1]).tolist() == NM.tolist()
    with pytest.raises(InputError, match="state the spectra's axis unit"):
        Resampler(Axis(np.arange(9000.0, 10100, 4)), Axis(NM))


def test_channels_that_are_there_are_picked_whatever_lies_between():
    values = np.where(np.arange(101) % 2, np.nan, 1.0)
    assert Resampler(Axis(np.arange(1000.0, 1101) + 0.004), Axis(NM))(values).tolist() == [1] * 51


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        (Axis(NM[1:]), "cover 1002 to 1100"),
        (Axis(np.delete(NM, 20)), "between 1038 and 1042"),
        (Axis(np.delete(NM, 1)), "between 1000 and 1004"),
        (Axis(np.delete(np.arange(990.5, 1110), slice(40, 60))), "between 1029.5 and 1050.5"),
        (Axis(NM, "cm-1"), "cover 1000 to 1100 cm-1"),
        (Axis(NM, "raman"), "cannot be converted"),
    ],
)
def test_an_axis_that_lacks_what_the_model_needs_is_refused(source, cause):
    with pytest.raises(InputError, match=cause):
        Resampler(source, Axis(NM, "nm"))


def test_an_uneven_sensor_and_a_hole_outside_the_model_are_accepted():
    sensor = np.array([610.0, 645, 680, 705, 730, 760, 810, 860, 900, 940, 1400, 1440])
    target = np.arange(620.0, 930, 10)
    np.testing.assert_allclose(Resampler(Axis(sensor), Axis(target))(sensor), target)


SAME_LIGHT = {"absorbance": 1, "reflectance": 0.1, "reflectance-percent": 10, "kubelka-munk": 4.05}


@pytest.mark.parametrize("have", SAME_LIGHT)
@pytest.mark.parametrize("want", SAME_LIGHT)
def test_signals_convert_to_the_same_light(have, want):
    assert convert_signal(np.float64(SAME_LIGHT[have]), have, want) == pytest.approx(
        SAME_LIGHT[want]
    )


@pytest.mark.parametrize("have", ["counts", "intensity", "transmittance-percent"])
def test_signals_with_no_conversion_are_refused(have):
    with pytest.raises(InputError, match="the spectra are"):
        convert_signal(np.ones(2), have, "reflectance")


def lab(*cells, as_class=False):
    ids = tuple(f"s{at}" for at in range(len(cells)))
    spectra = Spectra(np.zeros((len(cells), 2)), Axis(NM[:2]), ids, {"Dry matter": cells})
    return lab_values(spectra, "drymatter", as_class)


@pytest.mark.parametrize(
    "cells",
    [
        ("1234.5", "", "-2", "NA"),
        ("1.234,5", " ", "\u22122", "n/a"),
        ("1,234.5", "", "-2.0", "NaN"),
        ("1234.5 %", "", "-2%", "#N/A"),
    ],
)
def test_lab_values_are_read_as_spelt_and_gaps_are_counted(cells):
    found = lab(*cells)
    assert (found.name, found.is_class, found.missing) == ("Dry matter", False, 2)
    assert (found.rows.tolist(), found.values.tolist()) == ([0, 2], [1234.5, -2])


@pytest.mark.parametrize("as_class", [False, True])
@pytest.mark.parametrize("cell", ["<0.01", "< LOD", "n.d.", "ND", ">100", "#DIV/0!"])
def test_a_detection_limit_is_neither_a_number_nor_a_class(cell, as_class):
    with pytest.raises(InputError, match=f"holds '{cell}' for id s1"):
        lab("1", *[cell] * 9, as_class=as_class)


@pytest.mark.parametrize("cells", [("1", "2", "3.O"), ("1,234", "2,345"), ("1.5", "2.5", "3,5")])
def test_a_doubtful_number_is_named(cells):
    with pytest.raises(InputError, match="holds '"):
        lab(*cells)


def test_classes_ignore_case_and_spaces_and_may_be_whole_numbers():
    assert lab("greece ", "Greece", "None", "Greece").values.tolist() == [
        "Greece",
        "Greece",
        "None",
        "Greece",
    ]
    assert lab("1", "2.0", "2", as_class=True).values.tolist() == ["1", "2", "2"]


def test_text_stays_text_in_a_spreadsheet_and_numbers_stay_numbers():
    row = ["=1+1", "@a", "-1+2", "-2.5", -0.5, np.nan, None, "a\rb"]
    assert csv_text([row, [1]]) == "'=1+1,'@a,'-1+2,-2.5,-0.5,,,\"a\rb\"\n1\n"
