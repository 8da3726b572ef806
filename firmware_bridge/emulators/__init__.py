"""Instruments in software: each speaks its driver's bytes on a pseudo-terminal or a socket."""

from firmware_bridge.emulators.emulator import Emulator
from firmware_bridge.emulators.line import LineDevice
from firmware_bridge.emulators.scene import Scene
from firmware_bridge.emulators.wires import LoopbackSocket, PseudoTerminal

__all__ = ["Emulator", "LineDevice", "LoopbackSocket", "PseudoTerminal", "Scene"]
