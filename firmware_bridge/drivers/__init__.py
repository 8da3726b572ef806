"""The table of drivers. Each is a settings type, tagged with its name, that opens an instrument."""

from typing import get_args

from firmware_bridge.drivers.as7265x import As7265xSettings
from firmware_bridge.drivers.c12880ma import C12880maSettings
from firmware_bridge.drivers.folder import FolderSettings
from firmware_bridge.drivers.line import LineSettings
from firmware_bridge.drivers.ocean_sts import OceanStsSettings
from firmware_bridge.drivers.ocean_usb import OceanUsbSettings
from firmware_bridge.settings import DriverSettings

InstrumentSettings = (
    LineSettings
    | C12880maSettings
    | As7265xSettings
    | OceanStsSettings
    | OceanUsbSettings
    | FolderSettings
)

DRIVERS: dict[str, type[DriverSettings]] = {
    settings.__struct_config__.tag: settings for settings in get_args(InstrumentSettings)
}
