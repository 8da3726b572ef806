"""The faults that a station must survive, at full size, against Mosquitto and `assayline run`."""

import sys
import tempfile
import traceback
from pathlib import Path

from tests import faults

COMMIT_MS = 50


def killed(folder: Path, times: int) -> str:
    figures, oldest_ms = faults.killed(folder, times)
    window = f"the oldest unstored item was {oldest_ms:.0f} ms old"
    assert oldest_ms <= COMMIT_MS, window
    return f"{figures}; {window}"


FAULTS = {
    "Broker absent for 100,000 results": lambda f: faults.broker_absent_at_start(f, 100_000),
    "Broker restarted": lambda f: faults.broker_restarted(f, 10),
    "Broker cut off silently, briefly": faults.broker_cut_off_briefly,
    "Broker cut off silently, past the keepalive": lambda f: faults.broker_cut_off_for_long(f, 5),
    "SIGTERM": lambda f: faults.terminated(f, 5),
    "kill -9": lambda f: killed(f, 100),
    "Publish denied by ACL": lambda f: faults.publish_denied(f, 1000),
    "The same under MQTT 3.1.1": lambda f: faults.publish_denied(f, 1000, "3.1.1"),
    "Disk refuses writes, at the start and later": lambda f: faults.disk_refuses(f, 1000),
    "Same name, or same state folder": faults.second_station,
}


def main() -> int:
    failures = 0
    print("| Fault | Holds | Observed |\n|---|---|---|")
    for name, fault in FAULTS.items():
        with tempfile.TemporaryDirectory() as folder:
            try:
                print(f"| {name} | yes | {fault(Path(folder))} |", flush=True)
            except AssertionError as error:
                traceback.print_exc()
                print(f"| {name} | NO | {error} |", flush=True)
                failures += 1
    return failures


if __name__ == "__main__":
    sys.exit(main())
