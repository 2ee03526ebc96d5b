"""Connections and transactions that behave alike on SQLite and PostgreSQL."""

import fcntl
import shutil
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement

from shotrank.errors import ShotrankError
from shotrank.sources.names import natural_key

if TYPE_CHECKING:
    from sqlalchemy.dialects.postgresql import Insert

REVISION = "0024"
"""The newest migration. Knowing it spares most commands the import of Alembic."""

OUTAGES = (sa.exc.OperationalError, sa.exc.InterfaceError)
"""What is raised while the database is down, full or read-only, or has broken a deadlock."""

OLDEST_SQLITE = (3, 35)
"""The first with RETURNING."""

Lock = Literal["shared", "exclusive"]
type Connection = sa.Connection
type Row = sa.Row[*tuple[Any, ...]]

_ADVISORY_KEY = int.from_bytes(b"shotrank")
_CLOCK_SLACK_S = 5
_NEARLY_NO_BYTES = 1 << 20

_SQLITE_REFUSALS = ("SQLITE_ERROR", "SQLITE_TOOBIG", "SQLITE_CORRUPT", "SQLITE_NOTADB")
_POSTGRESQL_REFUSALS = ("22", "42", "54")  # A bad value, no right to it, or beyond a limit.
_POSTGRESQL_READ_ONLY, _POSTGRESQL_FULL = "25006", "53100"


class DatabaseFullError(sa.exc.OperationalError):
    """An outage that lasts until someone makes room. Services wait for that; commands end."""


class Database:
    """The collection's database, migrated on first use.

    Args:
        redoable: All that is written is work that its job would do again. SQLite then does not
            wait for the disk, and a power cut may undo the last transactions, but only whole.
    """

    def __init__(self, url: str | sa.URL, *, redoable: bool = False) -> None:
        try:
            parsed = sa.make_url(url)
        except sa.exc.ArgumentError, ValueError:
            raise ShotrankError("SHOTRANK_DATABASE_URL is not a valid URL.") from None
        self._writers: Path | None = None
        if parsed.get_backend_name() == "sqlite" and parsed.database not in (None, "", ":memory:"):
            _check_sqlite_version()
            Path(str(parsed.database)).parent.mkdir(parents=True, exist_ok=True)
            # Before 3.51.3, SQLite can corrupt its WAL when one process checkpoints while
            # another commits. Writers therefore take turns, checkpoint included.
            self._writers = Path(f"{parsed.database}.lock")
            self.engine = sa.create_engine(
                parsed, isolation_level="AUTOCOMMIT", connect_args={"timeout": 60}
            )
            pragma = f"PRAGMA synchronous = {'NORMAL' if redoable else 'FULL'}"
            sa.event.listen(self.engine, "connect", lambda raw, _: raw.execute(pragma))
            function = "natural_key", 1, natural_key
            sa.event.listen(self.engine, "connect", lambda raw, _: raw.create_function(*function))
        elif parsed.get_backend_name() in ("postgresql", "postgres"):
            self.engine = sa.create_engine(
                parsed.set(drivername="postgresql+psycopg"),
                pool_pre_ping=True,
                connect_args={"connect_timeout": 10},
            )
        else:
            raise ShotrankError("SHOTRANK_DATABASE_URL must be sqlite:///FILE or postgresql://...")
        sa.event.listen(self.engine, "handle_error", self._sort_fault, retval=True)
        self._migrate()

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """A connection for queries. Each statement sees one committed state."""
        with self.engine.connect() as db:
            yield db

    @contextmanager
    def snapshot(self) -> Iterator[sa.Connection]:
        """A connection for queries that must all see the same state."""
        with self.engine.begin() as db:
            steady = "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
            db.exec_driver_sql("BEGIN" if self.engine.dialect.name == "sqlite" else steady)
            yield db

    @contextmanager
    def write(self, lock: Lock | None = None) -> Iterator[sa.Connection]:
        """A transaction.

        Args:
            lock: "shared" to add shots or scores under the models now in force; "exclusive"
                to change those models or to take shots away. SQLite's writers are always alone.
        """
        with self._turn(), self.engine.begin() as db:
            if self._writers:
                db.exec_driver_sql("BEGIN IMMEDIATE")
            elif lock:
                suffix = "_shared" if lock == "shared" else ""
                db.exec_driver_sql(f"SELECT pg_advisory_xact_lock{suffix}({_ADVISORY_KEY})")
            yield db

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def _turn(self) -> Iterator[None]:
        if self._writers is None:
            yield
            return
        with self._writers.open("ab", buffering=0) as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # filelock would poll, and sleep through its turn.
            yield

    def _sort_fault(self, context: sa.engine.ExceptionContext) -> Exception | None:
        """Drivers class some lasting faults as outages, and some outages as lasting faults."""
        error = context.original_exception
        code = getattr(error, "sqlite_errorname", None) or getattr(error, "sqlstate", None) or ""
        if code.startswith((*_SQLITE_REFUSALS, *_POSTGRESQL_REFUSALS)):
            return ShotrankError(f"The database refused: {str(error).splitlines()[0]}")
        if code == _POSTGRESQL_READ_ONLY:
            context.is_disconnect = True  # Only a new session finds the server that can write.
            return sa.exc.OperationalError(None, None, error)
        if code == _POSTGRESQL_FULL:
            return DatabaseFullError(None, None, OSError("Its disk is full."))
        if self._writers and code.startswith(("SQLITE_FULL", "SQLITE_IOERR", "SQLITE_CANTOPEN")):
            folder = self._writers.parent
            is_full = folder.is_dir() and shutil.disk_usage(folder).free < _NEARLY_NO_BYTES
            if is_full or code == "SQLITE_FULL":
                return DatabaseFullError(None, None, OSError(f"The disk of {folder} is full."))
            if code in ("SQLITE_IOERR_WRITE", "SQLITE_IOERR_SHMSIZE"):
                cause = f"Its files in {folder} cannot grow: the disk or a quota is full."
                return DatabaseFullError(None, None, OSError(cause))
        return None

    def _migrate(self) -> None:
        with self.read() as db:
            if sa.inspect(db).has_table("alembic_version") and (
                db.scalar(sa.text("SELECT version_num FROM alembic_version")) == REVISION
            ):
                return
            if self._writers:
                with self._turn():
                    db.exec_driver_sql("PRAGMA journal_mode = WAL")

        from alembic import command, config, util

        with self.write("exclusive") as db:
            alembic = config.Config(attributes={"connection": db})
            alembic.set_main_option("script_location", "shotrank_migrations:")
            try:
                command.upgrade(alembic, "head")
            except util.CommandError as error:
                raise ShotrankError(
                    f"The database belongs to a newer shotrank or to another program: {error}"
                ) from error


