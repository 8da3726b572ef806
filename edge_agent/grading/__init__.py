"""Spectrum -> values -> grade."""
