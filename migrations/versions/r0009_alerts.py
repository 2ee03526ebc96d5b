"""Rules for webhooks, and their outbox."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"

_SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_KEY = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "alert_rules",
        sa.Column("id", _SERIAL, primary_key=True),
        sa.Column("key", _KEY, nullable=False, unique=True),
        sa.Column("event", sa.Text(), nullable=False),
        sa.Column("concept_id", sa.BigInteger()),
        sa.Column("source", sa.LargeBinary()),
        sa.Column("url", sa.Text(), nullable=False),
        sa.Column("receiver", _KEY, nullable=False),
        sa.Column("webhook", sa.Text(), nullable=False),
        sa.Column("secret", sa.Text(), nullable=False),
        sa.Column("fenced", sa.Boolean(), nullable=False),
        sa.Column("quiet_s", sa.Double(), nullable=False),
        sa.Column("quiet_until", sa.Double(), nullable=False),
        sa.Column("quieted", sa.BigInteger(), nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "alerts",
        sa.Column("serial", _SERIAL, primary_key=True),
        sa.Column("id", _KEY, nullable=False, unique=True),
        sa.Column("rule_id", sa.BigInteger(), nullable=False),
        sa.Column("receiver", _KEY, nullable=False),
        sa.Column("source_id", sa.BigInteger(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("error", sa.Text()),
        sa.Column("failed", sa.Boolean(), nullable=False),
        sa.Column("held", sa.Boolean(), nullable=False),
        sa.Column("queued_at", sa.Double(), nullable=False),
        sa.Column("due_at", sa.Double(), nullable=False),
        sa.Column("wait_s", sa.Double(), nullable=False),
    )
    op.create_index("ix_alerts_turn", "alerts", ["receiver", "failed", "due_at", "serial"])