def explain(outage: Exception) -> str:
    """One of `OUTAGES` as users read it, without the statement and its values."""
    state = "has no room" if isinstance(outage, DatabaseFullError) else "is unavailable"
    return f"The database {state}: {getattr(outage, 'orig', outage)}"


def _check_sqlite_version() -> None:
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        found, needed = (
            ".".join(map(str, it)) for it in (sqlite3.sqlite_version_info, OLDEST_SQLITE)
        )
        raise ShotrankError(
            f"This Python has SQLite {found}, and shotrank needs {needed} or newer. "
            "Use a newer Python, or set SHOTRANK_DATABASE_URL to postgresql://..."
        )


class Now(FunctionElement[float]):
    """Seconds since 1970 on the database's clock."""

    type = sa.Double()
    inherit_cache = True


@compiles(Now, "sqlite")
def _sqlite_now(*_: Any, **__: Any) -> str:
    return "((julianday('now') - 2440587.5) * 86400)"


@compiles(Now, "postgresql")
def _postgresql_now(*_: Any, **__: Any) -> str:
    return "date_part('epoch', statement_timestamp())"


def has_come(
    due_at: sa.ColumnElement[float], wait_s: sa.ColumnElement[float] | float
) -> sa.ColumnElement[bool]:
    """Whether a time that was set `wait_s` ahead has come.

    One that is further ahead than that was set by a clock that has since been put back.
    """
    return (due_at <= Now()) | (due_at > Now() + wait_s + _CLOCK_SLACK_S)


def without_jit(db: sa.Connection) -> None:
    """PostgreSQL would take longer to compile a query with many subqueries than to run it."""
    if db.dialect.name == "postgresql":
        db.exec_driver_sql("SET LOCAL jit = off")


def by_indexes(db: sa.Connection) -> None:
    """Plan this transaction's statements as thousands of look-ups that take milliseconds in all.

    By default PostgreSQL prices each as a disk's seek, and would sooner start processes to scan.
    """
    if db.dialect.name == "postgresql":
        db.exec_driver_sql(
            "SELECT set_config('jit', 'off', true), set_config('random_page_cost', '1.1', true), "
            "set_config('max_parallel_workers_per_gather', '0', true), "
            "set_config('plan_cache_mode', 'force_custom_plan', true)"
        )


def upsert(db: sa.Connection, table: sa.Table) -> Insert:
    """An INSERT that can be given an ON CONFLICT clause, which both dialects spell alike."""
    insert: Insert = import_module(f"sqlalchemy.dialects.{db.dialect.name}").insert(table)
    return insert


def chunks[Item](items: Sequence[Item], size: int = 1000) -> Iterator[Sequence[Item]]:
    """Slices short enough for one statement's parameters, or for one job."""
    return (items[start : start + size] for start in range(0, len(items), size))
