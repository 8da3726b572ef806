"""Each instrument's wire format, as functions between bytes and values."""
