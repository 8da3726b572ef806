import secrets
import socket
import time

from edge_agent.systemd import Watchdog


def test_the_watchdog_is_fed_only_by_progress_and_not_too_often(monkeypatch):
    name = secrets.token_hex(8)
    monkeypatch.setenv("NOTIFY_SOCKET", f"@{name}")
    monkeypatch.setenv("WATCHDOG_USEC", "40000000")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(f"\0{name}")
        systemd.settimeout(10)
        watchdog = Watchdog()
        watchdog.ready()
        with monkeypatch.context() as clock:
            for now in (100, 101, 109, 111):
                clock.setattr(time, "monotonic", lambda now=now: now)
                watchdog.progress()
        watchdog.stopping()
        heard = [systemd.recv(100) for _ in range(4)]
    assert heard == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1", b"STOPPING=1"]
