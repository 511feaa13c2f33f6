"""Connections and transactions: all that differs between SQLite and PostgreSQL."""

import os
import sqlite3
import threading
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from enum import Enum
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeAlias

from sqlalchemy import URL, Connection, Engine, Insert, Row, Table, create_engine, event, make_url
from sqlalchemy.exc import ArgumentError, SQLAlchemyError

from sayso.core.deadline import seconds_left
from sayso.core.extras import needs_extra
from sayso.store.batches import Batches, Work
from sayso.store.errors import StoreError

AnyRow: TypeAlias = "Row[*tuple[Any, ...]]"

_SPACE = 0x5A150
# SQLite sleeps ever longer between its tries for a lock, so it is asked anew after this many milliseconds.
_LOCK_SLICE = 10
_CURES = {
    "is full": "Free some space, or run `sayso audit prune`.",
    "no space left": "Free some space, or run `sayso audit prune`.",
    "disk i/o error": "Check that the disk works and is not full.",
    "locked": "Another program has held it for too long; close that program.",
    "lock timeout": "Another program has held it for too long; close that program.",
    "not a database": "Name a file that Sayso made, or a new one.",
    "malformed": "The file is damaged; restore it, or name a new one.",
    "readonly": "Give this user the right to write to the file and its folder.",
    "unable to open": "Check the path, and this user's right to write to the file and its folder.",
    "connection": "Check that the database is running, and that the URL is right.",
}


class Lock(Enum):
    """What a transaction must not overlap with on PostgreSQL. SQLite has one writer at a time anyway."""

    SCHEMA = f"SELECT pg_advisory_xact_lock({_SPACE}, 1)"
    # Writers share the text, and pruning has it alone: it must not remove a turn that a writer just found.
    ADD_TEXT = f"SELECT pg_advisory_xact_lock_shared({_SPACE}, 2)"
    REMOVE_TEXT = f"SELECT pg_advisory_xact_lock({_SPACE}, 2)"
    APPROVALS = f"SELECT pg_advisory_xact_lock({_SPACE}, 3)"
    TOKENS = f"SELECT pg_advisory_xact_lock({_SPACE}, 4)"


class Database:
    """A pool of connections. Whatever fails inside `read` or `write` comes out as a StoreError.

    A lock is waited for until the caller's deadline, or for `timeout` seconds.
    """

    def __init__(self, location: str | os.PathLike[str], *, create: bool, timeout: float) -> None:
        url = _parse(location)
        self.is_sqlite = url.get_backend_name() == "sqlite"
        # A password can stand in the query too.
        self.name = str(url.database) if self.is_sqlite else url.set(query={}).render_as_string()
        self._timeout = timeout
        self._engine = _sqlite(url, create, timeout) if self.is_sqlite else _postgres(url, timeout)
        self._own_locks()

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A connection that commits nothing."""
        with self._connect("read") as connection:
            yield connection

    @contextmanager
    def write(
        self, lock: Lock | None = None, keys: Iterable[str] = (), end: float | None = None
    ) -> Iterator[Connection]:
        """One transaction, on the disk when the block ends. Two that share one of `keys` never overlap."""
        end = end or self._end()
        with self._turn_to_write(end), self._connect("written") as connection:
            if self.is_sqlite:
                self._begin(connection, end)
            else:
                # Always in one order, so that two transactions cannot wait for each other.
                numbers = sorted({zlib.crc32(key.encode()) >> 1 for key in keys})
                locks = [f"SELECT pg_advisory_xact_lock({_SPACE + 1}, {number})" for number in numbers]
                for statement in [lock.value, *locks] if lock else locks:
                    connection.exec_driver_sql(statement)
            yield connection
            if not seconds_left(1):
                # The caller has been told of a failure. No approval or limit may be spent on it.
                raise self._failure("written", "the database was locked or slow until the deadline")
            connection.commit()

    def append(self, work: Work) -> list[int]:
        """Commit work that adds to the log. On SQLite it may share its transaction with other threads'."""
        if self.is_sqlite:
            self._leave_parent()
            return self._batches.run(work, self._end())
        with self.write(Lock.ADD_TEXT) as connection:
            return work(connection)

    def insert_missing(self, table: Table) -> Insert:
        """An INSERT that passes over the rows that are there already."""
        return _insert_missing(table, self.is_sqlite)

    def forget_old_pages(self) -> None:
        """Empty SQLite's write-ahead log, which still holds text that was removed."""
        if self.is_sqlite:
            with self._turn_to_write(self._end()), self._connect("written") as connection:
                connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        """Close the idle connections."""
        self._engine.dispose()

    @contextmanager
    def _connect(self, verb: str) -> Iterator[Connection]:
        self._leave_parent()
        try:
            with self._engine.connect() as connection:
                # It costs a round trip, which a request that has just come is spared.
                if not self.is_sqlite and (left := seconds_left(self._timeout)) < self._timeout - 0.2:
                    connection.exec_driver_sql(f"SET LOCAL lock_timeout = {round(left * 1000) + 1}")
                yield connection
        except (SQLAlchemyError, sqlite3.Error) as error:
            cause = str(getattr(error, "orig", None) or error).strip().partition("\n")[0]
            raise self._failure(verb, cause) from error

    def _end(self) -> float:
        return time.monotonic() + seconds_left(self._timeout)

    def _begin(self, connection: Connection, end: float) -> None:
        """A transaction that starts as a reader fails at once, with no wait, if another one writes."""
        driver: Any = connection.connection.driver_connection
        driver.execute(f"PRAGMA busy_timeout = {_LOCK_SLICE}")
        try:
            _retried(partial(driver.execute, "BEGIN IMMEDIATE"), end)
        finally:
            driver.execute(f"PRAGMA busy_timeout = {round(self._timeout * 1000)}")
        connection.begin()

    @contextmanager
    def _turn_to_write(self, end: float) -> Iterator[None]:
        """Threads queue here. Left to SQLite they would poll, and sleep for up to 100 ms between tries."""
        if not self.is_sqlite:
            yield
            return
        self._leave_parent()
        if not self._writer.acquire(timeout=max(end - time.monotonic(), 0)):
            raise self._failure("written", "database is locked")
        try:
            yield
        finally:
            self._writer.release()

    def _leave_parent(self) -> None:
        """A forked worker must not share its parent's connections."""
        if self._process != os.getpid():
            self._engine.dispose(close=False)
            self._own_locks()

    def _own_locks(self) -> None:
        self._writer, self._process = threading.Lock(), os.getpid()
        self._batches = Batches(lambda end: self.write(end=end))

    def _failure(self, verb: str, cause: str) -> StoreError:
        cure = next((cure for sign, cure in _CURES.items() if sign in cause.lower()), "")
        return StoreError(f"the audit log {self.name} cannot be {verb}: {cause.rstrip('.')}. {cure}".strip())


