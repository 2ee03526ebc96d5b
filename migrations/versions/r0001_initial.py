"""The first schema: the private tables and the public views."""

import uuid

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
KEY = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")

_STATUS = """
    CASE WHEN job.state = 'queued' AND job.stage = 'segment' THEN 'queued'
         WHEN job.state IN ('queued', 'running', 'waiting') THEN 'running'
         WHEN job.state = 'failed' THEN 'failed'
         ELSE 'done' END
"""

VIEWS = {
    "video_status": f"""
        SELECT video.id AS video_id, source.name AS source,
               CASE WHEN video.id IN (SELECT video_id FROM streams) THEN 'running'
                    ELSE {_STATUS} END AS status,
               COALESCE(job.error, video.damage) AS error,
               video.width, video.height, video.duration_s,
               CAST(video.rate_numerator AS DOUBLE PRECISION) / video.rate_denominator
                   AS frame_rate,
               video.start_timecode
        FROM videos video
        JOIN sources source ON source.id = video.source_id
        LEFT JOIN jobs job ON job.source_id = source.id
        UNION ALL
        SELECT NULL, source.name, {_STATUS}, job.error, NULL, NULL, NULL, NULL, NULL
        FROM sources source
        JOIN jobs job ON job.source_id = source.id
        WHERE job.state <> 'done'
          AND NOT EXISTS (SELECT 1 FROM videos WHERE videos.source_id = source.id)
    """,
    "video_sources": """
        SELECT video_id, name AS source, external_id FROM sources WHERE video_id IS NOT NULL
        UNION ALL
        SELECT video.id, source.name, source.external_id
        FROM videos video
        JOIN sources source ON source.id = video.source_id
        WHERE source.video_id IS NULL
    """,
    "video_shots": """
        SELECT shot.id AS shot_id, shot.video_id, source.name AS source, shot.start_s, shot.end_s,
               shot.first_frame, shot.last_frame, shot.started_at
        FROM shots shot
        JOIN videos video ON video.id = shot.video_id
        JOIN sources source ON source.id = video.source_id
    """,
    "stream_gaps": """
        SELECT source.name AS source, gap.started_at, gap.ended_at, gap.cause
        FROM gaps gap
        JOIN sources source ON source.id = gap.source_id
        UNION ALL
        SELECT source.name, stream.seen_at, NULL, stream.error
        FROM streams stream
        JOIN sources source ON source.id = stream.source_id
        WHERE stream.error IS NOT NULL
    """,
    "shot_scores": """
        SELECT concept.name AS concept, shot.id AS shot_id,
               CAST(substr(score.digits, shot.position * 9 + 1, 9) AS DOUBLE PRECISION) / 1e9
                   AS score
        FROM shots shot
        JOIN scores score ON score.batch_id = shot.batch_id
        JOIN concepts concept ON concept.active_model_id = score.model_id
    """,
    # Subqueries rather than joins, so that only the rows that a query returns pay for them.
    "ranked_shots": """
        SELECT concept, rank, CAST(points AS DOUBLE PRECISION) / 1e9 AS score, shot_id,
               (SELECT source FROM video_shots WHERE video_shots.shot_id = entry.shot_id) AS source,
               (SELECT start_s FROM shots WHERE shots.id = entry.shot_id) AS start_s,
               (SELECT end_s FROM shots WHERE shots.id = entry.shot_id) AS end_s,
               (SELECT version FROM models WHERE models.id = entry.model_id) AS model_version
        FROM (
            SELECT concepts.name AS concept, active_model_id AS model_id, points, shot_id,
                   row_number() OVER (PARTITION BY concepts.name ORDER BY points DESC, shot_id)
                       AS rank
            FROM concepts
            JOIN rankings ON rankings.concept_id = concepts.id
        ) entry
        WHERE rank <= 2000
    """,
    "concept_models": """
        SELECT concept.name AS concept, model.version AS model_version,
               COALESCE(concept.active_model_id = model.id, FALSE) AS active,
               CAST(model.detectors AS TEXT) AS detectors, model.holdout_ap, model.trained_at
        FROM concepts concept
        JOIN models model ON model.concept_id = concept.id
    """,
}


