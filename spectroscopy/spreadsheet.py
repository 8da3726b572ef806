"""CSV that is safe to open in a spreadsheet: text stays text, and numbers stay numbers."""

import csv
import io
import math
import re
from collections.abc import Iterable

# Text that already looks escaped is escaped again, so that reading back is exact.
_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[=+\-@])")
_PLAIN_NUMBER = re.compile(r"-(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?")


def _is_formula(text: str) -> bool:
    return bool(_FORMULA.match(text)) and not _PLAIN_NUMBER.fullmatch(text)


def safe_cell(value: object) -> str:
    """A cell's text. None and NaN are empty; what would run as a formula gets an apostrophe."""
    if isinstance(value, float):
        return repr(float(value)) if math.isfinite(value) else ""
    text = "" if value is None else str(value)
    return f"'{text}" if _is_formula(text) else text


def original_text(cell: str) -> str:
    """Undo `safe_cell`."""
    return cell[1:] if cell.startswith("'") and _is_formula(cell[1:]) else cell


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    """The rows as CSV, each ended by a line feed. Call it batch by batch to stream."""
    buffer = io.StringIO()
    # The writer quotes only the line breaks of its own terminator, so that has to hold both.
    writer = csv.writer(buffer, lineterminator="\r\n")
    for row in rows:
        writer.writerow([safe_cell(value) for value in row])
        buffer.seek(buffer.tell() - 2)
        buffer.write("\n")
        buffer.truncate()
    return buffer.getvalue()
