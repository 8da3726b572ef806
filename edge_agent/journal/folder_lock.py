"""Keeps a second station out of a state folder."""

import sqlite3
from pathlib import Path

from spectroscopy.errors import InputError


def lock_folder(folder: Path) -> sqlite3.Connection:
    """Held until it is closed or the process dies. SQLite's lock works alike on every system."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = sqlite3.connect(folder / "lock", timeout=0.5, check_same_thread=False)
    except (OSError, sqlite3.Error) as error:
        raise _unusable(folder, error) from error
    try:
        lock.execute("PRAGMA journal_mode = OFF")
        lock.execute("BEGIN EXCLUSIVE")
    except sqlite3.Error as error:
        lock.close()
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise _unusable(folder, error) from error
        raise InputError(
            f"The state folder {folder} is in use by another station. "
            "Stop that one, or give each station its own state_dir."
        ) from None
    return lock


def _unusable(folder: Path, error: Exception) -> InputError:
    return InputError(
        f"The state folder {folder} cannot be written ({error}). "
        "Set state_dir to a folder that this user may write."
    )
