"""The passages of one kind, so that a search of screen text does not read past all the speech."""

from alembic import op

revision = "0024"
down_revision = "0023"


def upgrade() -> None:
    op.create_index("ix_passages_kind", "passages", ["kind", "video_id", "minute"])
