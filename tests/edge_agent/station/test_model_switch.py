import pytest
from click.testing import CliRunner

from assayline.cli import main
from tests.rig import MINCE, PATIENT
from tests.tiny_model import AXIS, tiny_model


def test_a_pushed_model_takes_over_between_two_items_with_none_lost(make_rig, broker, tmp_path):
    key, path = str(tmp_path / "key"), str(tmp_path / "new.onnx")
    printed = CliRunner().invoke(main, ["push", "--make-key", key]).stdout
    public = "ed25519:" + printed.partition("ed25519:")[2].split()[0].strip('"]')
    rig = make_rig(f'{PATIENT}[install]\nkeys = ["{public}"]\n{MINCE}', rate=100).start()
    push = ["push", path, "--station", rig.name, "--mqtt", broker.url, "--key", key]
    old = rig.wait("result")[0]["models"]["fat"]

    tiny_model(path, axis=AXIS + 100)
    assert "the model needs 950 to 1150" in CliRunner().invoke(main, push).output
    new = tiny_model(path, offset=10).hash
    assert CliRunner().invoke(main, push).exit_code == 0
    rig.bus.wait_for("/result", lambda result: result["models"]["fat"] == new)
    rig.stop()

    results = rig.heard("result")
    assert [r["item"] for r in results] == [str(n) for n in range(1, len(results) + 1)]
    seen = [(r["models"]["fat"], r["values"]["fat"], r["grade"]) for r in results]
    before = [digest for digest, _, _ in seen].index(new)
    assert seen[:before] == [(old, pytest.approx(10), "lean")] * before
    assert seen[before:] == [(new, pytest.approx(20), "regular")] * (len(seen) - before)
