"""Windows, thresholds, and the view `moments`. Each stored shot is its own only window."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

KEY = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")

_POINTS = "CAST(substr(score.digits, win.position * 9 + 1, 9) AS INTEGER)"
_OF_SHOT = """win.batch_id = shot.batch_id
    AND win.position >= shot.position AND win.position < shot.position + shot.n_windows"""
_PEAK = """
    FROM windows win
    WHERE win.batch_id = (SELECT batch_id FROM shots WHERE shots.id = entry.shot_id)
      AND win.position = entry.peak
"""

VIEWS = {
    "shot_scores": f"""
        SELECT concept.name AS concept, shot.id AS shot_id,
               CAST(CASE WHEN shot.n_windows = 1
                    THEN CAST(substr(score.digits, shot.position * 9 + 1, 9) AS INTEGER)
                    ELSE (SELECT MAX({_POINTS}) FROM windows win WHERE {_OF_SHOT})
                    END AS DOUBLE PRECISION) / 1e9 AS score
        FROM shots shot
        JOIN scores score ON score.batch_id = shot.batch_id
        JOIN concepts concept ON concept.active_model_id = score.model_id
    """,
    # Subqueries rather than joins, so that only the rows that a query returns pay for them.
    "ranked_shots": f"""
        SELECT concept, rank, CAST(points AS DOUBLE PRECISION) / 1e9 AS score, shot_id,
               (SELECT source FROM video_shots WHERE video_shots.shot_id = entry.shot_id) AS source,
               (SELECT start_s FROM shots WHERE shots.id = entry.shot_id) AS start_s,
               (SELECT end_s FROM shots WHERE shots.id = entry.shot_id) AS end_s,
               (SELECT version FROM models WHERE models.id = entry.model_id) AS model_version,
               (SELECT win.peak_start_s {_PEAK}) AS peak_start_s,
               (SELECT win.peak_end_s {_PEAK}) AS peak_end_s,
               CAST(points AS DOUBLE PRECISION) / 1e9
                   >= (SELECT threshold FROM models WHERE models.id = entry.model_id) AS present
        FROM (
            SELECT concepts.name AS concept, active_model_id AS model_id, points, shot_id, peak,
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
               CAST(model.detectors AS TEXT) AS detectors, model.holdout_ap, model.trained_at,
               model.threshold, model.holdout_precision, model.holdout_recall
        FROM concepts concept
        JOIN models model ON model.concept_id = concept.id
    """,
    # From the inside out: the windows judged present; those that open a run; the run of each; and
    # each run's peak. Every step is by concept and video, so a filter on either reaches the tables.
    # SQLite keeps to the order of a CROSS JOIN, which skips the batches that have no such window.
    "moments": f"""
        SELECT concept, CAST(points AS DOUBLE PRECISION) / 1e9 AS score, shot_id, video_id,
               (SELECT source FROM video_shots WHERE video_shots.shot_id = peak.shot_id) AS source,
               start_s, end_s, model_version
        FROM (
            SELECT concept, points, shot_id, video_id, model_version, run_s AS start_s,
                   MAX(end_s) OVER (PARTITION BY concept, video_id, run_s) AS end_s,
                   row_number() OVER (
                       PARTITION BY concept, video_id, run_s ORDER BY points DESC, start_s
                   ) AS place
            FROM (
                SELECT hit.*, MAX(opens_s) OVER (
                           PARTITION BY concept, video_id ORDER BY start_s ROWS UNBOUNDED PRECEDING
                       ) AS run_s
                FROM (
                    SELECT concept.name AS concept, model.version AS model_version, batch.video_id,
                           win.shot_id, win.start_s, win.end_s, {_POINTS} AS points,
                           CASE WHEN NOT win.starts_take AND win.start_s = lag(win.end_s) OVER (
                               PARTITION BY concept.name, batch.video_id ORDER BY win.start_s
                           ) THEN NULL ELSE win.start_s END AS opens_s
                    FROM concepts concept CROSS JOIN models model CROSS JOIN batches batch
                    CROSS JOIN scores score CROSS JOIN windows win
                    WHERE model.id = concept.active_model_id AND batch.video_id IS NOT NULL
                      AND score.batch_id = batch.id AND score.model_id = model.id
                      AND CAST(score.best AS DOUBLE PRECISION) / 1e9 >= model.threshold
                      AND win.batch_id = score.batch_id
                      AND CAST({_POINTS} AS DOUBLE PRECISION) / 1e9 >= model.threshold
                ) hit
            ) run
        ) peak
        WHERE place = 1
    """,
}


def upgrade() -> None:
    op.create_table(
        "windows",
        sa.Column("batch_id", sa.BigInteger(), primary_key=True, autoincrement=False),
        sa.Column("position", sa.Integer(), primary_key=True, autoincrement=False),
        sa.Column("shot_id", KEY, nullable=False),
        sa.Column("video_id", KEY, nullable=False, index=True),
        sa.Column("start_s", sa.Double(), nullable=False),
        sa.Column("end_s", sa.Double(), nullable=False),
        sa.Column("peak_start_s", sa.Double(), nullable=False),
        sa.Column("peak_end_s", sa.Double(), nullable=False),
        sa.Column("starts_take", sa.Boolean(), nullable=False),
        sqlite_with_rowid=False,
    )
    op.execute(
        "INSERT INTO windows "
        "SELECT batch_id, position, id, video_id, start_s, end_s, start_s, end_s, TRUE FROM shots"
    )
    op.add_column("shots", sa.Column("n_windows", sa.Integer(), nullable=False, server_default="1"))
    version = sa.Column("windows_version", sa.Integer(), nullable=False, server_default="0")
    op.add_column("videos", version)
    op.execute(
        "UPDATE videos SET windows_version = 1 "
        "WHERE id NOT IN (SELECT video_id FROM shots WHERE end_s - start_s > 8.000001)"
    )
    best = sa.Column("best", sa.Integer(), nullable=False, server_default="999999999")
    op.add_column("scores", best)
    op.add_column("rankings", sa.Column("peak", sa.Integer()))
    op.execute("UPDATE rankings SET peak = (SELECT position FROM shots WHERE id = shot_id)")
    for name in ("threshold", "holdout_precision", "holdout_recall"):
        op.add_column("models", sa.Column(name, sa.Double()))

    for name, query in VIEWS.items():
        if op.get_bind().dialect.name == "postgresql":  # Grants, and views over ours, are kept.
            op.execute(f"CREATE OR REPLACE VIEW {name} AS {query}")
        else:
            op.execute(f"DROP VIEW IF EXISTS {name}")
            op.execute(f"CREATE VIEW {name} AS {query}")
