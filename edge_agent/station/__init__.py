"""The running station: one station file, one instrument, one lane."""

from edge_agent.station.start import run_process, run_station

__all__ = ["run_process", "run_station"]
