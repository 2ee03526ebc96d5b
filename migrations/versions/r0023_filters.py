"""Indexes for the filters of a ranking, and `moments` that can be asked for by `source`."""

import sqlalchemy as sa
from alembic import op

revision = "0023"
down_revision = "0022"

_POINTS = "CAST(substr(score.digits, win.position * 9 + 1, 9) AS INTEGER)"
_OWN = "concept, video_id, source"

# From the inside out: the windows judged present; those that open a run; the run of each; and each
# run's peak. Every step is by concept, video and source, so a filter on any reaches the tables.
# SQLite keeps to the order of a CROSS JOIN, which skips the batches that have no such window.
# `best` is tested twice: in terms of its index, and as an equality, since PostgreSQL would expect a
# third of the batches to pass, and prepare for that by reading every video.
MOMENTS = f"""
    SELECT concept, CAST(points AS DOUBLE PRECISION) / 1e9 AS score, shot_id, video_id, source,
           start_s, end_s, model_version
    FROM (
        SELECT {_OWN}, points, shot_id, model_version, run_s AS start_s,
               MAX(end_s) OVER (PARTITION BY {_OWN}, run_s) AS end_s,
               row_number() OVER (PARTITION BY {_OWN}, run_s ORDER BY points DESC, start_s) AS place
        FROM (
            SELECT hit.*, MAX(opens_s) OVER (
                       PARTITION BY {_OWN} ORDER BY start_s ROWS UNBOUNDED PRECEDING
                   ) AS run_s
            FROM (
                SELECT concept.name AS concept, model.version AS model_version, batch.video_id,
                       source.name AS source, win.shot_id, win.start_s, win.end_s,
                       {_POINTS} AS points,
                       CASE WHEN NOT win.starts_take AND win.start_s = lag(win.end_s) OVER (
                           PARTITION BY concept.name, batch.video_id, source.name
                           ORDER BY win.start_s
                       ) THEN NULL ELSE win.start_s END AS opens_s
                FROM sources source
                JOIN videos video ON video.source_id = source.id
                JOIN batches batch ON batch.video_id = video.id
                CROSS JOIN concepts concept CROSS JOIN models model
                CROSS JOIN scores score CROSS JOIN windows win
                WHERE model.id = concept.active_model_id
                  AND score.batch_id = batch.id AND score.model_id = model.id
                  AND score.best >= CAST(model.threshold * 1e9 AS INTEGER) - 1
                  AND CASE WHEN CAST(score.best AS DOUBLE PRECISION) / 1e9 >= model.threshold
                      THEN 1 END = 1
                  AND win.batch_id = score.batch_id
                  AND CAST({_POINTS} AS DOUBLE PRECISION) / 1e9 >= model.threshold
            ) hit
        ) run
    ) peak
    WHERE place = 1
"""


def upgrade() -> None:
    is_live = sa.text("started_at IS NOT NULL")
    op.create_index(
        "ix_shots_started_at",
        "shots",
        ["started_at"],
        sqlite_where=is_live,
        postgresql_where=is_live,
    )
    op.create_index("ix_shots_length", "shots", [sa.text("(end_s - start_s)")])
    op.create_index("ix_videos_date", "videos", [sa.text("coalesce(recorded_at, ingested_at)")])
    op.create_index("ix_sources_name", "sources", ["name"], postgresql_using="spgist")
    if op.get_bind().dialect.name == "postgresql":
        op.execute(f"CREATE OR REPLACE VIEW moments AS {MOMENTS}")  # Grants are kept.
        op.execute("ANALYZE shots, videos")  # Or the planner knows nothing of the expressions.
    else:
        op.execute("DROP VIEW moments")
        op.execute(f"CREATE VIEW moments AS {MOMENTS}")
