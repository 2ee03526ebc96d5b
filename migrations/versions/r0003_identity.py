"""Sources, their content and their catalogue keys, told apart. Stored names lose their secrets."""

import hashlib
import os
from collections.abc import Callable
from importlib import import_module

import sqlalchemy as sa
from alembic import op

from shotrank.credentials import redact
from shotrank.sources.names import public_name, scheme

revision = "0003"
down_revision = "0002"

_FIRST = import_module("shotrank_migrations.versions.r0001_initial")

KEY = _FIRST.KEY
VIEWS = {
    "video_list": _FIRST.VIEWS["video_status"],
    "video_status": """
        SELECT * FROM video_list
        UNION ALL
        SELECT video.id, source.name, 'done', video.damage,
               video.width, video.height, video.duration_s,
               CAST(video.rate_numerator AS DOUBLE PRECISION) / video.rate_denominator,
               video.start_timecode
        FROM sources source
        JOIN videos video ON video.id = source.video_id AND video.source_id <> source.id
        WHERE NOT EXISTS (SELECT 1 FROM jobs WHERE source_id = source.id AND state <> 'done')
    """,
    "video_sources": """
        SELECT source.video_id, source.name AS source, entry.key AS external_id
        FROM sources source
        LEFT JOIN catalogue_keys entry ON entry.source_id = source.id
        WHERE source.video_id IS NOT NULL
        UNION ALL
        SELECT video.id, source.name, entry.key
        FROM videos video
        JOIN sources source ON source.id = video.source_id
        LEFT JOIN catalogue_keys entry ON entry.source_id = source.id
        WHERE source.video_id IS NULL
    """,
}

_NOTE_LAST_WORK = """
    UPDATE collection SET untagged_until = (SELECT max(moment) FROM (
        SELECT max(due_at) AS moment FROM jobs
        UNION ALL SELECT max(ran_at) FROM schedules
        UNION ALL SELECT max(recorded_at) FROM recordings
    ) moments)
"""

# Whoever removed a video until now was told that its file would stay.
_SPARE_REMOVED_UPLOADS = """
    UPDATE sources SET spared = TRUE
    WHERE video_id IS NULL AND NOT EXISTS (SELECT 1 FROM jobs WHERE source_id = sources.id)
"""


def upgrade() -> None:
    db = op.get_bind()
    _add_tables()
    op.execute(
        "INSERT INTO catalogue_keys SELECT id, external_id FROM sources WHERE external_id > ''"
    )
    for name, query in VIEWS.items():
        if db.dialect.name == "postgresql":  # Grants, and users' own views over ours, are kept.
            op.execute(f"CREATE OR REPLACE VIEW {name} AS {query}")
        else:
            op.execute(f"DROP VIEW IF EXISTS {name}")
            op.execute(f"CREATE VIEW {name} AS {query}")
    op.drop_index("ix_sources_external_id", "sources")
    op.drop_column("sources", "external_id")
    op.execute(_NOTE_LAST_WORK)
    op.execute(_SPARE_REMOVED_UPLOADS)
    _recall_removed_videos(db)
    _keep_playlist_ids(db)
    _hide_secrets(db)


def _add_tables() -> None:
    op.add_column("collection", sa.Column("untagged_until", sa.Double()))
    op.add_column("sources", sa.Column("seal", sa.Text()))
    op.add_column("sources", sa.Column("former_video_id", KEY))
    op.add_column("sources", sa.Column("moved", sa.Boolean()))
    op.add_column("sources", sa.Column("spared", sa.Boolean()))
    op.create_index("ix_sources_former_video_id", "sources", ["former_video_id"])
    op.add_column("streams", sa.Column("playlist_id", KEY))
    op.add_column("orphans", sa.Column("video_id", KEY))
    op.create_index("ix_orphans_video_id", "orphans", ["video_id"])
    op.create_table(
        "catalogue_keys",
        sa.Column("source_id", sa.BigInteger(), primary_key=True, autoincrement=False),
        sa.Column("key", sa.Text(), primary_key=True),
    )
    op.create_index("ix_catalogue_keys_key", "catalogue_keys", ["key"])
    op.create_table("tombstones", sa.Column("digest", KEY, primary_key=True))
    op.create_table(
        "former_shots",
        sa.Column("video_id", KEY, primary_key=True),
        sa.Column("draw", sa.BigInteger(), primary_key=True, autoincrement=False),
    )


def _recall_removed_videos(db: sa.Connection) -> None:
    """Labels outlive their video, and say which source held it."""
    query = """
        SELECT min(source.id), labels.video_id FROM labels
        JOIN sources source ON source.name = labels.source
        WHERE labels.video_id NOT IN (SELECT id FROM videos)
        GROUP BY labels.video_id, source.name HAVING min(source.id) = max(source.id)
        ORDER BY max(labels.id)
    """
    for source_id, video_id in db.execute(sa.text(query)).all():
        change = sa.text("UPDATE sources SET former_video_id = :video WHERE id = :id")
        db.execute(change, {"id": source_id, "video": video_id})


def _keep_playlist_ids(db: sa.Connection) -> None:
    """A finished playlist's id came from its name, which two playlists could share."""
    query = """
        SELECT source.id, source.name, video.id FROM streams
        JOIN sources source ON source.id = streams.source_id
        JOIN videos video ON video.source_id = source.id
    """
    change = sa.text("UPDATE streams SET playlist_id = :video WHERE source_id = :id")
    for source_id, name, video_id in db.execute(sa.text(query)).all():
        if _digest(f"{name} ").startswith(video_id):
            db.execute(change, {"id": source_id, "video": video_id})


def _hide_secrets(db: sa.Connection) -> None:
    renamed = {}
    urls = sa.text("SELECT id, location, name FROM sources WHERE name NOT LIKE '/%'")
    change = sa.text("UPDATE sources SET name = :name, name_key = :key WHERE id = :id")
    for source_id, location, old in db.execute(urls).all():
        if (new := public_name(os.fsdecode(bytes(location)))) != old:
            db.execute(change, {"id": source_id, "name": new, "key": _digest(new)[:32]})
            renamed[old] = new

    def in_name(name: str) -> str:
        return renamed.get(name) or (public_name(name) if scheme(name) else name)

    def in_text(text: str) -> str:
        if "://" in text:
            for old, new in renamed.items():
                text = text.replace(old, new)
        return redact(text)

    _rewrite(db, "labels", "source", in_name)
    for table, column in (("jobs", "error"), ("streams", "error"), ("gaps", "cause")):
        _rewrite(db, table, column, in_text)


def _rewrite(db: sa.Connection, name: str, column: str, clean: Callable[[str], str]) -> None:
    key = sa.column("source_id" if name == "streams" else "id", sa.BigInteger())
    table = sa.table(name, key, text := sa.column(column, sa.Text()))
    for row_id, old in db.execute(sa.select(key, text).where(text.not_like("/%"))).all():
        if (new := clean(old)) != old:
            db.execute(sa.update(table).where(key == row_id).values({column: new}))


def _digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()
