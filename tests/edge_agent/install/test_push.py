"""`assayline push` against a real station."""

import threading
import time

import numpy as np
import pytest
from click.testing import CliRunner

from assayline.cli import main
from tests.broker import Broker
from tests.faults import all_arrive
from tests.lane import Lane
from tests.tiny_model import tiny_model


def assayline(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


@pytest.fixture
def key(tmp_path):
    return tmp_path / "key", assayline("push", "--make-key", tmp_path / "key").stdout.strip()


def test_a_key_is_private_and_never_replaced(key):
    path, public = key
    assert path.stat().st_mode & 0o077 == 0
    assert "never replaced" in assayline("push", "--make-key", path).stderr
    assert assayline("push", "--show-key", path).stdout.strip() == public
    path.write_text(public)
    assert "not an Ed25519 private key" in assayline("push", "--show-key", path).stderr


def test_push_restart_and_roll_back_while_items_flow(tmp_path, key):
    new = tiny_model(tmp_path / "new.onnx", offset=100)
    tiny_model(tmp_path / "far.onnx", axis=np.linspace(400, 700, 10))
    with Broker() as broker, Lane(tmp_path, broker.url, f'[install]\nkeys = ["{key[1]}"]') as lane:
        heard, fed, done = broker.subscribe(), [], threading.Event()

        def push(*arguments):
            return assayline(
                "push", *arguments, "--station", "line1", "--key", key[0], "--mqtt", broker.url
            )

        def flow():
            while not done.wait(0.002):
                lane.feed([1])
                fed.append(1)

        old = lane.start().wait_ready(heard)["models"]["fat"]
        line = threading.Thread(target=flow)
        line.start()
        heard.wait("/result")
        refused, installed = push(tmp_path / "far.onnx"), push(tmp_path / "new.onnx")
        time.sleep(0.05)
        done.set()
        line.join()
        lane.feed([1])
        results = all_arrive(heard, len(fed) + 1)
        assert (refused.exit_code, installed.exit_code) == (2, 0), installed.output
        assert "400 to 700" in refused.stderr
        seen = [(round(result["values"]["fat"]), result["models"]["fat"]) for result in results]
        assert seen == sorted(seen)
        assert set(seen) == {(1, old), (101, new.hash)}

        lane.kill()
        assert lane.start().wait_ready(heard)["models"] == {"fat": new.hash}
        assert old[:12] in push("--rollback").stdout
        lane.feed([1])
        assert all_arrive(heard, len(results) + 1)[-1]["models"] == {"fat": old}
        lane.stop()
        trail = assayline("export", lane.file, "--events").stdout
        assert all(f",{kind}," in trail for kind in ("install_refused", "install", "rollback"))
        offline = push("--rollback", "--timeout", 0.5)
        assert "Station line1 is offline" in offline.stderr


def test_a_station_that_does_not_answer_is_reported(key):
    with Broker() as broker:
        options = ["--rollback", "--key", key[0], "--mqtt", broker.url, "--timeout", 0.2]
        assert "did not answer" in assayline("push", *options, "--station", "line9").stderr
        assert "not a station's name" in assayline("push", *options, "--station", "#").stderr
