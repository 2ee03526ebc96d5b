"""Kinds of evidence, each with its own version."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    so_far = "keyframes@1 motion@1 tomographs@1"
    op.add_column("batches", sa.Column("kinds", sa.Text(), nullable=False, server_default=so_far))
    op.create_index("ix_batches_kinds", "batches", ["kinds"])
    op.create_table(
        "inherited_packs",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        sa.Column("batch_id", sa.BigInteger(), nullable=False, index=True),
        sa.Column("blob", sa.Text(), nullable=False),
        sa.Column("contents", sa.JSON(), nullable=False),
    )
