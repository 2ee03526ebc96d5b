"""Concepts, and what has been said of them."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Integer,
    Table,
    Text,
)

from shotrank.store.tables.base import Key, Serial, metadata

concepts = Table(
    "concepts",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("key", Key, nullable=False, unique=True),  # The name without case or odd spacing.
    Column("name", Text, nullable=False, unique=True),
    Column("text", Text),
    Column("started", Boolean),  # From a text or examples, so that it may have few labels.
    Column("removed", Boolean, nullable=False),  # The row stays, for the sake of its labels.
    Column("active_model_id", BigInteger),
    Column("pending_model_id", BigInteger),  # Being rescored, to replace the active one.
    Column("pending_job_id", BigInteger),  # The job that will make the switch.
    # The last entry that `rankings` kept; null while it holds every scored shot.
    Column("cutoff_points", Integer),
    Column("cutoff_shot_id", Key),
    sqlite_autoincrement=True,
)

labels = Table(
    "labels",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("video_id", Key, nullable=False, index=True),
    Column("source", Text, nullable=False),
    Column("start_s", Double),
    Column("end_s", Double),
    Column("concept_id", BigInteger, index=True),  # Null: negative for every concept.
    Column("positive", Boolean, nullable=False),
    Column("group_name", Text),
    Column("split", Text),
    Column("file_id", Key, index=True),  # A digest of the file that it was imported from.
    Column("exhaustive", Boolean, nullable=False),  # Negative for that file's other concepts.
    sqlite_autoincrement=True,
)
