"""The store's file: opening it, its versions, its transactions and its errors."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from flowjury.core.errors import InputError

APPLICATION_ID = int.from_bytes(b"fjry")
VERSION = 1  # of the `schemas` table; each group of tables has its own version in there
BUSY_SECONDS = 10.0  # how long a writer waits for another
WAL_BYTES = 64 << 20  # the write-ahead log shrinks back to this after a large transaction

_FOREIGN = "this is not a flowjury store"
_LATER = "a later version of flowjury wrote this store; upgrade flowjury to open it"
_CAUSES = {
    sqlite3.SQLITE_FULL: "the disk is full; the store keeps everything up to its last save",
    sqlite3.SQLITE_IOERR: "cannot read or write the store (is the disk full?); "
    "it keeps everything up to its last save",
    sqlite3.SQLITE_BUSY: "another program keeps the store locked",
    sqlite3.SQLITE_READONLY: "the store or its folder is read-only",
    sqlite3.SQLITE_CANTOPEN: "cannot open a store here; it must be a file in a writable folder",
    sqlite3.SQLITE_NOTADB: _FOREIGN,
    sqlite3.SQLITE_CORRUPT: "the store is damaged; restore a copy, or start a new one",
}


@dataclass(frozen=True)
class Schema:
    """One module's tables. `steps[n]` holds the statements that take version n to n + 1.

    A released step is never edited: to migrate, append another.
    """

    name: str
    steps: tuple[tuple[str, ...], ...]


class Store:
    """One connection to a store, for one thread at a time."""

    def __init__(self, path: str | os.PathLike[str], *, create: bool = True) -> None:
        self.path = Path(path)
        self._current: set[str] = set()  # schemas known to be up to date
        if not create and not self.path.exists():
            raise InputError(path, "no such store; `detect --store` and `watch --store` make one")
        if self.path.is_file() and self.path.stat().st_size == 1:  # SQLite would call it empty
            raise InputError(path, _FOREIGN)
        with self._explained():
            # An absolute path, so that a file named ":memory:" or "file:x" is just a file.
            self._db = sqlite3.connect(
                self.path.absolute(), BUSY_SECONDS, isolation_level=None, check_same_thread=False
            )
        try:
            self._adopt(create)
        except InputError:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._db.close()

    @contextmanager
    def transaction(self, *schemas: Schema) -> Iterator[sqlite3.Connection]:
        """Write all or nothing, with these tables in place.

        Inside another transaction it joins that one, so a caller commits the work of several
        modules together by wrapping their calls in one.
        """
        with self._begun("BEGIN IMMEDIATE"):
            for schema in schemas:
                self._migrate(schema)
            yield self._db

    @contextmanager
    def snapshot(self, *schemas: Schema) -> Iterator[sqlite3.Connection]:
        """Read one consistent state, without holding up a writer."""
        with self._explained():
            behind = [schema for schema in schemas if self._steps_due(schema)]
        with self.transaction(*behind) if behind else self._begun("BEGIN"):
            yield self._db

    @contextmanager
    def _begun(self, begin: str) -> Iterator[None]:
        with self._explained():
            if self._db.in_transaction:
                yield
                return
            self._db.execute(begin)
            try:
                yield
                self._db.commit()
            except BaseException:
                self._current.clear()  # new tables are rolled back too
                self._db.rollback()
                raise

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            cause = _CAUSES.get(getattr(error, "sqlite_errorcode", 0) & 0xFF)
            if cause is None:
                raise
            raise InputError(self.path, cause) from error

    def _pragma(self, name: str) -> int:
        return self._db.execute(f"PRAGMA {name}").fetchone()[0]

    def _is_new(self, create: bool) -> bool:
        if self._pragma("application_id") == APPLICATION_ID:
            if self._pragma("user_version") > VERSION:
                raise InputError(self.path, _LATER)
            return False
        if not create or self._pragma("application_id") or self._pragma("schema_version"):
            raise InputError(self.path, _FOREIGN)
        return True

    def _adopt(self, create: bool) -> None:
        """Check whose file this is before changing anything in it."""
        with self._begun("BEGIN"):
            new = self._is_new(create)
        if new:
            with self.transaction() as db:
                if self._is_new(create):  # unless another process was quicker
                    db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
                    db.execute(f"PRAGMA user_version = {VERSION}")
                    db.execute("CREATE TABLE schemas (name TEXT PRIMARY KEY, version INTEGER)")
        with self._explained():
            self._use_wal()
            self._db.execute(f"PRAGMA journal_size_limit = {WAL_BYTES}")
            self._db.execute("PRAGMA foreign_keys = ON")

    def _use_wal(self) -> None:
        """SQLite does not wait for this lock, as it does for others, when two open a new store."""
        deadline = time.monotonic() + BUSY_SECONDS
        while True:
            try:
                self._db.execute("PRAGMA journal_mode = WAL")
                return
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)

    def _steps_due(self, schema: Schema) -> tuple[tuple[str, ...], ...]:
        if schema.name in self._current:
            return ()
        row = self._db.execute("SELECT version FROM schemas WHERE name = ?", [schema.name])
        (version,) = row.fetchone() or (0,)
        if version > len(schema.steps):
            raise InputError(self.path, _LATER)
        if version == len(schema.steps):
            self._current.add(schema.name)
        return schema.steps[version:]

    def _migrate(self, schema: Schema) -> None:
        if steps := self._steps_due(schema):
            for step in steps:
                for statement in step:
                    self._db.execute(statement)
            self._db.execute("REPLACE INTO schemas VALUES (?, ?)", [schema.name, len(schema.steps)])
