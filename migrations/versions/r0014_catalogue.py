"""When videos were ingested and recorded, and the user's own metadata."""

import sqlalchemy as sa
from alembic import op

revision = "0014"
down_revision = "0013"

SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
KEY = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
MOMENT = sa.DateTime(timezone=True)

_STATUS = """
    CASE WHEN job.state = 'queued' AND job.stage = 'segment' THEN 'queued'
         WHEN job.state IN ('queued', 'running', 'waiting') THEN 'running'
         WHEN job.state = 'failed' THEN 'failed'
         ELSE 'done' END
"""

VIEWS = {
    "video_list": f"""
        SELECT video.id AS video_id, source.name AS source,
               CASE WHEN video.id IN (SELECT video_id FROM streams) THEN 'running'
                    ELSE {_STATUS} END AS status,
               COALESCE(job.error, video.damage) AS error,
               video.width, video.height, video.duration_s,
               CAST(video.rate_numerator AS DOUBLE PRECISION) / video.rate_denominator
                   AS frame_rate,
               video.start_timecode, video.ingested_at, video.recorded_at
        FROM videos video
        JOIN sources source ON source.id = video.source_id
        LEFT JOIN jobs job ON job.source_id = source.id
        UNION ALL
        SELECT NULL, source.name, {_STATUS}, job.error, NULL, NULL, NULL, NULL, NULL, NULL, NULL
        FROM sources source
        JOIN jobs job ON job.source_id = source.id
        WHERE job.state <> 'done'
          AND NOT EXISTS (SELECT 1 FROM videos WHERE videos.source_id = source.id)
    """,
    "video_status": """
        SELECT * FROM video_list
        UNION ALL
        SELECT video.id, source.name, 'done', video.damage,
               video.width, video.height, video.duration_s,
               CAST(video.rate_numerator AS DOUBLE PRECISION) / video.rate_denominator,
               video.start_timecode, video.ingested_at, video.recorded_at
        FROM sources source
        JOIN videos video ON video.id = source.video_id AND video.source_id <> source.id
        WHERE NOT EXISTS (SELECT 1 FROM jobs WHERE source_id = source.id AND state <> 'done')
    """,
    "video_metadata": """
        SELECT entry.video_id, entry.key, entry.value
        FROM metadata_values entry
        JOIN videos video ON video.id = entry.video_id
    """,
}

# A finished job is kept for a while, and `due_at` is when it ended.
_FROM_JOBS = """
    UPDATE videos SET ingested_at = (
        SELECT {}
        FROM sources source
        JOIN jobs job ON job.source_id = source.id
        WHERE source.video_id = videos.id AND job.state = 'done' AND job.queue = 'ingest'
    )
"""
_AS_MOMENT = {
    "postgresql": "to_timestamp(min(job.due_at))",
    "sqlite": "strftime('%Y-%m-%d %H:%M:%f000', min(job.due_at), 'unixepoch')",
}
_BEGAN = "(SELECT min(started_at) FROM shots WHERE shots.video_id = videos.id)"
_FROM_LIVE_SHOTS = f"""
    UPDATE videos
    SET ingested_at = {_BEGAN}, recorded_at = {_BEGAN}, tagged_at = {_BEGAN}, tags_read = TRUE
    WHERE id IN (SELECT video_id FROM shots WHERE started_at IS NOT NULL)
"""


def upgrade() -> None:
    for name in ("ingested_at", "recorded_at", "tagged_at"):
        op.add_column("videos", sa.Column(name, MOMENT))
    op.add_column("videos", sa.Column("tags_read", sa.Boolean()))
    op.add_column("sources", sa.Column("meta", sa.JSON(none_as_null=True)))
    op.create_table(
        "metadata_files",
        sa.Column("id", KEY, primary_key=True),
        sa.Column("name", sa.Text()),
        sa.Column("path", sa.LargeBinary()),
        sa.Column("imported_at", sa.Double(), nullable=False),
    )
    op.create_table(
        "metadata_records",
        sa.Column("id", SERIAL, primary_key=True),
        sa.Column("video_id", KEY, nullable=False, index=True),
        sa.Column("file_id", KEY, index=True),
        sa.Column("fields", sa.JSON(), nullable=False),
        sa.Column("dates", sa.JSON(), nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "metadata_values",
        sa.Column("video_id", KEY, primary_key=True),
        sa.Column("place", sa.Integer(), primary_key=True, autoincrement=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("value", sa.Text(), nullable=False),
        sa.Column("term", sa.BigInteger(), nullable=False, index=True),
        sqlite_with_rowid=False,
    )
    dialect = op.get_bind().dialect.name
    op.execute(_FROM_JOBS.format(_AS_MOMENT[dialect]))
    op.execute(_FROM_LIVE_SHOTS)

    for name, query in VIEWS.items():
        if dialect == "postgresql":  # Grants, and views over ours, are kept.
            op.execute(f"CREATE OR REPLACE VIEW {name} AS {query}")
        else:
            op.execute(f"DROP VIEW IF EXISTS {name}")
            op.execute(f"CREATE VIEW {name} AS {query}")
