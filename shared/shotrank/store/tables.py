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
    false,
    func,
    text,
)

metadata = MetaData(naming_convention={"ix": "ix_%(column_0_N_label)s"})

Serial = BigInteger().with_variant(Integer(), "sqlite")
# Ties rank by id, so ids must sort alike whatever the database's locale.
Key = Text().with_variant(Text(collation="C"), "postgresql")
Moment = DateTime(timezone=True)

_FIRST_KINDS = "keyframes@1 motion@1 tomographs@1"

UNWATCHED = ""
"""The `watch` of a source that no watcher has seen."""

collection = Table(
    "collection",
    metadata,
    # Names the collection's folder in the blob store, so that two can share one safely.
    Column("id", Text, primary_key=True),
    Column("untagged_until", Double),  # When it last worked, before blobs were given tags.
)

sources = Table(
    "sources",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("key", Key, nullable=False, unique=True),  # A digest of the location.
    Column("location", LargeBinary, nullable=False),  # May hold credentials, or not be UTF-8.
    Column("name", Text, nullable=False),
    Column("name_key", Key, nullable=False, index=True),  # Names can be too long to index.
    Column("follow_redirects", Boolean, nullable=False),
    Column("stamp", Text),  # As it was last queued or read. An object's is its ETag.
    Column("video_id", Key, index=True),  # Null until the source is ingested.
    Column("seal", Text),  # As it was when it was found to hold that video.
    Column("former_video_id", Key, index=True),  # What it held before, so that it can be erased.
    Column("moved", Boolean),  # It was gone when its video turned up elsewhere.
    Column("spared", Boolean),  # Removed when that left an upload alone. Only erasing takes it.
    Column("meta", JSON(none_as_null=True)),  # Metadata that waits for the video that it holds.
    Column("watch", Key, nullable=False, server_default=UNWATCHED),  # The last that saw it.
    Column("held_since", Double),  # When its video was ingested from it.
    Index("ix_sources_age", "watch", "held_since", "id"),
    Index("ix_sources_name", "name", postgresql_using="spgist"),  # Which takes any length.
    sqlite_autoincrement=True,
)

# What `watch` has been given. A row without a name counts what has expired of all other footage.
watches = Table(
    "watches",
    metadata,
    Column("key", Key, primary_key=True),
    Column("name", Text),
    Column("keep_days", Double),  # Null leaves it to the setting.
    Column("expired_videos", BigInteger, nullable=False, server_default="0"),
    Column("expired_shots", BigInteger, nullable=False, server_default="0"),
    Column("expired_at", Double),
)

catalogue_keys = Table(
    "catalogue_keys",
    metadata,
    Column("source_id", BigInteger, primary_key=True, autoincrement=False),
    Column("key", Text, primary_key=True, index=True),
)

# Digests of the place and stamp of erased and expired files, lest a watcher bring them back.
tombstones = Table("tombstones", metadata, Column("digest", Key, primary_key=True))

videos = Table(
    "videos",
    metadata,
    Column("id", Key, primary_key=True),
    Column("source_id", BigInteger, nullable=False),
    Column("width", Integer, nullable=False),
    Column("height", Integer, nullable=False),
    Column("duration_s", Double, nullable=False),
    Column("rate_numerator", BigInteger),
    Column("rate_denominator", BigInteger),
    Column("start_timecode", Text),
    Column("damage", Text),
    Column("first_frames", JSON(none_as_null=True)),  # A master shot reference, if one was given.
    Column("views_version", Integer, nullable=False),  # The `CUTS_VERSION` that cut it.
    Column("windows_version", Integer, nullable=False, server_default="0"),
    Column("ingested_at", Moment),
    Column("recorded_at", Moment),  # As its metadata has it, or else `tagged_at`.
    Column("tagged_at", Moment),  # When its file says that it was recorded, or its stream began.
    Column("tags_read", Boolean),
    Column("header", JSON(none_as_null=True)),  # Null until its file is read for it.
    Column("expired_s", Double, nullable=False, server_default="0"),  # Of a live video.
    Index("ix_videos_arrival", "source_id", "ingested_at"),
)
VIDEO_DATE = func.coalesce(videos.c.recorded_at, videos.c.ingested_at)
Index("ix_videos_date", VIDEO_DATE)

metadata_files = Table(
    "metadata_files",
    metadata,
    Column("id", Key, primary_key=True),
    Column("name", Text),  # Null if it came without one.
    Column("path", LargeBinary),  # Null for an upload.
    Column("imported_at", Double, nullable=False),
)

