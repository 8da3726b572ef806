"""A real Mosquitto on loopback, and a subscriber that collects what it hears."""

import getpass
import json
import signal
import socket
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import paho.mqtt.client as paho

from tests.needs import program


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, what="the condition", timeout=30):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {timeout} s for {what}"
        time.sleep(0.01)
    return value


class Broker:
    """`with Broker() as broker:` starts it. Without `with`, it is absent until `start()`.

    `config` is further lines of mosquitto.conf, `acl` the text of an ACL file, and `users` maps
    names to passwords, which shuts anonymous clients out.
    """

    def __init__(self, config="", acl=None, users=None):
        self.port = free_port()
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self._scratch = tempfile.TemporaryDirectory(prefix="mosquitto-")
        self.folder = Path(self._scratch.name)
        self._process = None
        self._subscribers = []
        lines = [
            f"user {getpass.getuser()}",
            f"listener {self.port} 127.0.0.1",
            "set_tcp_nodelay true",
            f"allow_anonymous {'false' if users else 'true'}",
            f"persistence_location {self.folder}/",
        ]
        if acl is not None:
            (self.folder / "acl").write_text(acl)
            lines.append(f"acl_file {self.folder / 'acl'}")
        if users:
            passwords = self.folder / "passwords"
            passwords.write_text("".join(f"{name}:{word}\n" for name, word in users.items()))
            subprocess.run([program("mosquitto_passwd", "mosquitto"), "-U", passwords], check=True)
            lines.append(f"password_file {passwords}")
        self.config = self.folder / "mosquitto.conf"
        self.config.write_text("\n".join([*lines, config, ""]))

    def start(self):
        with (self.folder / "log").open("ab") as log:
            self._process = subprocess.Popen(
                [program("mosquitto"), "-c", self.config], stdout=log, stderr=log
            )
        wait_until(self._listening, "Mosquitto to listen")
        return self

    def _listening(self):
        assert self._process.poll() is None, self.log
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def stop(self):
        if self._process is not None:
            self._process.terminate()
            self._process.wait()
            self._process = None

    def restart(self):
        self.stop()
        self.start()

    def set_acl(self, acl):
        """Replace the ACL of a broker that was given one, while it runs."""
        (self.folder / "acl").write_text(acl)
        self._process.send_signal(signal.SIGHUP)

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def subscribe(self, *topics, **options):
        """A `Subscriber` that is closed with this broker."""
        self._subscribers.append(Subscriber(self.port, *topics, **options))
        return self._subscribers[-1]

    def close(self):
        for subscriber in self._subscribers:
            subscriber.close()
        self.stop()
        self._scratch.cleanup()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.close()


@dataclass(frozen=True)
class Heard:
    topic: str
    payload: bytes
    retained: bool
    qos: int
    at: float
    """`time.perf_counter()` on arrival."""

    @property
    def json(self):
        return json.loads(self.payload)


class Subscriber:
    """Plain paho, sharing no code with the product. It is subscribed once constructed.

    With a `session` name, a broker configured with `persistence true` keeps its QoS 1 messages
    across a restart. Wherever a method takes `ending`, it picks the topics that end so.
    """

    def __init__(self, port, *topics, user=None, password=None, session="", ca_file=None):
        self.heard = []
        self._subscribed = False
        self.client = client = paho.Client(
            paho.CallbackAPIVersion.VERSION2, session, clean_session=not session
        )
        filters = [(topic, 1) for topic in topics or ["assayline/#"]]
        client.on_socket_open = lambda _, __, sock: sock.setsockopt(
            socket.IPPROTO_TCP, socket.TCP_NODELAY, 1
        )
        client.on_connect = lambda *_: client.subscribe(filters)
        client.on_subscribe = lambda *_: setattr(self, "_subscribed", True)
        client.on_disconnect = lambda *_: setattr(self, "_subscribed", False)
        client.on_message = self._hear
        client.reconnect_delay_set(0.05, 0.2)
        if user:
            client.username_pw_set(user, password)
        if ca_file:
            client.tls_set(str(ca_file))
        client.connect("127.0.0.1", port)
        client.loop_start()
        self.wait_subscribed()

    def _hear(self, _client, _userdata, message):
        at = time.perf_counter()
        self.heard.append(Heard(message.topic, message.payload, message.retain, message.qos, at))

    def wait_subscribed(self):
        wait_until(lambda: self._subscribed, "the subscription")

    def on(self, ending=""):
        return [message for message in list(self.heard) if message.topic.endswith(ending)]

    def payloads(self, ending=""):
        """The JSON payloads so far."""
        return [message.json for message in self.on(ending) if message.payload]

    def wait(self, ending, count=1, timeout=30):
        """The JSON payloads, once there are at least `count`."""
        wait_until(lambda: len(self.on(ending)) >= count, f"{count} on {ending}", timeout)
        return self.payloads(ending)

    def wait_for(self, ending, matches, timeout=30):
        """The first JSON payload that `matches`."""
        return wait_until(
            lambda: next(filter(matches, self.payloads(ending)), None),
            f"a match on {ending}",
            timeout,
        )

    def publish(self, topic, payload, qos=1, retain=False):
        """A payload that is not bytes or text goes as JSON."""
        if not isinstance(payload, bytes | str):
            payload = json.dumps(payload)
        self.client.publish(topic, payload, qos, retain).wait_for_publish(30)

    def close(self):
        self.client.disconnect()
        self.client.loop_stop()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
