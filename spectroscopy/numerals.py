"""Numbers as people and spreadsheets spell them."""

import re
from collections.abc import Iterable
from typing import Literal

DecimalMark = Literal[".", ","]

_MINUS = str.maketrans("\u2212", "-")
_SPACERS = " '\u2019\u00a0\u202f\u2009"


def _spelling(mark: str, spacers: str) -> re.Pattern[str]:
    whole = rf"(?:[1-9]\d{{0,2}}(?:[{spacers}]\d{{3}})+|\d+)"
    digits = rf"(?:{whole}(?:[{mark}]\d*)?|[{mark}]\d+)"
    return re.compile(rf"[-+\u2212]?{digits}(?:[eE][-+]?\d+)?", re.ASCII)


_SPELLING = {".": _spelling(".", "," + _SPACERS), ",": _spelling(",", "." + _SPACERS)}
_TO_PLAIN = {
    ".": _MINUS | str.maketrans("", "", "," + _SPACERS),
    ",": _MINUS | str.maketrans(",", ".", "." + _SPACERS),
}


def plain_number(text: str, mark: DecimalMark) -> str | None:
    """`text` with a decimal point and no thousands marks, or None if it is not a number."""
    text = text.strip()
    return text.translate(_TO_PLAIN[mark]) if _SPELLING[mark].fullmatch(text) else None


def is_number(text: str) -> bool:
    text = text.strip()
    return bool(_SPELLING["."].fullmatch(text) or _SPELLING[","].fullmatch(text))


def decimal_mark(cells: Iterable[str]) -> DecimalMark | None:
    """The mark that most cells prove. `1,234` and `1.234` prove nothing: each reads both ways."""
    lead = proofs = 0
    for cell in cells:
        text = cell.strip()
        proof = bool(_SPELLING["."].fullmatch(text)) - bool(_SPELLING[","].fullmatch(text))
        lead += proof
        proofs += abs(proof)
        if abs(lead) > 50:
            break
    if not proofs:
        return None
    return "." if lead >= 0 else ","
