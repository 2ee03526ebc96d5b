"""Connections and transactions that behave alike on SQLite and PostgreSQL."""

import fcntl
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypeVar

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement

from shotrank.errors import ShotrankError

if TYPE_CHECKING:
    from sqlalchemy.dialects.postgresql import Insert

REVISION = "0006"
"""The newest migration. Knowing it spares most commands the import of Alembic."""

OUTAGES = (sa.exc.OperationalError, sa.exc.InterfaceError)
"""What is raised while the database is down, full, or has broken a deadlock."""

Lock = Literal["shared", "exclusive"]
Row: TypeAlias = sa.Row[*tuple[Any, ...]]
Item = TypeVar("Item")

_ADVISORY_KEY = int.from_bytes(b"shotrank")


class Database:
    """The collection's database, migrated on first use.

    Args:
        redoable: All that is written is work that its job would do again. SQLite then does not
            wait for the disk, and a power cut may undo the last transactions, but only whole.
    """

    def __init__(self, url: str | sa.URL, *, redoable: bool = False) -> None:
        try:
            parsed = sa.make_url(url)
        except (sa.exc.ArgumentError, ValueError):
            raise ShotrankError("SHOTRANK_DATABASE_URL is not a valid URL.") from None
        self._writers: Path | None = None
        if parsed.get_backend_name() == "sqlite" and parsed.database:
            Path(parsed.database).parent.mkdir(parents=True, exist_ok=True)
            # Before 3.51.3, SQLite can corrupt its WAL when one process checkpoints while
            # another commits. Writers therefore take turns, checkpoint included.
            self._writers = Path(f"{parsed.database}.lock")
            self.engine = sa.create_engine(
                parsed, isolation_level="AUTOCOMMIT", connect_args={"timeout": 60}
            )
            pragma = f"PRAGMA synchronous = {'NORMAL' if redoable else 'FULL'}"
            sa.event.listen(self.engine, "connect", lambda raw, _: raw.execute(pragma))
        elif parsed.get_backend_name() in ("postgresql", "postgres"):
            self.engine = sa.create_engine(
                parsed.set(drivername="postgresql+psycopg"),
                pool_pre_ping=True,
                connect_args={"connect_timeout": 10},
            )
        else:
            raise ShotrankError("SHOTRANK_DATABASE_URL must be sqlite:///FILE or postgresql://...")
        self._migrate()

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """A connection for queries. Each statement sees one committed state."""
        with self.engine.connect() as db:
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
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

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


def upsert(db: sa.Connection, table: sa.Table) -> "Insert":
    """An INSERT that can be given an ON CONFLICT clause, which both dialects spell alike."""
    insert: Insert = import_module(f"sqlalchemy.dialects.{db.dialect.name}").insert(table)
    return insert


def chunks(items: Sequence[Item], size: int = 1000) -> Iterator[Sequence[Item]]:
    """Slices short enough for one statement's parameters, or for one job."""
    return (items[start : start + size] for start in range(0, len(items), size))
