"""Calibration models: SVMs, least-squares SVMs and PLS."""
