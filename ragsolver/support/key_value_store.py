"""A cache of values by key in an SQLite file, for several threads and processes.

A kill loses no write. A damaged value, or any value of a damaged file, reads as missing.
"""

import logging
import secrets
import sqlite3
import threading
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path

from filelock import FileLock

from ragsolver.errors import SetupError

_logger = logging.getLogger(__name__)

# Checksums have their own table, since earlier versions write `entries` without them.
_SCHEMA = """
PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, value BLOB);
CREATE TABLE IF NOT EXISTS checksums (key TEXT PRIMARY KEY, crc INTEGER) WITHOUT ROWID;
"""
_SELECT = (
    "SELECT CAST(value AS BLOB), crc FROM entries LEFT JOIN checksums USING (key) WHERE key = ?"
)


class KeyValueStore:
    def __init__(self, path: Path) -> None:
        self._path, self._lock = path, threading.Lock()
        self._database: sqlite3.Connection | None = None
        self._inode = 0
        self._run_operation(lambda database: None)

    def _connect(self) -> sqlite3.Connection:
        if not self._database:
            self._path.parent.mkdir(parents=True, exist_ok=True)
            # SQLite does not wait for another connection while it switches to this journal mode.
            with FileLock(f"{self._path}.lock"):
                self._database = sqlite3.connect(self._path, timeout=60, check_same_thread=False)
                self._inode = self._path.stat().st_ino
                self._database.executescript(_SCHEMA)
        return self._database

    def _rename_damaged_file(self) -> None:
        """The file is kept, since it may hold samples that were paid for."""
        self.close()
        self._database = None
        with FileLock(f"{self._path}.lock"):
            if self._path.exists() and self._path.stat().st_ino == self._inode:
                backup_name = f"{self._path}.{secrets.token_hex(4)}.damaged"
                for suffix in ("-wal", "-shm", ""):
                    if (path := Path(f"{self._path}{suffix}")).exists():
                        path.replace(f"{backup_name}{suffix}")
                _logger.warning("The cache %s is damaged; moved it to %s", self._path, backup_name)

    def _run_operation[T](self, operation: Callable[[sqlite3.Connection], T]) -> T:
        try:
            with self._lock:
                try:
                    return operation(self._connect())
                except sqlite3.DatabaseError as error:
                    primary_code = getattr(error, "sqlite_errorcode", 0) & 0xFF
                    if primary_code not in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                        raise
                self._rename_damaged_file()
                return operation(self._connect())
        except (sqlite3.Error, OSError) as error:
            raise SetupError(
                f"cannot use the cache {self._path}: {error}. Free disk space, move the file, or "
                "set RAGSOLVER_HOME to a writable directory."
            ) from error

    def get(self, key: str) -> bytes | None:
        row = self._run_operation(lambda database: database.execute(_SELECT, (key,)).fetchone())
        return row[0] if row and row[1] in (None, zlib.crc32(row[0] or b"")) else None

    def put(self, entries: Iterable[tuple[str, bytes]]) -> None:
        entry_list = list(entries)

        def insert_entries(database: sqlite3.Connection) -> None:
            checksums = ((key, zlib.crc32(value)) for key, value in entry_list)
            with database:
                database.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?)", entry_list)
                database.executemany("INSERT OR REPLACE INTO checksums VALUES (?, ?)", checksums)

        self._run_operation(insert_entries)

    def close(self) -> None:
        if self._database:
            self._database.close()
