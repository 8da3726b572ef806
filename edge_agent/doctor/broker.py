"""Whether the broker lets the station in, and lets it publish."""

import queue
from collections.abc import Iterator
from pathlib import Path

from edge_agent.doctor.finding import Finding
from edge_agent.mqtt.connection import Connection
from edge_agent.station.settings import StationFile
from spectroscopy.errors import InputError

_RIGHTS = "publish rights"
_TOPICS = ("decision", "result", "status", "alarm", "spectrum", "reply/doctor", "claim")
# MQTT has no way to ask without publishing. This is not retained, and names no run and no item.
_PROBE = b"{}"
_ANSWER_S = 10


def check_broker(settings: StationFile, folder: Path, running: bool) -> Iterator[Finding]:
    try:
        with Connection(settings.mqtt, folder, name="assayline-doctor") as connection:
            connection.require()
            yield Finding("broker", "ok", f"{connection.access} speaks MQTT {connection.protocol}.")
            if running:
                yield Finding(_RIGHTS, "skipped", "The station raises an alarm if it is denied.")
            else:
                yield _check_rights(connection, f"assayline/{settings.station.name}/")
    except InputError as error:
        yield Finding("broker", "failed", str(error))
        yield Finding(_RIGHTS, "skipped", "It needs the broker.")


def _check_rights(connection: Connection, root: str) -> Finding:
    if connection.protocol != "5":
        return Finding(
            _RIGHTS,
            "warning",
            "Under MQTT 3.1.1 a broker drops a denied message without saying so. Check in its "
            f"ACL that this login may write to {root}#, or use MQTT 5.",
        )
    answers: queue.SimpleQueue[str | None] = queue.SimpleQueue()
    denied = []
    for topic in _TOPICS:
        connection.publish(root + topic, _PROBE, on_ack=answers.put)
        try:
            if answers.get(timeout=_ANSWER_S):
                denied.append(root + topic)
        except queue.Empty:
            denied.append(root + topic)
            break
    if denied:
        return Finding(
            _RIGHTS,
            "failed",
            f"The broker does not accept messages on {', '.join(denied)}. "
            "Give this login write access in the broker's ACL.",
        )
    return Finding(_RIGHTS, "ok", f"The broker accepts this login's messages under {root}")
