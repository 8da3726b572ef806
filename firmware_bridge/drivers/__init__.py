"""The table of drivers. Each is a settings type, tagged with its name, that opens an instrument."""

from typing import get_args

from firmware_bridge.drivers.folder import FolderSettings
from firmware_bridge.drivers.line import LineSettings
from firmware_bridge.settings import DriverSettings

InstrumentSettings = LineSettings | FolderSettings

DRIVERS: dict[str, type[DriverSettings]] = {
    settings.__struct_config__.tag: settings for settings in get_args(InstrumentSettings)
}
