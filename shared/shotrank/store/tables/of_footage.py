"""Sources, videos, shots and what is stored of them."""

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
)

from shotrank.store.tables.base import Key, Moment, Serial, metadata

_FIRST_KINDS = "keyframes@1 motion@1 tomographs@1"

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
    sqlite_autoincrement=True,
)

catalogue_keys = Table(
    "catalogue_keys",
    metadata,
    Column("source_id", BigInteger, primary_key=True, autoincrement=False),
    Column("key", Text, primary_key=True, index=True),
)

# Digests of the place and stamp of erased files, so that a watcher does not bring them back.
tombstones = Table("tombstones", metadata, Column("digest", Key, primary_key=True))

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
    Column("views_version", Integer, nullable=False),  # The `CUTS_VERSION` that cut it.
)

# Consecutive shots of one video: the unit in which evidence, features and scores are stored.
batches = Table(
    "batches",
    metadata,
    Column("id", Serial, primary_key=True),
    Column("job_id", BigInteger, index=True),  # Set until the batch is published.
    Column("video_id", Key, index=True),  # Set once it is.
    Column("spans", JSON, nullable=False),  # [frames, start_s, end_s] for each shot.
    Column("blob", Text, nullable=False),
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
    Column("blob", Text, nullable=False),
    Column("contents", JSON, nullable=False),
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

# Blobs that no row names. They are deleted once that has held for the whole retention.
orphans = Table(
    "orphans",
    metadata,
    Column("name", Text, primary_key=True),
    Column("noticed_at", Double, nullable=False),
    Column("video_id", Key, index=True),  # Whose it was, if that is known.
)
