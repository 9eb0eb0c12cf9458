"""SQLite or PostgreSQL, behind the few things in which they differ."""

import logging
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Double,
    Executable,
    Table,
    create_engine,
    event,
    exc,
    inspect,
    literal_column,
    make_url,
    text,
)
from sqlalchemy.dialects import postgresql, sqlite

from mapledger.errors import Conflict, Invalid, Unavailable
from mapledger.storage.tables import REVISION

log = logging.getLogger(__name__)

_PATIENCE = 30
"""Seconds to wait for another writer, and for a frozen one to lose its lock."""


class Database:
    def __init__(self, url: str) -> None:
        self.sqlite = url.startswith("sqlite")
        if self.sqlite:
            address, arguments = make_url(url), dict[str, Any](timeout=_PATIENCE)
        elif url.startswith("postgres"):
            address = make_url(url).set(drivername="postgresql+psycopg")
            arguments = {"connect_timeout": 3, "tcp_user_timeout": _PATIENCE * 1000}
        else:
            raise Invalid("the database URL must start with postgresql:// or sqlite:///")
        # Reads need no transaction, and `write` begins its own.
        self.engine = create_engine(
            address,
            isolation_level="AUTOCOMMIT",
            connect_args=arguments,
            pool_size=10,
            pool_pre_ping=not self.sqlite,
            hide_parameters=True,
        )
        event.listen(self.engine, "connect", _tune_sqlite if self.sqlite else _tune_postgresql)
        # Leases run on this one clock, so workers' clocks need not agree.
        self.clock: ColumnElement[float] = literal_column(
            "((julianday('now') - 2440587.5) * 86400)"
            if self.sqlite
            else "date_part('epoch', clock_timestamp())",
            Double[float](),
        )

    @contextmanager
    def read(self) -> Iterator[Connection]:
        try:
            with self.engine.connect() as connection:
                yield connection
        except (exc.DBAPIError, exc.TimeoutError) as error:
            away = isinstance(error, exc.OperationalError | exc.TimeoutError)
            if not (away or getattr(error, "connection_invalidated", False)):
                raise
            # The cause names hosts and users, which are for the operator and not for every caller.
            log.warning("the database failed: %s", str(getattr(error, "orig", error)).partition("\n")[0])
            raise Unavailable("the database is not answering; try again", "database_unavailable") from error

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction, committed when the block ends without an error."""
        with self.read() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE" if self.sqlite else "BEGIN")
            yield connection
            connection.commit()

    def change(self, statement: Executable) -> Sequence[Any]:
        """One statement as its own transaction, so that a process that is paused holds no lock. Gives its rows."""
        with self.read() as connection:
            result = connection.execute(statement)
            return result.all() if result.returns_rows else []

    @contextmanager
    def snapshot(self) -> Iterator[Connection]:
        """Reads that all see one moment. Keep it brief: SQLite's writers may have to wait for it."""
        with self.read() as connection:
            connection.exec_driver_sql("BEGIN" if self.sqlite else "BEGIN ISOLATION LEVEL REPEATABLE READ")
            yield connection

    def upsert(self, table: Table, values: dict[str, Any], changes: dict[str, Any]) -> Any:
        """A statement that inserts `values` or, where their key is taken, applies `changes`."""
        statement = sqlite.insert(table) if self.sqlite else postgresql.insert(table)
        return statement.values(values).on_conflict_do_update(index_elements=table.primary_key, set_=changes)

    def revision(self) -> str | None:
        with self.read() as connection:
            if not inspect(connection).has_table("alembic_version"):
                return None
            return str(connection.scalar(text("SELECT version_num FROM alembic_version")))

    def require_current(self) -> None:
        where = self.engine.url.set(query={}).render_as_string(hide_password=True)
        if (found := self.revision()) is None:
            raise Invalid(f"{where} holds no ledger; check --data-dir and MAPLEDGER_DATABASE_URL")
        if found != REVISION:
            raise Conflict(f"{where} is at revision {found}, not {REVISION}; run `mapledger migrate` on it")

    def migrate(self) -> None:
        if self.revision() == REVISION:
            return
        from mapledger_migrations import upgrade  # Alembic is slow to import, and seldom needed.

        with self.write() as connection:
            if not self.sqlite:
                connection.execute(text("SELECT pg_advisory_xact_lock(hashtext('mapledger'))"))
            upgrade(connection)


def _tune_sqlite(connection: sqlite3.Connection, _: object) -> None:
    # Before these releases, several writers could corrupt a database in WAL mode.
    version = sqlite3.sqlite_version_info
    mended = version >= (3, 51, 3) or (3, 50, 7) <= version < (3, 51) or (3, 44, 6) <= version < (3, 45)
    connection.execute(f"PRAGMA journal_mode = {'WAL' if mended else 'TRUNCATE'}")
    connection.execute("PRAGMA synchronous = FULL")
    connection.execute("PRAGMA foreign_keys = ON")


def _tune_postgresql(connection: Any, _: object) -> None:
    connection.execute(f"SET idle_in_transaction_session_timeout = '{_PATIENCE}s'")
    connection.execute("SET jit = off")  # Compiling a search takes ten times as long as running it.
