import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from firmware_bridge.protocols.lines import GarbledLine, LineSplitter, NumberLine, format_line

FINITE = st.floats(allow_nan=False, allow_infinity=False)


@given(st.lists(FINITE, min_size=2, max_size=30))
def test_values_keep_every_bit(values):
    parse = NumberLine(len(values)).parse
    assert parse(",".join(map(repr, values)).encode()).tolist() == values
    assert parse(",".join(f"{value:+.17e}" for value in values).encode()).tolist() == values
    assert parse(format_line(np.array(values))).tolist() == values


@pytest.mark.parametrize(
    ("line", "separator"),
    [
        (b"0.5,7,-2", b","),
        (b"0.5,7,-2,\r", b","),
        (b" 0.5 , 7, -2, ", b","),
        (b".5,007,-2.", b","),
        (b"5E-1,+7,-2e0", b","),
        (b"0,5;7;-2;\r", b";"),
        (b"  0.5   7 -2\r", b" "),
        (b"0.5\t7\t-2\t", b"\t"),
    ],
)
def test_a_line_may_be_written_as_sketches_write_it(line, separator):
    assert NumberLine(3, separator).parse(line).tolist() == [0.5, 7, -2]


@pytest.mark.parametrize("middle", b'|nan|inf|1e999|1_0|0x1|true|null|"2"|2 2|[2]|\xff'.split(b"|"))
def test_a_field_that_is_no_finite_number_is_named(middle):
    with pytest.raises(GarbledLine, match="value 2 of the line is not a number") as garbled:
        NumberLine(3).parse(b"1," + middle + b",3")
    assert garbled.value.frames == 1


@pytest.mark.parametrize(
    ("line", "frames"),
    [
        (b"1,2,3", 1),
        (b"1,2,3,4,5", 1),
        (b"1,2,3,4,5,6", 1),
        (b"1,2,3,41,2,3,4", 2),
        (b"1,2,3,4\r1,2,3,4\r", 2),
        (b"1,2,3,4,1,2,3,4,", 2),
        (b"1,2,3,41,2,3,41,2,3,4", 3),
    ],
)
def test_lines_that_ran_together_count_as_that_many_frames(line, frames):
    with pytest.raises(GarbledLine) as garbled:
        NumberLine(4).parse(line)
    assert garbled.value.frames == frames


@pytest.mark.parametrize(("surplus", "frames"), [(1, 1), (25, 1), (26, 2), (98, 2), (150, 3)])
def test_the_rest_of_a_cut_line_counts_and_a_few_stray_separators_do_not(surplus, frames):
    with pytest.raises(GarbledLine) as garbled:
        NumberLine(100).parse(b"5," * (99 + surplus) + b"5")
    assert garbled.value.frames == frames


@given(st.binary(max_size=40))
def test_any_bytes_give_finite_values_or_a_garbled_line(line):
    try:
        values = NumberLine(2).parse(line)
    except GarbledLine:
        return
    assert values.shape == (2,) and np.isfinite(values).all()


@given(st.lists(st.text("ab\n", max_size=9)))
def test_lines_do_not_depend_on_how_the_bytes_arrive(pieces):
    splitter = LineSplitter(1000)
    lines = [line for piece in pieces for line in splitter.feed(piece.encode())]
    assert lines == "".join(pieces).encode().split(b"\n")[:-1]


def test_endless_input_comes_out_once_and_is_not_kept():
    splitter = LineSplitter(100)
    lines = [line for _ in range(10_000) for line in splitter.feed(b"1," * 20)]
    assert [len(line) for line in lines] == [120]
    assert splitter.feed(b"1,1\n2,2\n") == [b"2,2"]
