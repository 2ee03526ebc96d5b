"""Models, what they are built on, and what they score."""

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
    UniqueConstraint,
)

from shotrank.store.tables.base import Key, Moment, Serial, metadata

vocabularies = Table(
    "vocabularies",
    metadata,
    Column("id", Key, primary_key=True),  # A digest of its arrays.
    Column("name", Text, nullable=False),
    Column("blob", Text, nullable=False),
    Column("sample", JSON, nullable=False),  # The shots that it was learned from.
    Column("current", Boolean, nullable=False),  # Whether new models use it.
)

models = Table(
    "models",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("concept_id", BigInteger, nullable=False),
    Column("version", Integer, nullable=False),
    Column("blob", Text, nullable=False),
    Column("detectors", JSON, nullable=False),
    Column("vocabularies", JSON, nullable=False),  # The id of each, by name.
    Column("method", JSON, nullable=False),
    Column("labels_digest", Text),
    # The labels on which its detectors were selected, which may be an earlier version's.
    Column("selected_digest", Text),
    Column("selected_shots", Integer),
    Column("validation_ap", Double),
    Column("holdout_ap", Double),
    Column("rejection", Text),
    Column("replaced_model_id", BigInteger),  # What a rollback returns to.
    Column("trained_at", Moment, nullable=False),
    Column("retired_at", Moment),  # Set while it has scores but is not active.
    Column("text", Text),  # The concept's, when it was trained. Empty if none; null if unknown.
    UniqueConstraint("concept_id", "version"),
    sqlite_autoincrement=True,
)

scores = Table(
    "scores",
    metadata,
    Column("batch_id", BigInteger, primary_key=True, autoincrement=False),
    Column("model_id", BigInteger, primary_key=True, autoincrement=False),
    Column("digits", Text, nullable=False),  # Nine for each shot, so that plain SQL can read them.
    sqlite_with_rowid=False,
)

rankings = Table(
    "rankings",
    metadata,
    Column("concept_id", BigInteger, nullable=False),
    Column("points", Integer, nullable=False),  # The score in billionths.
    Column("shot_id", Key, nullable=False, index=True),
)
Index(
    "ix_rankings_order",
    rankings.c.concept_id,
    rankings.c.points.desc(),
    rankings.c.shot_id,
    unique=True,
)
