"""Workers that cannot do a job, and waits that outlast a wrong clock."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("wait_s", sa.Double(), nullable=False, server_default="0"))
    op.add_column("jobs", sa.Column("refused_by", sa.Text()))
    op.add_column("jobs", sa.Column("stuck", sa.Boolean(), nullable=False, server_default="0"))
    refused = sa.text("refused_by IS NOT NULL")
    op.create_index(
        "ix_jobs_refused",
        "jobs",
        ["state", "queue", "priority", "id"],
        sqlite_where=refused,
        postgresql_where=refused,
    )
    op.create_table(
        "workers",
        sa.Column("name", sa.Text(), primary_key=True),
        sa.Column("queues", sa.Text(), nullable=False),
        sa.Column("is_service", sa.Boolean(), nullable=False),
        sa.Column("due_at", sa.Double(), nullable=False),
        sa.Column("wait_s", sa.Double(), nullable=False),
        sa.Column("unfit", sa.Text()),
        sa.Column("unfit_at", sa.Double()),
    )
