"""The one connection that writes a journal."""

import sqlite3
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from edge_agent.journal.entries import LINE_ITEM, Measured, Setup
from edge_agent.journal.schema import ARRAY, checksum, corruption, is_intact, open_for_writing
from spectroscopy.arrays import Floats

_JSON = msgspec.json.Encoder()


class Note(NamedTuple):
    """An audit event that has no number yet. `detail` is JSON."""

    time: int
    kind: str
    detail: str


class Progress(NamedTuple):
    journal: str
    last_seq: int
    sent_seq: int
    lost: int


def read_progress(database: sqlite3.Connection) -> Progress:
    row = database.execute("SELECT * FROM progress").fetchone()
    if row is None or not (row[1:] == (0, 0, 0, None) or is_intact(row)):
        raise corruption("the journal's counters do not match their checksum")
    return Progress(*row[:-1])


def write_progress(database: sqlite3.Connection, progress: Progress) -> None:
    database.execute(
        "UPDATE progress SET last_seq = ?, sent_seq = ?, lost = ?, crc = ?",
        (*progress[1:], checksum(progress)),
    )


class Writer:
    def __init__(self, path: Path) -> None:
        self.database = open_for_writing(path)
        try:
            self.progress = read_progress(self.database)
            self._last_event = (
                self.database.execute("SELECT max(number) FROM events").fetchone()[0] or 0
            )
        except BaseException:
            self.database.close()
            raise
        self._setup: tuple[Setup | None, int] = (None, 0)

    def commit(self, entries: Sequence[Measured | Note], sent_seq: int, lost: int) -> None:
        """All of them or none. Only here does a result get its `seq`, so there are no gaps."""
        journal, seq = self.progress[:2]
        setup, setup_seq = self._setup
        number = self._last_event
        results, spectra, setups, events = [], [], [], []
        for entry in entries:
            if isinstance(entry, Note):
                number += 1
                events.append((number, entry.time, seq, entry.kind, entry.detail))
                continue
            seq += 1
            result = msgspec.structs.replace(entry.result, seq=seq, journal=journal)
            if entry.setup is not None and entry.setup is not setup:
                setup, setup_seq = entry.setup, seq
                setups.append(_setup_row(seq, setup))
            used = setup_seq if entry.setup else None
            message = _JSON.encode(result).decode()
            results.append((seq, result.time, result.kind, result.lot, used, message))
            if entry.spectrum is not None:
                spectra.append((seq, int(result.kind != LINE_ITEM), _blob(entry.spectrum)))
        progress = Progress(journal, seq, sent_seq, lost)
        with self.database as database:
            database.execute("BEGIN IMMEDIATE")
            insert(database, "results", results)
            insert(database, "spectra", spectra)
            insert(database, "setups", setups)
            insert(database, "events", events)
            write_progress(database, progress)
        self.progress, self._setup, self._last_event = progress, (setup, setup_seq), number


def insert(database: sqlite3.Connection, table: str, rows: Sequence[Sequence[object]]) -> None:
    if rows:
        statement = f"INSERT INTO {table} VALUES ({'?, ' * len(rows[0])}?)"
        database.executemany(statement, [(*row, checksum(row)) for row in rows])


def _setup_row(seq: int, setup: Setup) -> tuple[object, ...]:
    arrays = map(_blob, (setup.axis.values, setup.dark, setup.white))
    reduction = _JSON.encode(setup.reduction).decode()
    return seq, setup.axis.unit, setup.signal, setup.serial, reduction, *arrays


def _blob(array: Floats | None) -> bytes | None:
    return None if array is None else array.astype(ARRAY, copy=False).tobytes()
