import pytest

from spectroscopy.errors import InputError
from spectroscopy.spectra import Spectra


def test_a_descending_axis_is_turned_with_its_values():
    spectra = Spectra.of([[1, 2, 3]], [900, 800, 700], "nm", id=["007"], fat=[None])
    assert (spectra.axis.values.tolist(), spectra.values.tolist()) == ([700, 800, 900], [[3, 2, 1]])
    assert (spectra.ids, spectra.columns) == (("007",), {"fat": ("",)})


@pytest.mark.parametrize(
    ("axis", "columns"), [([1, 2], {}), ([1, 1, 2], {}), ([1, 2, 3], {"fat": [1, 2]})]
)
def test_shapes_that_do_not_fit_are_refused(axis, columns):
    with pytest.raises(InputError):
        Spectra.of([[1, 2, 3]], axis, **columns)
