"""The journal's tables, and how a file from an earlier release is brought up to date."""

import sqlite3
from pathlib import Path

from spectroscopy.errors import InputError

FILE_NAME = "journal.sqlite"
ARRAY = "<f8"

# Script n takes a journal from format n - 1 to n. A released script is never edited.
MIGRATIONS = [
    """
    CREATE TABLE progress (
        journal TEXT NOT NULL,
        last_seq INTEGER NOT NULL,
        sent_seq INTEGER NOT NULL,
        lost INTEGER NOT NULL
    );
    INSERT INTO progress VALUES (lower(hex(randomblob(8))), 0, 0, 0);
    CREATE TABLE results (
        seq INTEGER PRIMARY KEY,
        time INTEGER NOT NULL,
        kind TEXT NOT NULL,
        lot TEXT,
        setup INTEGER,
        message TEXT NOT NULL
    );
    CREATE INDEX results_kept ON results (kind, seq) WHERE kind != 'item';
    CREATE TABLE spectra (seq INTEGER PRIMARY KEY, kept INTEGER NOT NULL, spectrum BLOB NOT NULL);
    CREATE TABLE setups (
        first_seq INTEGER PRIMARY KEY,
        axis_unit TEXT,
        signal TEXT,
        serial TEXT,
        reduction TEXT NOT NULL,
        axis BLOB NOT NULL,
        dark BLOB,
        white BLOB
    );
    CREATE TABLE events (
        number INTEGER PRIMARY KEY,
        time INTEGER NOT NULL,
        seq INTEGER NOT NULL,
        kind TEXT NOT NULL,
        detail TEXT NOT NULL
    );
    """,
]


def open_for_writing(path: Path) -> sqlite3.Connection:
    """Creates or migrates the file. There must be one such connection at a time."""
    database = sqlite3.connect(path, isolation_level=None, check_same_thread=False)
    try:
        version = format_version(database, path)
        database.execute("PRAGMA journal_mode = WAL")
        # Anything less could, after a power cut, reissue a `seq` that was already published.
        database.execute("PRAGMA synchronous = FULL")
        database.execute("PRAGMA journal_size_limit = 4194304")
        for number, script in enumerate(MIGRATIONS[version:], version + 1):
            database.executescript(f"BEGIN; {script}; PRAGMA user_version = {number}; COMMIT")
    except BaseException:
        database.close()
        raise
    return database


def open_for_reading(path: Path) -> sqlite3.Connection:
    address = f"{path.resolve().as_uri()}?mode=ro"
    return sqlite3.connect(address, uri=True, isolation_level=None, check_same_thread=False)


def format_version(database: sqlite3.Connection, path: Path) -> int:
    version: int = database.execute("PRAGMA user_version").fetchone()[0]
    if version > len(MIGRATIONS):
        raise InputError(
            f"{path} has journal format {version}, and this assayline reads up to "
            f"{len(MIGRATIONS)}. Upgrade assayline."
        )
    return version


def is_corruption(error: sqlite3.Error) -> bool:
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
