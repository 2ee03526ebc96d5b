"""Work to do, and who does it."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Column,
    Double,
    Index,
    Integer,
    Table,
    Text,
)

from shotrank.store.tables.base import Serial, metadata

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
    Index("ix_jobs_turn", "state", "queue", "priority", "id"),
    Index("ix_jobs_children", "parent_id", "state"),
    sqlite_autoincrement=True,
)

schedules = Table(
    "schedules",
    metadata,
    Column("name", Text, primary_key=True),
    Column("ran_at", Double, nullable=False),
)
