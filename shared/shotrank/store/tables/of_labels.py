"""Concepts, and what has been said of them."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
    false,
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

# What concepts were called before a rename, so that a label meant for one still reaches it.
former_names = Table(
    "former_names",
    metadata,
    Column("key", Key, primary_key=True),
    Column("concept_id", BigInteger, nullable=False),
)

label_files = Table(
    "label_files",
    metadata,
    Column("id", Key, primary_key=True),
    Column("name", Text),  # Null if it came without one.
    Column("path", LargeBinary),  # Null for an upload.
    Column("is_export", Boolean, nullable=False),
    Column("concept_ids", JSON, nullable=False),  # What its names meant, whatever is renamed.
    Column("imported_at", Double, nullable=False),
)

labels = Table(
    "labels",
    metadata,
    Column("id", Serial, primary_key=True),  # Rises with precedence.
    Column("video_id", Key, nullable=False, index=True),
    Column("source", Text, nullable=False),
    Column("start_s", Double),
    Column("end_s", Double),
    Column("concept_id", BigInteger, index=True),  # Null: negative for every concept.
    Column("positive", Boolean, nullable=False),
    Column("group_name", Text),
    Column("split", Text),
    Column("file_id", Key, index=True),
    # A video that is listed whole is negative for the other concepts of the same scope.
    Column("scope", Key),
    # A person's verdict on one shot, which no file's label overrules.
    Column("correction", Boolean, nullable=False, server_default=false()),
    Index("ix_labels_scope", "scope", "concept_id"),
    sqlite_autoincrement=True,
)

# The shots that each label covers. It follows from `labels` and `shots`: see `store.verdicts`.
coverage = Table(
    "coverage",
    metadata,
    Column("label_id", BigInteger, nullable=False),
    Column("shot_id", Key, nullable=False),
    Column("video_id", Key, nullable=False, index=True),
    Column("concept_id", BigInteger),
    Column("positive", Boolean, nullable=False),  # The label says yes, and is not overruled.
    Column("scope", Key),  # The label's, if it lists the video whole.
    Index("ix_coverage_concept", "concept_id", "shot_id"),
    Index("ix_coverage_scope", "scope", "shot_id"),
)

# Shots that were drawn at random to measure a concept. Their labels are never trained on.
draws = Table(
    "draws",
    metadata,
    Column("video_id", Key, primary_key=True),
    Column("concept_id", BigInteger, primary_key=True, autoincrement=False),
    Column("start_s", Double, primary_key=True),
)
