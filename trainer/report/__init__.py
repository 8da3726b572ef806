"""A model's verdict in plain words, and its report as one HTML page."""

from trainer.report.findings import Assessment, Findings, summary
from trainer.report.page import render
from trainer.report.verdict import verdict

__all__ = ["Assessment", "Findings", "render", "summary", "verdict"]