def upgrade() -> None:
    op.create_table(
        "batches",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("job_id", sa.BigInteger()),
        sa.Column("video_id", KEY),
        sa.Column("spans", sa.JSON(), nullable=False),
        sa.Column("blob", sa.Text(), nullable=False),
        sa.Column("contents", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_batches_job_id", "batches", ["job_id"])
    op.create_index("ix_batches_video_id", "batches", ["video_id"])
    op.create_table(
        "collection", sa.Column("id", sa.Text(), nullable=False), sa.PrimaryKeyConstraint("id")
    )
    op.create_table(
        "concepts",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("key", KEY, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("text", sa.Text()),
        sa.Column("started", sa.Boolean()),
        sa.Column("removed", sa.Boolean(), nullable=False),
        sa.Column("active_model_id", sa.BigInteger()),
        sa.Column("pending_model_id", sa.BigInteger()),
        sa.Column("pending_job_id", sa.BigInteger()),
        sa.Column("cutoff_points", sa.Integer()),
        sa.Column("cutoff_shot_id", KEY),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("key"),
        sa.UniqueConstraint("name"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "feature_packs",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("batch_id", sa.BigInteger(), nullable=False),
        sa.Column("positions", sa.JSON(), nullable=False),
        sa.Column("blob", sa.Text(), nullable=False),
        sa.Column("contents", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_feature_packs_batch_id", "feature_packs", ["batch_id"])
    op.create_table(
        "gaps",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("source_id", sa.BigInteger(), nullable=False),
        sa.Column("started_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("ended_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("cause", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_table(
        "jobs",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("stage", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("queue", sa.Text(), nullable=False),
        sa.Column("priority", sa.Integer(), nullable=False),
        sa.Column("source_id", sa.BigInteger()),
        sa.Column("parent_id", sa.BigInteger()),
        sa.Column("payload", sa.JSON(), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("strikes", sa.Double(), nullable=False),
        sa.Column("owner", sa.Text()),
        sa.Column("error", sa.Text()),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("due_at", sa.Double(), nullable=False),
        sa.Column("sent_at", sa.Double()),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("source_id"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_jobs_children", "jobs", ["parent_id", "state"])
    op.create_index("ix_jobs_turn", "jobs", ["state", "queue", "priority", "id"])
    op.create_table(
        "labels",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("video_id", KEY, nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("start_s", sa.Double()),
        sa.Column("end_s", sa.Double()),
        sa.Column("concept_id", sa.BigInteger()),
        sa.Column("positive", sa.Boolean(), nullable=False),
        sa.Column("group_name", sa.Text()),
        sa.Column("split", sa.Text()),
        sa.Column("file_id", KEY),
        sa.Column("exhaustive", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_labels_concept_id", "labels", ["concept_id"])
    op.create_index("ix_labels_file_id", "labels", ["file_id"])
    op.create_index("ix_labels_video_id", "labels", ["video_id"])
    op.create_table(
        "models",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("concept_id", sa.BigInteger(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("blob", sa.Text(), nullable=False),
        sa.Column("detectors", sa.JSON(), nullable=False),
        sa.Column("vocabularies", sa.JSON(), nullable=False),
        sa.Column("method", sa.JSON(), nullable=False),
        sa.Column("labels_digest", sa.Text()),
        sa.Column("selected_digest", sa.Text()),
        sa.Column("selected_shots", sa.Integer()),
        sa.Column("validation_ap", sa.Double()),
        sa.Column("holdout_ap", sa.Double()),
        sa.Column("rejection", sa.Text()),
        sa.Column("replaced_model_id", sa.BigInteger()),
        sa.Column("trained_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("retired_at", sa.DateTime(timezone=True)),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("concept_id", "version"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "orphans",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("noticed_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "rankings",
        sa.Column("concept_id", sa.BigInteger(), nullable=False),
        sa.Column("points", sa.Integer(), nullable=False),
        sa.Column("shot_id", KEY, nullable=False),
    )
    op.create_index(
        "ix_rankings_order",
        "rankings",
        ["concept_id", sa.literal_column("points DESC"), "shot_id"],
        unique=True,
    )
    op.create_index("ix_rankings_shot_id", "rankings", ["shot_id"])
    op.create_table(
        "recordings",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("video_id", KEY, nullable=False),
        sa.Column("start_s", sa.Double(), nullable=False),
        sa.Column("keyframe_s", sa.Double()),
        sa.Column("recorded_at", sa.Double(), nullable=False),
        sa.Column("blob", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_recordings_recorded_at", "recordings", ["recorded_at"])
    op.create_index("ix_recordings_time", "recordings", ["video_id", "start_s"])
    op.create_table(
        "schedules",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("ran_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("name"),
    )
    op.create_table(
        "scores",
        sa.Column("batch_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("model_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("digits", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("batch_id", "model_id"),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "shots",
        sa.Column("id", KEY, nullable=False),
        sa.Column("video_id", KEY, nullable=False),
        sa.Column("batch_id", sa.BigInteger(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("first_frame", sa.Integer(), nullable=False),
        sa.Column("last_frame", sa.Integer(), nullable=False),
        sa.Column("start_s", sa.Double(), nullable=False),
        sa.Column("end_s", sa.Double(), nullable=False),
        sa.Column("started_at", sa.DateTime(timezone=True)),
        sa.Column("draw", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_shots_batch_id", "shots", ["batch_id"])
    op.create_index("ix_shots_draw", "shots", ["draw"])
    op.create_index("ix_shots_video_id", "shots", ["video_id"])
    op.create_table(
        "sketches",
        sa.Column("space", KEY, nullable=False),
        sa.Column("batch_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("shots", sa.Integer(), nullable=False),
        sa.Column("codes", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("space", "batch_id"),
    )
    op.create_index("ix_sketches_batch_id", "sketches", ["batch_id"])
    op.create_table(
        "sources",
        sa.Column("id", SERIAL, nullable=False),
        sa.Column("key", KEY, nullable=False),
        sa.Column("location", sa.LargeBinary(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("name_key", KEY, nullable=False),
        sa.Column("external_id", sa.Text()),
        sa.Column("follow_redirects", sa.Boolean(), nullable=False),
        sa.Column("stamp", sa.Text()),
        sa.Column("video_id", KEY),
        sa.PrimaryKeyConstraint("id"),
        sa.UniqueConstraint("key"),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_sources_external_id", "sources", ["external_id"])
    op.create_index("ix_sources_name_key", "sources", ["name_key"])
    op.create_index("ix_sources_video_id", "sources", ["video_id"])
    op.create_table(
        "streams",
        sa.Column("source_id", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("owner", sa.Text()),
        sa.Column("due_at", sa.Double(), nullable=False),
        sa.Column("video_id", KEY),
        sa.Column("batch_id", sa.BigInteger()),
        sa.Column("seen_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("error", sa.Text()),
        sa.Column("caught_up", sa.Boolean(), nullable=False),
        sa.Column("keyframes", sa.JSON(none_as_null=True)),
        sa.PrimaryKeyConstraint("source_id"),
    )
    op.create_table(
        "videos",
        sa.Column("id", KEY, nullable=False),
        sa.Column("source_id", sa.BigInteger(), nullable=False),
        sa.Column("width", sa.Integer(), nullable=False),
        sa.Column("height", sa.Integer(), nullable=False),
        sa.Column("duration_s", sa.Double(), nullable=False),
        sa.Column("rate_numerator", sa.BigInteger()),
        sa.Column("rate_denominator", sa.BigInteger()),
        sa.Column("start_timecode", sa.Text()),
        sa.Column("damage", sa.Text()),
        sa.Column("first_frames", sa.JSON(none_as_null=True)),
        sa.Column("views_version", sa.Integer(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("ix_videos_source_id", "videos", ["source_id"])
    op.create_table(
        "vocabularies",
        sa.Column("id", KEY, nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("blob", sa.Text(), nullable=False),
        sa.Column("sample", sa.JSON(), nullable=False),
        sa.Column("current", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.bulk_insert(sa.table("collection", sa.column("id")), [{"id": uuid.uuid4().hex[:12]}])
    for name, query in VIEWS.items():
        op.execute(f"CREATE VIEW {name} AS {query}")
