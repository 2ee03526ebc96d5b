"""Small packs of features are kept in their rows."""

import sqlalchemy as sa
from alembic import op

revision = "0022"
down_revision = "0021"


def upgrade() -> None:
    op.add_column("feature_packs", sa.Column("codes", sa.LargeBinary()))
