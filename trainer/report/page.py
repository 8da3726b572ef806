"""The report as one HTML page."""

import html

from trainer.report.findings import Findings
from trainer.report.verdict import verdict


def render(findings: Findings) -> str:
    return "".join(f"<p>{html.escape(line)}</p>" for line in verdict(findings))