# What one file says of a video or, without a file, what its user has said.
metadata_records = Table(
    "metadata_records",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("video_id", Key, nullable=False, index=True),
    Column("file_id", Key, index=True),
    Column("fields", JSON, nullable=False),  # These two make a `Record`.
    Column("dates", JSON, nullable=False),
    sqlite_autoincrement=True,
)

# The values that count. It follows from `metadata_records`.
metadata_values = Table(
    "metadata_values",
    metadata,
    Column("video_id", Key, primary_key=True),
    Column("place", Integer, primary_key=True, autoincrement=False),
    Column("key", Text, nullable=False),
    Column("value", Text, nullable=False),
    Column("term", BigInteger, nullable=False, index=True),  # See `store.catalogue.term`.
    sqlite_with_rowid=False,
)

# Consecutive shots of one video: the unit in which evidence, features and scores are stored.
batches = Table(
    "batches",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("job_id", BigInteger, index=True),  # Set until the batch is published.
    Column("video_id", Key, index=True),  # Set once it is.
    Column("spans", JSON, nullable=False),  # A `Span` for each window, by its position.
    Column("blob", Text, nullable=False, index=True),
    Column("contents", JSON, nullable=False),
    # The kinds of evidence that have been made for it, each with its version.
    Column("kinds", Text, nullable=False, index=True, server_default=_FIRST_KINDS),
    sqlite_autoincrement=True,
)

# The evidence that a batch has kept from one that it replaced, in the blobs where it already lay.
inherited_packs = Table(
    "inherited_packs",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("batch_id", BigInteger, nullable=False, index=True),
    Column("blob", Text, nullable=False, index=True),
    Column("contents", JSON, nullable=False),
)

shots = Table(
    "shots",
    metadata,
    Column("id", Key, primary_key=True),
    Column("video_id", Key, nullable=False),
    Column("batch_id", BigInteger, nullable=False, index=True),
    Column("position", Integer, nullable=False),  # That of its first window.
    Column("first_frame", Integer, nullable=False),
    Column("last_frame", Integer, nullable=False),
    Column("start_s", Double, nullable=False),
    Column("end_s", Double, nullable=False),
    Column("started_at", Moment),
    Column("draw", BigInteger, nullable=False, index=True),  # A stable random order, for samples.
    Column("n_windows", Integer, nullable=False, server_default="1"),
    Index("ix_shots_time", "video_id", "start_s"),
)
SHOT_LENGTH_S = shots.c.end_s - shots.c.start_s
Index("ix_shots_length", SHOT_LENGTH_S)
_IS_LIVE = shots.c.started_at.is_not(None)
Index("ix_shots_started_at", shots.c.started_at, sqlite_where=_IS_LIVE, postgresql_where=_IS_LIVE)

# The spans of published batches. A peak is kept within its shot.
windows = Table(
    "windows",
    metadata,
    Column("batch_id", BigInteger, primary_key=True, autoincrement=False),
    Column("position", Integer, primary_key=True, autoincrement=False),
    Column("shot_id", Key, nullable=False),
    Column("video_id", Key, nullable=False, index=True),
    Column("start_s", Double, nullable=False),
    Column("end_s", Double, nullable=False),
    Column("peak_start_s", Double, nullable=False),
    Column("peak_end_s", Double, nullable=False),
    Column("starts_take", Boolean, nullable=False),
    sqlite_with_rowid=False,
)

# Shots that were removed or cut anew, by which the models that learned from them are found.
former_shots = Table(
    "former_shots",
    metadata,
    Column("video_id", Key, primary_key=True),
    Column("draw", BigInteger, primary_key=True, autoincrement=False),
)

feature_packs = Table(
    "feature_packs",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("batch_id", BigInteger, nullable=False, index=True),
    Column("positions", JSON, nullable=False),
    Column("blob", Text, nullable=False, index=True),  # Empty if `codes` holds the pack.
    Column("contents", JSON, nullable=False),
    Column("codes", LargeBinary),
)

# What `search` and `similar` scan: a short vector for each window of a batch.
sketches = Table(
    "sketches",
    metadata,
    Column("space", Key, primary_key=True),
    Column("batch_id", BigInteger, primary_key=True, autoincrement=False, index=True),
    Column("shots", Integer, nullable=False),
    Column("codes", LargeBinary, nullable=False),
)

