"""Reads a journal, also while its station writes it."""

import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from edge_agent.journal.entries import LINE_ITEM, Measured, Setup
from edge_agent.journal.schema import ARRAY, SMALL_CACHE, corruption, is_intact, open_for_reading
from edge_agent.messages import Event, Result
from spectroscopy.arrays import Floats
from spectroscopy.axis import Axis
from spectroscopy.reduction import Reduction

_RESULT = msgspec.json.Decoder(Result)
_LARGEST = 2**63 - 1


class Selection(msgspec.Struct, frozen=True, kw_only=True):
    """Which results. Times are Unix ms: `since` is included and `until` is not."""

    kind: str | None = None
    lot: str | None = None
    since: int | None = None
    until: int | None = None
    last_seq: int | None = None

    def where(self) -> tuple[str, list[object]]:
        tests = {
            "kind = ?": self.kind,
            "lot = ?": self.lot,
            "time >= ?": self.since,
            "time < ?": self.until,
            "seq <= ?": self.last_seq,
        }
        given = {test: value for test, value in tests.items() if value is not None}
        text = "".join(f" AND {test}" for test in given)
        if self.kind not in (None, LINE_ITEM):
            text += f" AND kind != '{LINE_ITEM}'"  # spelt out, or the partial index goes unused
        return text, list(given.values())


EVERYTHING = Selection()


class Reader:
    """Every read is one short page, so that none holds back the write-ahead log.

    Pages hold what comes `after` a number, in order: the first `limit`, or the `newest`.
    """

    def __init__(
        self, path: Path, on_error: Callable[[sqlite3.Error], None] = lambda _: None
    ) -> None:
        self._path, self._on_error = path, on_error
        self._database: sqlite3.Connection | None = None
        self._lock = threading.Lock()

    def results(
        self, after: int, limit: int, selection: Selection = EVERYTHING, newest: bool = False
    ) -> list[Result]:
        rows = self._page("results", "seq", after, limit, selection, newest)
        return [_RESULT.decode(message) for *_, message in rows]

    def messages(self, after: int, limit: int) -> list[tuple[int, bytes]]:
        """Results by `seq`, as the very bytes that are published."""
        rows = self._page("results", "seq", after, limit)
        return [(seq, message.encode()) for seq, *_, message in rows]

    def measured(
        self, after: int, limit: int, selection: Selection = EVERYTHING, newest: bool = False
    ) -> list[Measured]:
        """A pruned or missing spectrum is None."""
        rows = self._page("results", "seq", after, limit, selection, newest)
        setups = {number: self._setup(number) for number in {row[-2] for row in rows}}
        return [
            Measured(_RESULT.decode(message), self._spectrum(seq), setups[setup])
            for seq, *_, setup, message in rows
        ]

    def events(
        self, after: int, limit: int, selection: Selection = EVERYTHING, newest: bool = False
    ) -> list[Event]:
        rows = self._page("events", "number", after, limit, selection, newest)
        return [
            Event(number, time, seq, kind, msgspec.json.decode(detail))
            for number, time, seq, kind, detail in rows
        ]

    def query(self, statement: str, *values: object) -> list[Any]:
        with self._lock:
            try:
                if self._database is None:
                    self._database = open_for_reading(self._path)
                    self._database.execute(SMALL_CACHE)
                return self._database.execute(statement, values).fetchall()
            except sqlite3.Error as error:
                self._on_error(error)
                raise

    @contextmanager
    def released(self) -> Iterator[None]:
        """Let go of the file, and hold readers back, so that it can be replaced."""
        with self._lock:
            if self._database:
                self._database.close()
                self._database = None
            yield

    def close(self) -> None:
        with self.released():
            pass

    def _page(
        self,
        table: str,
        key: str,
        after: int,
        limit: int,
        selection: Selection = EVERYTHING,
        newest: bool = False,
    ) -> list[Any]:
        tests, values = selection.where()
        order = "DESC" if newest else "ASC"
        rows = self._rows(
            f"{table} WHERE {key} > ?{tests} ORDER BY {key} {order} LIMIT ?",
            min(max(after, 0), _LARGEST),
            *values,
            min(max(limit, 0), _LARGEST),
        )
        return rows[::-1] if newest else rows

    def _rows(self, source: str, *values: object) -> list[Any]:
        """Whole rows, verified, without their checksum."""
        rows = self.query(f"SELECT * FROM {source}", *values)
        if not all(map(is_intact, rows)):
            error = corruption("a row does not match its checksum")
            self._on_error(error)
            raise error
        return [row[:-1] for row in rows]

    def _spectrum(self, seq: int) -> Floats | None:
        rows = self._rows("spectra WHERE seq = ?", seq)
        return _array(rows[0][-1]) if rows else None

    def _setup(self, number: int | None) -> Setup | None:
        rows = self._rows("setups WHERE first_seq = ?", number)
        for _, unit, signal, serial, reduction, axis, dark, white in rows:
            how = msgspec.json.decode(reduction, type=Reduction | None)
            positions = Axis(np.frombuffer(axis, ARRAY), unit)
            return Setup(positions, signal, serial, how, _array(dark), _array(white))
        return None


def _array(stored: bytes | None) -> Floats | None:
    return None if stored is None else np.frombuffer(stored, ARRAY)
