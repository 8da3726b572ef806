"""The `[journal]` table."""

from typing import Annotated

import msgspec


class JournalSettings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    max_mb: Annotated[float, msgspec.Meta(ge=1, le=1e9)] = 2000
    """Past this size the oldest line spectra go, and then the oldest results that were sent."""
