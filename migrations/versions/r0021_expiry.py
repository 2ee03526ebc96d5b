"""How long footage has been kept and is to be, and the indexes that removing it needs."""

import time

import sqlalchemy as sa
from alembic import op

revision = "0021"
down_revision = "0020"

KEY = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")

_INGESTED = {
    "postgresql": "date_part('epoch', ingested_at)",
    "sqlite": "(julianday(ingested_at) - 2440587.5) * 86400",
}
# Where the day is not known, as for a second copy, it counts from the upgrade.
_HELD_SINCE = """
    UPDATE sources SET held_since = COALESCE(
        (SELECT {} FROM videos WHERE videos.id = sources.video_id AND source_id = sources.id), :now
    )
    WHERE video_id IS NOT NULL
"""


def upgrade() -> None:
    op.create_table(
        "watches",
        sa.Column("key", KEY, primary_key=True),
        sa.Column("name", sa.Text()),
        sa.Column("keep_days", sa.Double()),
        sa.Column("expired_videos", sa.BigInteger(), nullable=False, server_default="0"),
        sa.Column("expired_shots", sa.BigInteger(), nullable=False, server_default="0"),
        sa.Column("expired_at", sa.Double()),
    )
    op.add_column("sources", sa.Column("watch", KEY, nullable=False, server_default=""))
    op.add_column("sources", sa.Column("held_since", sa.Double()))
    op.add_column("videos", sa.Column("expired_s", sa.Double(), nullable=False, server_default="0"))
    dated = _HELD_SINCE.format(_INGESTED[op.get_bind().dialect.name])
    op.execute(sa.text(dated).bindparams(now=time.time()))

    op.create_index("ix_sources_age", "sources", ["watch", "held_since", "id"])
    op.create_index("ix_videos_arrival", "videos", ["source_id", "ingested_at"])
    op.create_index("ix_shots_time", "shots", ["video_id", "start_s"])
    op.drop_index("ix_videos_source_id")
    op.drop_index("ix_shots_video_id")
    for table, column in (
        ("batches", "blob"),
        ("inherited_packs", "blob"),
        ("feature_packs", "blob"),
        ("orphans", "noticed_at"),
        ("gaps", "source_id"),
        ("alerts", "source_id"),
    ):
        op.create_index(f"ix_{table}_{column}", table, [column])
