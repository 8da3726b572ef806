"""Instruments in; frames out. Drivers, their emulators and the sensor firmware."""
