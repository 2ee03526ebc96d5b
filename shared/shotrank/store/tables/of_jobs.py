"""Work to do, and who does it."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    Table,
    Text,
    text,
)

from shotrank.store.tables.base import Serial, metadata

_REFUSED = text("refused_by IS NOT NULL")

jobs = Table(
    "jobs",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("kind", Text, nullable=False),
    Column("stage", Text, nullable=False),
    Column("state", Text, nullable=False),
    Column("queue", Text, nullable=False),
    Column("priority", Integer, nullable=False),
    Column("source_id", BigInteger, unique=True),
    Column("parent_id", BigInteger),
    Column("payload", JSON, nullable=False),
    Column("attempts", Integer, nullable=False),  # At the current stage.
    Column("strikes", Double, nullable=False),  # The job fails when they add up to one.
    Column("owner", Text),
    Column("error", Text),
    # Times are seconds since 1970 on the database's clock, which all workers share.
    Column("created_at", Double, nullable=False),
    Column("due_at", Double, nullable=False),  # When it may start, its lease ends, or it ended.
    Column("sent_at", Double),
    Column("wait_s", Double, nullable=False, server_default="0"),  # How far ahead `due_at` was set.
    Column("refused_by", Text),  # The workers that left this stage to others, between spaces.
    Column("stuck", Boolean, nullable=False, server_default="0"),  # Not worth waiting for.
    Index("ix_jobs_turn", "state", "queue", "priority", "id"),
    Index(
        "ix_jobs_refused",
        "state",
        "queue",
        "priority",
        "id",
        sqlite_where=_REFUSED,
        postgresql_where=_REFUSED,
    ),
    Index("ix_jobs_children", "parent_id", "state"),
    sqlite_autoincrement=True,
)

workers = Table(
    "workers",
    metadata,
    Column("name", Text, primary_key=True),
    Column("queues", Text, nullable=False),  # Between spaces.
    Column("is_service", Boolean, nullable=False),  # Or else it serves one waiting call.
    Column("due_at", Double, nullable=False),  # When its lease ends.
    Column("wait_s", Double, nullable=False),
    Column("unfit", Text),
    Column("unfit_at", Double),
)

schedules = Table(
    "schedules",
    metadata,
    Column("name", Text, primary_key=True),
    Column("ran_at", Double, nullable=False),
)