def _parse(location: str | os.PathLike[str]) -> URL:
    if not isinstance(location, str) or "://" not in location:
        url = URL.create("sqlite", database=os.fspath(location))
    else:
        try:
            url = make_url("postgresql" + location[8:] if location.startswith("postgres://") else location)
        except (ArgumentError, ValueError):
            raise StoreError("the database URL cannot be read; write postgresql://USER@HOST/NAME") from None
    if url.get_backend_name() == "postgresql":
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() != "sqlite":
        raise StoreError(f"{url.get_backend_name()} is not supported; give a path, or a postgresql:// URL")
    if url.database in (None, "", ":memory:"):
        raise StoreError("an audit log in memory would not survive a restart; give a file's path")
    return URL.create("sqlite", database=str(Path(url.database or "").expanduser().absolute()))


def _sqlite(url: URL, create: bool, timeout: float) -> Engine:
    path = Path(url.database or "")
    try:
        if not path.exists():
            if not create:
                raise StoreError(f"there is no audit log at {path}; name the one in use with --db")
            path.parent.mkdir(parents=True, exist_ok=True)
            # It will hold conversations, so other users of the machine may not read it.
            path.touch(mode=0o600)
    except (OSError, ValueError) as error:
        raise StoreError(f"the audit log {path} cannot be opened: {error}. Name another path.") from None
    arguments = {"timeout": timeout, "isolation_level": None}
    engine = create_engine(url, connect_args=arguments, max_overflow=-1, hide_parameters=True)
    event.listen(engine, "connect", partial(_prepare_sqlite, timeout))
    return engine


def _prepare_sqlite(timeout: float, connection: sqlite3.Connection, _: Any) -> None:
    # This is the one statement that does not wait for a lock by itself.
    _retried(partial(connection.execute, "PRAGMA journal_mode=WAL"), time.monotonic() + seconds_left(timeout))
    connection.execute("PRAGMA synchronous=FULL")
    connection.execute("PRAGMA secure_delete=ON")


def _retried(statement: Callable[[], object], end: float) -> None:
    while True:
        try:
            statement()
            return
        except sqlite3.OperationalError as error:
            if "locked" not in str(error) or time.monotonic() > end or not seconds_left(1):
                raise
            time.sleep(0.001)


def _postgres(url: URL, timeout: float) -> Engine:
    milliseconds = round(timeout * 1000)
    defaults = {"connect_timeout": "5", "tcp_user_timeout": str(milliseconds), "client_encoding": "utf8"}
    with needs_extra("postgres", "PostgreSQL"):
        engine = create_engine(
            url.set(query={**defaults, **url.query}),
            # The locks rely on each statement seeing what was committed before it.
            isolation_level="READ COMMITTED",
            pool_pre_ping=True,
            pool_size=10,
            pool_timeout=timeout,
            hide_parameters=True,
        )
    event.listen(engine, "connect", partial(_prepare_postgres, milliseconds))
    return engine


def _prepare_postgres(milliseconds: int, connection: Any, _: Any) -> None:
    connection.execute(f"SET lock_timeout = {milliseconds}")
    connection.commit()


@cache
def _insert_missing(table: Table, is_sqlite: bool) -> Insert:
    if is_sqlite:
        from sqlalchemy.dialects import sqlite

        return sqlite.insert(table).on_conflict_do_nothing()
    from sqlalchemy.dialects import postgresql

    return postgresql.insert(table).on_conflict_do_nothing()