# The sketches of a range of batches, sealed in a blob. See `store.shards`.
shards = Table(
    "shards",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("space", Key),  # Null once it is retired.
    Column("first_batch", BigInteger, nullable=False),
    Column("last_batch", BigInteger, nullable=False),
    Column("skipped", JSON, nullable=False),  # The batches between those that had no sketches yet.
    Column("n_batches", Integer, nullable=False),
    Column("n_windows", Integer, nullable=False),
    Column("blob", Text, nullable=False),
    Column("contents", JSON, nullable=False),
    sqlite_autoincrement=True,
)

cues = Table(
    "cues",
    metadata,
    Column("id", Serial, primary_key=True),  # Orders those that start together.
    Column("video_id", Key, nullable=False),
    Column("kind", Key, nullable=False),
    Column("track", Key, nullable=False),
    Column("start_s", Double, nullable=False),
    Column("end_s", Double, nullable=False),
    Column("text", Text, nullable=False),
    Column("words", JSON(none_as_null=True)),  # A `Word` for each, if their times are known.
    Index("ix_cues_time", "video_id", "kind", "start_s"),
)

# A minute of folded words. It follows from `cues`, and is what `store.words_index` indexes.
passages = Table(
    "passages",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("video_id", Key, nullable=False),
    Column("kind", Key, nullable=False),
    Column("track", Key, nullable=False),
    Column("minute", Integer, nullable=False),
    Column("text", Text, nullable=False),
    Index("ix_passages_time", "video_id", "kind", "minute"),
    Index("ix_passages_kind", "kind", "video_id", "minute"),
    sqlite_autoincrement=True,
)

transcriptions = Table(
    "transcriptions",
    metadata,
    Column("video_id", Key, primary_key=True),
    Column("kind", Key, primary_key=True),
    Column("job_id", BigInteger, index=True),  # The latest, which may have been cleaned up.
    Column("mark", Text, nullable=False),  # Of the subtitle files, as that job was queued.
    Column("until_s", Double),  # How far its cues are made. A file's are made all at once.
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
    Column("playlist_id", Key),  # The id that an earlier version gave its finished playlist.
)

