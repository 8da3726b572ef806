"""Instruments whose own software saves each measurement as a file."""

from firmware_bridge.settings import DriverSettings, Name


class FolderSettings(DriverSettings, frozen=True, kw_only=True, tag="folder"):
    path: Name
