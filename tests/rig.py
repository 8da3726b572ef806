"""A whole station for tests: an emulated instrument, the real agent and a real Mosquitto."""

import itertools
import json
import signal
import subprocess
import sys
import threading
from contextlib import ExitStack

import jsonschema
import numpy as np

from edge_agent.messages.schemas import schemas
from edge_agent.station import run_station
from firmware_bridge.emulators import Emulator, LineDevice, Scene
from spectroscopy.axis import Axis
from tests.broker import wait_until
from tests.tiny_model import AXIS, spectrum, tiny_model

MINCE = """
[[product]]
name = "mince"
models = ["fat.onnx"]
fallback = "recheck"
grades = [{ name = "lean", when = { fat = { max = 15 } } }, { name = "regular" }]
"""
PATIENT = "[trigger]\ndeadline_ms = 60000\n"
"""So that a busy machine makes no item late."""
ON_COMMAND = '[trigger]\nkind = "command"\ndeadline_ms = 60000\n'

_numbers = itertools.count(1)
_validators = {name: jsonschema.Draft202012Validator(schema) for name, schema in schemas().items()}


def line_device(signal="absorbance", full_scale=None):
    return LineDevice(Scene(np.array([spectrum(10)])), Axis(AXIS, "nm"), signal, full_scale)


class AskedDevice(LineDevice):
    """Prints a line for each question mark."""

    def __init__(self):
        super().__init__(Scene(np.array([spectrum(10)])), Axis(AXIS, "nm"), "absorbance")

    @property
    def settings(self):
        return super().settings | {"request": "?"}

    def receive(self, data):
        return [self.unasked()] * data.count(b"?")


class Rig:
    """`tables` is the station file after [station], [instrument] and [mqtt]. fat.onnx is a tiny
    model, unless the folder has one. On closing, all that was heard is held against the schemas.
    """

    def __init__(self, folder, broker, tables=PATIENT + MINCE, device=None, instrument="", **pace):
        self.folder, self.name = folder, f"lane{next(_numbers)}"
        self.path = folder / "station.toml"
        self._parts = ExitStack()
        self._thread = self.process = None
        self._errors = []
        if not (folder / "fat.onnx").exists():
            tiny_model(folder / "fat.onnx")
        if not instrument.startswith("[instrument]"):
            self.emulator = self._parts.enter_context(Emulator(device or line_device(), **pace))
            instrument = self.emulator.toml + instrument
        self.bus = self._parts.enter_context(broker.subscribe(f"assayline/{self.name}/#"))
        head = f'[station]\nname = "{self.name}"\n{instrument}\n[mqtt]\nurl = "{broker.url}"\n'
        self.path.write_text(head + tables)

    def start(self, state="ready", process=False):
        heard = len(self.heard("status"))
        self._stop = threading.Event()
        if process:
            self.process = subprocess.Popen([sys.executable, "-m", "assayline", "run", self.path])
        else:
            self._thread = threading.Thread(target=self._run, daemon=True)
            self._thread.start()
        self._wait(lambda: any(s["state"] == state for s in self.heard("status")[heard:]), state)
        return self

    def _run(self):
        try:
            run_station(self.path, self._stop)
        except BaseException as error:
            self._errors.append(error)

    def stop(self):
        if self.process is not None:
            self.process.send_signal(signal.SIGTERM)
            code, self.process = self.process.wait(60), None
            assert code == 0
        elif self._thread is not None:
            self._stop.set()
            self._thread.join(60)
            assert not self._thread.is_alive()
        if self._errors:
            raise self._errors.pop()

    def restart(self, **options):
        self.stop()
        self.status(state="offline")
        return self.start(**options)

    def close(self):
        with self._parts:
            self.stop()
        for topic in ("decision", "result", "status", "alarm", "spectrum", "reply/test"):
            for payload in self.heard(topic)[-20:]:
                _validators[topic.partition("/")[0]].validate(payload)

    def _wait(self, condition, what):
        def checked():
            if self._errors:
                raise self._errors.pop()
            return condition()

        return wait_until(checked, what)

    def heard(self, topic):
        return self.bus.payloads(f"/{topic}")

    def wait(self, topic, count=1):
        self._wait(lambda: len(self.bus.on(f"/{topic}")) >= count, f"{count} on {topic}")
        return self.heard(topic)

    def status(self, matches=lambda status: True, **fields):
        """The latest status, once it has these fields and matches."""

        def latest():
            status = self.bus.on("/status")[-1].json
            return fields.items() <= status.items() and matches(status) and status

        return self._wait(latest, f"a status with {fields}")

    def alarm(self, name, active=True):
        def found():
            changes = [alarm for alarm in self.heard("alarm") if alarm["name"] == name]
            return changes and changes[-1]["active"] == active and changes[-1]

        return self._wait(found, f"alarm {name} to be {active}")

    def send(self, kind, topic="command", **fields):
        """Returns the request's id."""
        request = {"type": kind, "id": f"r{next(_numbers)}", "client": "test"} | fields
        self.bus.publish(f"assayline/{self.name}/{topic}", json.dumps(request))
        return request["id"]

    def reply(self, request):
        def found():
            return next((r for r in self.heard("reply/test") if r["id"] == request), None)

        return self._wait(found, f"the reply to {request}")

    def command(self, kind, **fields):
        return self.reply(self.send(kind, **fields))

    def query(self, kind, **fields):
        return self.reply(self.send(kind, "query", **fields))

    def taken(self, kind, **fields):
        """Send a command, and return its id once the station has it."""
        request = self.send(kind, **fields)
        self.query("events", limit=1)
        return request

    def result_of(self, request):
        def found():
            return next((r for r in self.heard("result") if r["request"] == request), None)

        return self._wait(found, f"the result of {request}")

    def scan(self, view, kind="trigger", **fields):
        """Put something in view of an instrument that answers commands, and get its result."""
        self.emulator.show(view)
        return self.result_of(self.send(kind, **fields))

    def feed(self, *spectra):
        """Send frames unasked, and return their results."""
        before = len(self.heard("result"))
        for values in spectra:
            self.emulator.send(values)
        return self.wait("result", before + len(spectra))[before:]
