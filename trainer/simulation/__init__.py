"""Simulated spectra with planted bands. They test and time the methods, and prove no accuracy."""
