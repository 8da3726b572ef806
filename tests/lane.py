"""The real `assayline run` in a process of its own, with a pseudo-terminal for its instrument."""

import json
import os
import pty
import select
import sqlite3
import subprocess
import sys
import tty
from contextlib import closing

from tests.broker import wait_until
from tests.tiny_model import spectrum, tiny_model

ASSAYLINE = [sys.executable, "-m", "assayline"]

STATION_FILE = """
[station]
name = "{name}"
state_dir = "{state_dir}"

[instrument]
driver = "line"
port = "{port}"
axis = {{ start = 850, stop = 1050, count = {channels} }}
signal = "absorbance"

[mqtt]
url = "{url}"
{more}

[[product]]
name = "mince"
{product}
"""
GRADING = """
models = ["fat.onnx"]
fallback = "recheck"
grades = [{ name = "lean", when = { fat = { max = 15 } } }, { name = "regular" }]
"""


class Lane:
    """`more` continues the `[mqtt]` table, and may open others. A frame's `fat` is its number."""

    def __init__(self, folder, url, more="", name="line1", state_dir="state", **options):
        folder.mkdir(exist_ok=True)
        self.folder, self.state = folder, folder / state_dir
        self.process = None
        self._instrument, self._port = pty.openpty()
        tty.setraw(self._port)
        os.set_blocking(self._instrument, False)
        self.port = os.ttyname(self._port)
        if not (folder / "fat.onnx").exists():
            tiny_model(folder / "fat.onnx")
        self.file = folder / "station.toml"
        fields = {"name": name, "state_dir": state_dir, "url": url, "more": more}
        fields |= {"port": self.port, "channels": 10, "product": GRADING} | options
        self.file.write_text(STATION_FILE.format(**fields))

    def start(self, command=ASSAYLINE, **environment):
        with (self.folder / "log").open("wb") as log:
            self.process = subprocess.Popen(
                [*command, "run", self.file], stdout=log, stderr=log, env=os.environ | environment
            )
        return self

    def wait_ready(self, subscriber, timeout=60):
        """Start-up is over once the subscriber hears `ready` from a run that is new to it."""
        return self.wait(lambda: self._new_run(subscriber), "the station to be ready", timeout)

    def _new_run(self, subscriber):
        seen = vars(subscriber).setdefault("runs", set())
        for status in subscriber.payloads("/status")[-3:]:
            if status["state"] == "ready" and status["run"] not in seen:
                seen.add(status["run"])
                return status
        return None

    def wait_reading(self):
        """For when there is no broker to ask: feed frames until one is stored. Returns how many."""

        def stored_one():
            self.feed([0])
            return self.stored_count()

        self.wait(stored_one, "a first result")
        self.feed([-1])
        self.wait(lambda: self.stored()[-1]["values"].get("fat", 0) < -0.5, "the last of them")
        return self.stored_count()

    def wait(self, condition, what, timeout=60):
        def checked():
            assert self.process.poll() is None, self.log
            return condition()

        return wait_until(checked, what, timeout)

    def feed(self, numbers):
        self.feed_spectra(spectrum(number) for number in numbers)

    def feed_spectra(self, spectra):
        unsent = b"".join(f"{','.join(map(repr, s.tolist()))}\n".encode() for s in spectra)
        while unsent:
            assert select.select([], [self._instrument], [], 60)[1], self.log
            unsent = unsent[os.write(self._instrument, unsent[:2048]) :]

    def query(self, statement):
        address = f"file:{self.state / 'journal.sqlite'}?mode=ro"
        with closing(sqlite3.connect(address, uri=True)) as database:
            return database.execute(statement).fetchall()

    def stored(self):
        return [json.loads(text) for (text,) in self.query("SELECT message FROM results")]

    def stored_count(self):
        try:
            return self.query("SELECT last_seq FROM progress")[0][0]
        except sqlite3.OperationalError:  # not made yet
            return 0

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process:
            self.kill()
        os.close(self._instrument)
        os.close(self._port)
