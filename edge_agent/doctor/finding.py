"""The outcome of one check."""

from dataclasses import dataclass
from typing import Literal

Verdict = Literal["ok", "warning", "failed", "skipped"]


@dataclass(frozen=True)
class Finding:
    check: str
    verdict: Verdict
    text: str
    """What was found. After a failure or a warning, also the fix."""
