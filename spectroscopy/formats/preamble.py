"""What an instrument writes above its columns of numbers."""

import re
from itertools import dropwhile, takewhile
from pathlib import Path

from spectroscopy.axis import AxisUnit
from spectroscopy.errors import InputError
from spectroscopy.formats.grid import Grid
from spectroscopy.formats.headers import names_axis, unit_in, word
from spectroscopy.formats.layout import Down

_SERIAL = re.compile(
    r"(?:serial number|^spectrometers?|^espectr.metros|with spectrometer \[?name\]?)"
    r"[ \t]*[:,;][ \t,;]*([\w+-]+)",
    re.IGNORECASE | re.MULTILINE,
)
_POINTS = re.compile(
    r"^(?:number of pixels in[\w ]*|number of measurement points|digital resolution):[ \t,;]*(\d+)",
    re.IGNORECASE | re.MULTILINE,
)
_LAST_EMISSION = re.compile(r"^(?:EM +End WL:|Stop)[\t,;]+(\d+)", re.MULTILINE)
_SECTION = (">>>>>", "***")
_HITACHI_FULL_SCALE = 9999.0


class Preamble:
    def __init__(self, grid: Grid, down: Down, width: int) -> None:
        self._grid, self._last = grid, down.records[-1]
        first = down.records[0]
        self._text = "\n".join(grid.record(index).strip()[:200] for index in range(first))
        self.heads: list[list[str]] = []
        """The rows above the numbers that say something about each column."""
        for index in reversed(range(first)):
            cells = grid.filled(index)
            if cells and cells[0].startswith(("#", "%")):  # a header written as a comment
                label = cells[0].lstrip("#% ")
                cells = cells[1:] if grid.by_spaces and not label else [label, *cells[1:]]
            if not cells or cells[0].startswith(_SECTION):
                break
            if cells[0].endswith(":"):  # a setting
                continue
            values = sum(map(bool, cells[down.column + 1 :]))
            # Wider is a remark with delimiters in it. A lone cell is a title, or the axis's unit.
            fits = len(cells) <= width and (3 * values >= width - 1 or (values and not self.heads))
            if fits or (len(cells) == 1 and names_axis(cells[0]) and len(cells[0]) < 20):
                self.heads.insert(0, cells + [""] * (width - len(cells)))
            elif grid.by_spaces and index == first - 1 and names_axis(cells[0]):
                self.heads.append(_regrouped(cells, width))
        self._column = down.column

    @property
    def corner(self) -> str:
        """What the axis is called. A setting further up may speak of time or wavelength too."""
        labels = [head[self._column] for head in reversed(self.heads)]
        return " ".join(takewhile(names_axis, dropwhile(lambda cell: not names_axis(cell), labels)))

    @property
    def serials(self) -> tuple[str, ...]:
        return tuple(_SERIAL.findall(self._text)[:1])

    @property
    def unit(self) -> AxisUnit | None:
        if mode := re.search(r"^XAxis mode:(.*)", self._text, re.MULTILINE):
            return unit_in(mode[1]) or ("nm" if "Wavelength" in mode[1] else None)
        return "nm" if re.search(r"^>>>>>|^Xaxis\WWavelength", self._text, re.MULTILINE) else None

    @property
    def saturation(self) -> float | None:
        return _HITACHI_FULL_SCALE if "FL Spectrophotometer" in self._text else None

    def signal_wording(self, columns: list[int]) -> str:
        """The words that all these columns share. A sample's own name says nothing."""
        if ">>>>>" in self._text:
            return Path(self._grid.source).suffix
        labels = [head[self._column] for head in self.heads]
        return " ".join(
            head[columns[0]]
            for head, label in zip(self.heads, labels, strict=True)
            if (names_axis(label) or word(label) in ("", "yaxis"))
            and len({head[at] for at in columns}) == 1
        )

    def refuse_if_cut_short(self, points: int, last: float | None = None) -> None:
        stated, end = _POINTS.search(self._text), _LAST_EMISSION.search(self._text)
        # NIRscan's count is what was asked for, and the scan may hold a few points fewer.
        spare = 0 if ">>>>>" in self._text else 0.02
        if stated and points < int(stated[1]) * (1 - spare):
            found = f"{points} of the {stated[1]} points"
        elif end and last is not None and last < 0.99 * int(end[1]):
            found = f"emission up to {last:g} nm, not the {end[1]} nm"
        else:
            return
        raise InputError(
            f"{self._grid.place(self._last)}: the file is cut short. It has {found} that its "
            "header states. Export it again."
        )


def _regrouped(words: list[str], width: int) -> list[str]:
    """A header cut at its spaces, with units back beside their names: `Wavelength (nm)`."""
    names = [words[0]]
    for text in words[1:]:
        if text.startswith(("(", "[", "/")) or text in ("nm", "cm-1", "ps", "THz", "%"):
            names[-1] += f" {text}"
        else:
            names.append(text)
    if len(names) == width:
        return names
    return [names[0], *[" ".join(names[1:]) if width == 2 else ""] * (width - 1)]
