"""A journal as each format's first release wrote it. These files are never made anew."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from edge_agent.journal import Journal, schema
from tests.records import fill


@pytest.mark.parametrize("version", range(1, len(schema.MIGRATIONS) + 1))
def test_a_released_journal_opens_whole_and_goes_on(tmp_path, version):
    shutil.copy(Path(__file__).parent / f"format-{version}/journal.sqlite", tmp_path)
    with Journal(tmp_path) as journal:
        fill(journal, [4])
        assert journal.problems() == {}
        assert [seq for seq, _ in journal.unsent(0, 10)] == [2, 3, 4]
        item, sample, garbled, _ = journal.measured()
        (event,) = journal.events()
    assert (item.result.values, item.result.lot) == ({"fat": 1.5}, "A")
    np.testing.assert_array_equal(item.spectrum, np.arange(10) / 4)
    assert (item.setup.white[0], item.setup.reduction.signal) == (900, "absorbance")
    assert (sample.result.sample, sample.result.probabilities["origin"]["Spain"]) == ("S-2", 0.75)
    assert (garbled.result.reason, garbled.spectrum) == ("garbled", None)
    assert (event.kind, event.detail) == ("white", {"level": 900})
