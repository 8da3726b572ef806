"""The files that users have -> `Spectra`."""

import csv
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from spectroscopy.axis import Axis
from spectroscopy.card import Card
from spectroscopy.formats.options import ReadOptions
from spectroscopy.numerals import is_number
from spectroscopy.spectra import Spectra

__all__ = ["ReadOptions", "read_for", "read_spectra"]

_DEFAULTS = ReadOptions()


def read_spectra(paths: Path | Sequence[Path], options: ReadOptions = _DEFAULTS) -> Spectra:
    path = paths if isinstance(paths, Path) else paths[0]
    header, *rows = csv.reader(path.read_text("utf-8-sig").splitlines())
    table = dict(zip(header, zip(*rows, strict=True), strict=True))
    channels = sorted(filter(is_number, header), key=float)
    values = np.array([table.pop(name) for name in channels], dtype=float).T.copy()
    ids = table.get("id") or tuple(str(row + 1) for row in range(len(rows)))
    axis = Axis(np.array(channels, dtype=float), options.axis_unit)
    return Spectra(values, axis, ids, table, options.signal, source=str(path))


def read_for(card: Card, paths: Path | Sequence[Path], options: ReadOptions = _DEFAULTS) -> Spectra:
    return read_spectra(paths, options)
