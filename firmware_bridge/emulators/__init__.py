"""Instruments in software: each speaks its driver's bytes on a pseudo-terminal or a socket."""

from firmware_bridge.emulators.as7265x import As7265xDevice
from firmware_bridge.emulators.c12880ma import C12880maDevice
from firmware_bridge.emulators.emulator import Emulator
from firmware_bridge.emulators.line import GroupGetsDevice, LineDevice, TriadDevice
from firmware_bridge.emulators.ocean_sts import OceanStsDevice
from firmware_bridge.emulators.scene import Scene
from firmware_bridge.emulators.wires import LoopbackSocket, PseudoTerminal

__all__ = [
    "As7265xDevice",
    "C12880maDevice",
    "Emulator",
    "GroupGetsDevice",
    "LineDevice",
    "LoopbackSocket",
    "OceanStsDevice",
    "PseudoTerminal",
    "Scene",
    "TriadDevice",
]
