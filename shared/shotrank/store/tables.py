"""The private tables. The public views over them are declared by the migrations."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
)

metadata = MetaData(naming_convention={"ix": "ix_%(column_0_N_label)s"})

Serial = BigInteger().with_variant(Integer(), "sqlite")
# Ties rank by id, so ids must sort alike whatever the database's locale.
Key = Text().with_variant(Text(collation="C"), "postgresql")
Moment = DateTime(timezone=True)

collection = Table(
    "collection",
    metadata,
    # Names the collection's folder in the blob store, so that two can share one safely.
    Column("id", Text, primary_key=True),
)

sources = Table(
    "sources",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("key", Key, nullable=False, unique=True),  # A digest of the location.
    Column("location", LargeBinary, nullable=False),  # May hold credentials, or not be UTF-8.
    Column("name", Text, nullable=False),
    Column("name_key", Key, nullable=False, index=True),  # Names can be too long to index.
    Column("external_id", Text, index=True),
    Column("follow_redirects", Boolean, nullable=False),
    Column("stamp", Text),
    Column("video_id", Key, index=True),  # Null until the source is ingested.
    sqlite_autoincrement=True,
)

videos = Table(
    "videos",
    metadata,
    Column("id", Key, primary_key=True),
    Column("source_id", BigInteger, nullable=False, index=True),
    Column("width", Integer, nullable=False),
    Column("height", Integer, nullable=False),
    Column("duration_s", Double, nullable=False),
    Column("rate_numerator", BigInteger),
    Column("rate_denominator", BigInteger),
    Column("start_timecode", Text),
    Column("damage", Text),
    Column("first_frames", JSON(none_as_null=True)),  # A master shot reference, if one was given.
    Column("views_version", Integer, nullable=False),
)

# Consecutive shots of one video: the unit in which views, features and scores are stored.
batches = Table(
    "batches",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("job_id", BigInteger, index=True),  # Set until the batch is published.
    Column("video_id", Key, index=True),  # Set once it is.
    Column("spans", JSON, nullable=False),  # [frames, start_s, end_s] for each shot.
    Column("blob", Text, nullable=False),
    Column("contents", JSON, nullable=False),
    sqlite_autoincrement=True,
)

shots = Table(
    "shots",
    metadata,
    Column("id", Key, primary_key=True),
    Column("video_id", Key, nullable=False, index=True),
    Column("batch_id", BigInteger, nullable=False, index=True),
    Column("position", Integer, nullable=False),
    Column("first_frame", Integer, nullable=False),
    Column("last_frame", Integer, nullable=False),
    Column("start_s", Double, nullable=False),
    Column("end_s", Double, nullable=False),
    Column("started_at", Moment),
    Column("draw", BigInteger, nullable=False, index=True),  # A stable random order, for samples.
)

feature_packs = Table(
    "feature_packs",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("batch_id", BigInteger, nullable=False, index=True),
    Column("positions", JSON, nullable=False),
    Column("blob", Text, nullable=False),
    Column("contents", JSON, nullable=False),
)

# What `search` and `similar` scan: a short vector for each shot of a batch.
sketches = Table(
    "sketches",
    metadata,
    Column("space", Key, primary_key=True),
    Column("batch_id", BigInteger, primary_key=True, autoincrement=False, index=True),
    Column("shots", Integer, nullable=False),
    Column("codes", LargeBinary, nullable=False),
)

vocabularies = Table(
    "vocabularies",
    metadata,
    Column("id", Key, primary_key=True),  # A digest of its arrays.
    Column("name", Text, nullable=False),
    Column("blob", Text, nullable=False),
    Column("sample", JSON, nullable=False),  # The shots that it was learned from.
    Column("current", Boolean, nullable=False),  # Whether new models use it.
)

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

streams = Table(
    "streams",
    metadata,
    Column("source_id", BigInteger, primary_key=True, autoincrement=False),
    Column("owner", Text),
    Column("due_at", Double, nullable=False),  # When the owner's lease ends.
    Column("video_id", Key),  # The video that is growing.
    Column("batch_id", BigInteger),  # Stored, but not yet published.
    Column("seen_at", Moment, nullable=False),  # The end of the latest shot.
    Column("error", Text),  # Why there has been no shot since.
    Column("caught_up", Boolean, nullable=False),  # Reading it from its start would repeat it.
    Column("keyframes", JSON(none_as_null=True)),  # Marks of the latest that are in shots.
)

gaps = Table(
    "gaps",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("source_id", BigInteger, nullable=False),
    Column("started_at", Moment, nullable=False),
    Column("ended_at", Moment, nullable=False),
    Column("cause", Text, nullable=False),
)

# The segments of live videos, in order of id.
recordings = Table(
    "recordings",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("video_id", Key, nullable=False),
    Column("start_s", Double, nullable=False),
    Column("keyframe_s", Double),  # The first, if it holds any.
    Column("recorded_at", Double, nullable=False, index=True),
    Column("blob", Text, nullable=False),
    Index("ix_recordings_time", "video_id", "start_s"),
    sqlite_autoincrement=True,
)

schedules = Table(
    "schedules",
    metadata,
    Column("name", Text, primary_key=True),
    Column("ran_at", Double, nullable=False),
)

# Blobs that no row names. They are deleted once that has held for the whole retention.
orphans = Table(
    "orphans",
    metadata,
    Column("name", Text, primary_key=True),
    Column("noticed_at", Double, nullable=False),
)


def with_blobs() -> list[Table]:
    """The tables whose rows keep blobs alive."""
    return [table for table in metadata.sorted_tables if "blob" in table.c]
