"""Which words have been made of each video, and by which job."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"

_KEY = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "transcriptions",
        sa.Column("video_id", _KEY, primary_key=True),
        sa.Column("kind", _KEY, primary_key=True),
        sa.Column("job_id", sa.BigInteger(), index=True),
        sa.Column("mark", sa.Text(), nullable=False),
        sa.Column("until_s", sa.Double()),
    )
