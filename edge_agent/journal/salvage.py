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
from edge_agent.journal.writer import Progress, insert, read_progress, write_progress

# Checking more would hold up the start. In a larger file, damage is met when it is read.
_CHECKED_BYTES = 64 * 2**20
# A table that is lost altogether must not be probed row by row for minutes.
_MOST_ATTEMPTS = 20_000
_FURTHEST = 2**32
"""How far to look when a table's last row is unreadable."""
_UNREADABLE = (sqlite3.DatabaseError, UnicodeDecodeError)
_SUFFIXES = ("-wal", "-shm", "")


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
    # Under another name until it is whole, so that an interrupted rescue starts again.
    draft = path.with_suffix(".part")
    for suffix in _SUFFIXES:
        Path(f"{draft}{suffix}").unlink(missing_ok=True)
    with closing(open_for_writing(draft)) as new, closing(open_for_reading(path)) as old, new:
        new.execute("BEGIN IMMEDIATE")
        if _row(old, "SELECT 1 FROM sqlite_master"):
            _copy(old, new, last_seq)
        else:
            write_progress(new, Progress(read_progress(new).journal, last_seq, last_seq, 0))
    for source, target in ((path, aside), (draft, path)):
        for suffix in _SUFFIXES:
            with suppress(FileNotFoundError):
                Path(f"{source}{suffix}").rename(f"{target}{suffix}")
    return aside


def _copy(old: sqlite3.Connection, new: sqlite3.Connection, last_seq: int) -> None:
    try:
        _, stored_seq, sent_seq, lost = read_progress(old)
    except _UNREADABLE:
        stored_seq = sent_seq = lost = 0
    last_seq = max(last_seq, stored_seq, _highest(old, "results", "seq"))
    kept = _rows(old, "results", "seq", 0, sent_seq, "kind != 'item'")
    setups = set()
    for row in chain(kept, _rows(old, "results", "seq", sent_seq, last_seq or _FURTHEST)):
        if _carry(new, "results", row):
            _carry(new, "spectra", _row(old, "SELECT * FROM spectra WHERE seq = ?", row[0]))
            setups.add(row[4])
            last_seq = max(last_seq, row[0])
    for setup in setups:
        _carry(new, "setups", _row(old, "SELECT * FROM setups WHERE first_seq = ?", setup))
    for row in _rows(old, "events", "number", 0, _highest(old, "events", "number") or _FURTHEST):
        _carry(new, "events", row)
    write_progress(new, Progress(read_progress(new).journal, last_seq, sent_seq, lost))


def _highest(old: sqlite3.Connection, table: str, key: str) -> int:
    row = _row(old, f"SELECT * FROM {table} ORDER BY {key} DESC LIMIT 1")
    return int(row[0]) if row and is_intact(row) else 0


def _carry(new: sqlite3.Connection, table: str, row: Any) -> bool:
    with suppress(sqlite3.IntegrityError):  # a row may come twice
        if row and is_intact(row):
            insert(new, table, [row[:-1]])
            return True
    return False


def _row(database: sqlite3.Connection, statement: str, *values: object) -> Any:
    try:
        return database.execute(statement, values).fetchone()
    except _UNREADABLE:
        return None


def _rows(
    old: sqlite3.Connection, table: str, key: str, after: int, last: int, test: str = "1"
) -> Iterator[Any]:
    """The readable rows of a range, some twice. What lies on a damaged page is stepped over."""
    statement = f"SELECT * FROM {table} WHERE {key} > ? AND {key} <= ? AND {test}"
    finest = max((last - after) // _MOST_ATTEMPTS, 1)
    spans = [(after, last)]
    while spans:
        low, high = spans.pop()
        try:
            yield from old.execute(statement, (low, high))
        except _UNREADABLE:
            if high - low > finest:
                middle = (low + high) // 2
                spans += [(middle, high), (low, middle)]
