"""Each model's batches in order of their best score."""

from alembic import op

revision = "0019"
down_revision = "0018"

# Rows from before 0008 claim the highest score that there is.
_TRUE_BEST = """
    UPDATE scores SET best = COALESCE((
        SELECT MAX(CAST(substr(scores.digits, win.position * 9 + 1, 9) AS INTEGER))
        FROM windows win WHERE win.batch_id = scores.batch_id
    ), best)
    WHERE best = 999999999
"""


def upgrade() -> None:
    op.execute(_TRUE_BEST)
    op.create_index("ix_scores_best", "scores", ["model_id", "best", "batch_id"])
