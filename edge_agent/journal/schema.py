"""The journal's tables, and how a file from an earlier release is brought up to date."""

import os
import sqlite3
import zlib
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

import msgspec

from spectroscopy.errors import InputError

FILE_NAME = "journal.sqlite"
ARRAY = "<f8"
# Rows are appended, and read once: there is little to gain from keeping them in memory.
SMALL_CACHE = "PRAGMA cache_size = 64"

# Script n takes a journal from format n - 1 to n. A released script is never edited.
MIGRATIONS = [
    """
    CREATE TABLE progress (
        journal TEXT NOT NULL,
        last_seq INTEGER NOT NULL,
        sent_seq INTEGER NOT NULL,
        lost INTEGER NOT NULL,
        crc INTEGER
    );
    INSERT INTO progress VALUES (lower(hex(randomblob(8))), 0, 0, 0, NULL);
    CREATE TABLE results (
        seq INTEGER PRIMARY KEY,
        time INTEGER NOT NULL,
        kind TEXT NOT NULL,
        lot TEXT,
        setup INTEGER,
        message TEXT NOT NULL,
        crc INTEGER NOT NULL
    );
    CREATE INDEX results_kept ON results (kind, seq) WHERE kind != 'item';
    CREATE TABLE spectra (
        seq INTEGER PRIMARY KEY,
        kept INTEGER NOT NULL,
        spectrum BLOB NOT NULL,
        crc INTEGER NOT NULL
    );
    CREATE TABLE setups (
        first_seq INTEGER PRIMARY KEY,
        axis_unit TEXT,
        signal TEXT,
        serial TEXT,
        reduction TEXT NOT NULL,
        axis BLOB NOT NULL,
        dark BLOB,
        white BLOB,
        crc INTEGER NOT NULL
    );
    CREATE TABLE events (
        number INTEGER PRIMARY KEY,
        time INTEGER NOT NULL,
        seq INTEGER NOT NULL,
        kind TEXT NOT NULL,
        detail TEXT NOT NULL,
        crc INTEGER NOT NULL
    );
    """,
]


def open_for_writing(path: Path) -> sqlite3.Connection:
    """Creates or migrates the file. There must be one such connection at a time."""
    database = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
    database.text_factory = _text
    try:
        (version,) = database.execute("PRAGMA user_version").fetchone()
        require_known_format(version, path)
        database.execute("PRAGMA journal_mode = WAL")
        database.execute(SMALL_CACHE)
        # Anything less could, after a power cut, reissue a `seq` that was already published.
        database.execute("PRAGMA synchronous = FULL")
        database.execute("PRAGMA journal_size_limit = 4194304")
        for number, script in enumerate(MIGRATIONS[version:], version + 1):
            database.executescript(f"BEGIN; {script}; PRAGMA user_version = {number}; COMMIT")
        _require_tables(database)
    except BaseException as error:
        database.close()
        if isinstance(error, UnicodeDecodeError):  # SQLite's complaint quotes the damaged text
            raise corruption("the tables' definitions are damaged") from error
        raise
    return database


def _require_tables(database: sqlite3.Connection) -> None:
    with closing(sqlite3.connect(":memory:")) as fresh:
        fresh.executescript(";".join(MIGRATIONS))
        for (table,) in fresh.execute("SELECT name FROM sqlite_master WHERE type = 'table'"):
            columns = f"PRAGMA table_info({table})"
            if database.execute(columns).fetchall() != fresh.execute(columns).fetchall():
                raise corruption(f"the table {table} is not as it was made")


def open_for_reading(path: Path) -> sqlite3.Connection:
    path = path.resolve()
    # A reader makes a file to share with the writer. A closed journal can do without that.
    frozen = not os.access(path.parent, os.W_OK) and not Path(f"{path}-wal").exists()
    address = f"{path.as_uri()}?mode=ro&immutable={frozen:d}"
    database = sqlite3.connect(address, uri=True, isolation_level=None, check_same_thread=False)
    database.text_factory = _text
    return database


def _text(stored: bytes) -> str:
    return stored.decode(errors="replace")  # damage is for the checksum to report


def checksum(cells: Sequence[object]) -> int:
    """Each row's last column. SQLite checks its own structure, but not what a row holds."""
    return zlib.crc32(msgspec.msgpack.encode(cells))


def is_intact(row: Sequence[object]) -> bool:
    return checksum(row[:-1]) == row[-1]


def corruption(text: str) -> sqlite3.DatabaseError:
    error = sqlite3.DatabaseError(text)
    error.sqlite_errorcode = sqlite3.SQLITE_CORRUPT
    return error


def require_known_format(version: int, path: Path) -> None:
    if version > len(MIGRATIONS):
        raise InputError(
            f"{path} has journal format {version}, and this assayline reads up to "
            f"{len(MIGRATIONS)}. Upgrade assayline."
        )


def is_disk_fault(error: sqlite3.Error) -> bool:
    return _primary_code(error) in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)


def is_corruption(error: sqlite3.Error) -> bool:
    return _primary_code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def _primary_code(error: sqlite3.Error) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF
