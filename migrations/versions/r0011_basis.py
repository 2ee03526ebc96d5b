"""How many positives each model rests on, and in how many scenes they are."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    for name in ("positives", "scenes"):
        op.add_column("models", sa.Column(name, sa.Integer()))
