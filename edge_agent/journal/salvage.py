"""Sets a damaged journal aside, and carries what matters most into a new one."""

import secrets
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from itertools import chain
from pathlib import Path
from typing import Any

from edge_agent.journal.schema import is_intact, open_for_reading, open_for_writing
from edge_agent.journal.writer import insert

# Checking more would hold up the start. In a larger file, damage is met when it is read.
_CHECKED_BYTES = 64 * 2**20
_PAGE = 200


def passes_check(database: sqlite3.Connection, path: Path) -> bool:
    if path.stat().st_size > _CHECKED_BYTES:
        return True
    return bool(database.execute("PRAGMA quick_check(1)").fetchone() == ("ok",))


def set_aside(path: Path, last_seq: int = 0) -> Path:
    """Rename the file, and start a journal with its readable unsent results, samples and events.

    `seq` goes on from the highest that can be found, or that the caller knows to have been given.
    """
    stamp = time.strftime("%Y%m%d-%H%M%S")
    aside = path.with_stem(f"{path.stem}-damaged-{stamp}-{secrets.token_hex(2)}")
    for suffix in ("-wal", "-shm", ""):
        with suppress(FileNotFoundError):
            Path(f"{path}{suffix}").rename(f"{aside}{suffix}")
    with closing(open_for_writing(path)) as new, closing(open_for_reading(aside)) as old, new:
        new.execute("BEGIN IMMEDIATE")
        _copy(old, new, last_seq)
    return aside


def _copy(old: sqlite3.Connection, new: sqlite3.Connection, last_seq: int) -> None:
    progress = _row(old, "SELECT last_seq, sent_seq, lost FROM progress")
    stored_seq, sent_seq, lost = progress or (0, 0, 0)
    (highest,) = _row(old, "SELECT max(seq) FROM results") or (0,)
    last_seq = max(last_seq, stored_seq, highest or 0)
    kept = _rows(old, "results", "seq", 0, sent_seq, "kind != 'item'")
    setups = set()
    for row in chain(kept, _rows(old, "results", "seq", sent_seq, last_seq)):
        if _carry(new, "results", row):
            _carry(new, "spectra", _row(old, "SELECT * FROM spectra WHERE seq = ?", row[0]))
            setups.add(row[4])
    for setup in setups:
        _carry(new, "setups", _row(old, "SELECT * FROM setups WHERE first_seq = ?", setup))
    (last_event,) = _row(old, "SELECT max(number) FROM events") or (0,)
    for row in _rows(old, "events", "number", 0, last_event or 0):
        _carry(new, "events", row)
    new.execute(
        "UPDATE progress SET last_seq = ?, sent_seq = ?, lost = ?", (last_seq, sent_seq, lost)
    )


def _carry(new: sqlite3.Connection, table: str, row: Any) -> bool:
    with suppress(sqlite3.IntegrityError):  # a damaged tree can lead to one row twice
        if row and is_intact(row):
            insert(new, table, [row[:-1]])
            return True
    return False


def _row(database: sqlite3.Connection, statement: str, *values: object) -> Any:
    try:
        return database.execute(statement, values).fetchone()
    except sqlite3.DatabaseError:
        return None


def _rows(
    old: sqlite3.Connection, table: str, key: str, after: int, last: int, test: str = "1"
) -> Iterator[Any]:
    """The readable rows of a range: what lies on a damaged page is stepped over."""
    statement = f"SELECT * FROM {table} WHERE {key} > ? AND {key} <= ? AND {test}"
    try:
        whole = last - after <= _PAGE or test != "1"
        rows = old.execute(statement, (after, last)).fetchall() if whole else None
    except sqlite3.DatabaseError:
        rows = None
    if rows is not None:
        yield from rows
    elif last - after > 1:
        middle = (after + last) // 2
        yield from _rows(old, table, key, after, middle, test)
        yield from _rows(old, table, key, middle, last, test)
