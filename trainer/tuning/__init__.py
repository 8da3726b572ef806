"""Searches that minimise a score over a box, and the driver that runs them."""
