"""The serial ports of this computer."""

from pathlib import Path

from serial.tools.list_ports import comports

_BY_ID = Path("/dev/serial/by-id")


def list_ports() -> list[str]:
    """One line each, under the name that stays the same when the port is plugged in again."""
    lasting = {str(link.resolve()): str(link) for link in _BY_ID.glob("*")}
    lines = []
    for port in sorted(comports()):
        usb = f"USB {port.vid:04x}:{port.pid:04x}" if port.vid and port.pid else None
        facts = [fact for fact in (port.description, usb) if fact and fact != "n/a"]
        lines.append("  ".join([lasting.get(port.device, port.device), *facts]))
    return lines
