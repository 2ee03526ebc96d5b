"""Where a concept is to say yes, how that does, and what footage its models have learned from."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    for name in ("asked_precision", "asked_threshold"):
        op.add_column("concepts", sa.Column(name, sa.Double()))
    op.add_column("concepts", sa.Column("footage", sa.JSON(none_as_null=True)))
    for name in ("holdout_hits", "holdout_present", "holdout_positives", "background"):
        op.add_column("models", sa.Column(name, sa.Integer()))
