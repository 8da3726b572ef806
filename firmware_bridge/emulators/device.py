"""What the emulator needs from the model of an instrument."""

from collections.abc import Callable
from typing import Protocol

from firmware_bridge.emulators.scene import Scene

Scan = Callable[[], bytes]
"""Makes one scan and returns its bytes. Scans are apart from other replies so faults hit them."""


class Device(Protocol):
    scene: Scene

    @property
    def settings(self) -> dict[str, object]:
        """The `[instrument]` table that reads this device, without `port`."""

    def power_up(self) -> bytes:
        """The host has opened the port. Returns what the device says by itself."""
        return b""

    def receive(self, data: bytes) -> list[bytes | Scan]:
        """The replies to these bytes from the host."""
        return []

    def unasked(self) -> Scan | None:
        """The scan that the device would send by itself now, if it sends any."""
        return None