gaps = Table(
    "gaps",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("source_id", BigInteger, nullable=False, index=True),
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

# Blobs that no row names. They are deleted once that has held for the whole retention.
orphans = Table(
    "orphans",
    metadata,
    Column("name", Text, primary_key=True),
    Column("noticed_at", Double, nullable=False, index=True),
    Column("video_id", Key, index=True),  # Whose it was, if that is known.
)

concepts = Table(
    "concepts",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("key", Key, nullable=False, unique=True),  # The name without case or odd spacing.
    Column("name", Text, nullable=False, unique=True),
    Column("text", Text),
    Column("started", Boolean),  # From a text or examples.
    Column("removed", Boolean, nullable=False),  # The row stays, for the sake of its labels.
    Column("active_model_id", BigInteger),
    Column("pending_model_id", BigInteger),  # Being rescored, to replace the active one.
    Column("pending_job_id", BigInteger),  # The job that will make the switch.
    # The last entry that `rankings` kept; null while it holds every scored shot.
    Column("cutoff_points", Integer),
    Column("cutoff_shot_id", Key),
    # Where its user wants it to say yes. At most one is set.
    Column("asked_precision", Double),
    Column("asked_threshold", Double),
    Column("footage", JSON(none_as_null=True)),  # The `Census` that its models have taken up.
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

bins = Table(
    "bins",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("key", Key, nullable=False, unique=True),  # The name without case or odd spacing.
    Column("name", Text, nullable=False),
    sqlite_autoincrement=True,
)

picks = Table(
    "picks",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("bin_id", BigInteger, nullable=False, index=True),
    Column("place", Integer, nullable=False),  # From 1, without gaps.
    Column("video_id", Key, nullable=False, index=True),
    Column("source", Text, nullable=False),  # Shown while the video is removed.
    Column("start_s", Double, nullable=False),
    Column("end_s", Double, nullable=False),
    Column("concept_id", BigInteger),
    sqlite_autoincrement=True,
)

searches = Table(
    "searches",
    metadata,
    Column("key", Key, primary_key=True),  # The name without case or odd spacing.
    Column("name", Text, nullable=False),
    Column("page", Text, nullable=False),
    Column("query", JSON, nullable=False),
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
    Column("threshold", Double),  # The least score that means present, as the user has moved it.
    Column("holdout_precision", Double),
    Column("holdout_recall", Double),
    *(Column(f"holdout_{name}", Integer) for name in ("hits", "present", "positives")),
    # How many unlabelled windows it learned from. Null if it is older than learning from them.
    Column("background", Integer),
    *(Column(name, Integer) for name in ("positives", "scenes")),  # That it learned from.
    UniqueConstraint("concept_id", "version"),
    sqlite_autoincrement=True,
)

scores = Table(
    "scores",
    metadata,
    Column("batch_id", BigInteger, primary_key=True, autoincrement=False),
    Column("model_id", BigInteger, primary_key=True, autoincrement=False),
    Column("digits", Text, nullable=False),  # Nine a window, so that plain SQL can read them.
    Column("best", Integer, nullable=False, server_default="999999999"),  # None of them is higher.
    Column("wordless", Text),  # The model's own digits, where words have raised any.
    Index("ix_scores_best", "model_id", "best", "batch_id"),
    sqlite_with_rowid=False,
)

rankings = Table(
    "rankings",
    metadata,
    Column("concept_id", BigInteger, nullable=False),
    Column("points", Integer, nullable=False),  # The score in billionths.
    Column("shot_id", Key, nullable=False, index=True),
    Column("peak", Integer),  # The position of its best window.
)
Index(
    "ix_rankings_order",
    rankings.c.concept_id,
    rankings.c.points.desc(),
    rankings.c.shot_id,
    unique=True,
)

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

exports = Table(
    "exports",
    metadata,
    Column("job_id", BigInteger, primary_key=True, autoincrement=False),
    Column("name", Text, nullable=False),
    Column("format", Text, nullable=False),
    Column("shots", Integer, nullable=False),
    Column("entries", JSON, nullable=False),  # An `Entry` for each.
    Column("notes", JSON, nullable=False),
    Column("progress", Double, nullable=False),
    Column("size", BigInteger),
)

# The pieces of an export's file, in order of id.
export_parts = Table(
    "export_parts",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("job_id", BigInteger, nullable=False, index=True),
    Column("blob", Text, nullable=False),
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

sessions = Table(
    "sessions",
    metadata,
    Column("key", Key, primary_key=True),  # A digest of the cookie and the token.
    Column("expires_at", Double, nullable=False),
    Column("token", Key),  # The digest of the named token that began it, if one did.
)

tokens = Table(
    "tokens",
    metadata,
    Column("digest", Key, primary_key=True),  # Of its secret.
    Column("key", Key, unique=True),  # The name without case. Both are null once it is revoked.
    Column("name", Text),
    Column("read_only", Boolean, nullable=False),
    Column("created_at", Moment, nullable=False),
)

alert_rules = Table(
    "alert_rules",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("key", Key, nullable=False, unique=True),  # A digest of the next four.
    Column("event", Text, nullable=False),
    Column("concept_id", BigInteger),
    Column("source", LargeBinary),  # Like a source's location, and as private.
    Column("url", Text, nullable=False),  # May hold credentials anywhere after its host.
    Column("receiver", Key, nullable=False),  # A digest of the URL.
    Column("webhook", Text, nullable=False),  # What may be shown of it.
    Column("secret", Text, nullable=False),
    Column("fenced", Boolean, nullable=False),  # It may reach only `alert_hosts`.
    Column("quiet_s", Double, nullable=False),
    Column("quiet_until", Double, nullable=False),
    Column("quieted", BigInteger, nullable=False),
    sqlite_autoincrement=True,
)

# The outbox.
alerts = Table(
    "alerts",
    metadata,
    Column("serial", Serial, primary_key=True),
    Column("id", Key, nullable=False, unique=True),  # Random, so that no two collections share one.
    Column("rule_id", BigInteger, nullable=False),
    Column("receiver", Key, nullable=False),
    Column("source_id", BigInteger, nullable=False, index=True),
    Column("body", Text, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("error", Text),
    Column("failed", Boolean, nullable=False),  # For good, unless a user retries it.
    Column("held", Boolean, nullable=False),  # `due_at` is a lease's end, or the receiver's wish.
    Column("queued_at", Double, nullable=False),
    Column("due_at", Double, nullable=False),
    Column("wait_s", Double, nullable=False),
    Index("ix_alerts_turn", "receiver", "failed", "due_at", "serial"),
)


def with_blobs() -> list[Table]:
    """The tables whose rows keep blobs alive."""
    return [table for table in metadata.sorted_tables if "blob" in table.c]
