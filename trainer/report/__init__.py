"""A model's verdict in plain words, and its report as one HTML page."""

from trainer.report.findings import Assessment, Curve, Findings, summary
from trainer.report.page import render
from trainer.report.verdict import verdict

__all__ = ["Assessment", "Curve", "Findings", "render", "summary", "verdict"]
