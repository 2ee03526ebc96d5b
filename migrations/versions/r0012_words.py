"""Cues, their full-text index, and the view `video_text`."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"

_SERIAL = sa.BigInteger().with_variant(sa.Integer(), "sqlite")
_KEY = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")

_INDEX = {
    "sqlite": [
        """CREATE VIRTUAL TABLE passage_index USING fts5(
            terms, content='', detail=none, columnsize=0, tokenize="ascii tokenchars '_'"
        )"""
    ],
    "postgresql": [
        "CREATE TABLE passage_index (rowid BIGINT PRIMARY KEY, terms TSVECTOR NOT NULL)",
        "CREATE INDEX ix_passage_index_terms ON passage_index USING gin (terms)",
    ],
}

_VIDEO_TEXT = """
    SELECT cue.video_id, source.name AS source, cue.kind, cue.start_s, cue.end_s, cue.text
    FROM cues cue
    JOIN videos video ON video.id = cue.video_id
    JOIN sources source ON source.id = video.source_id
"""


def upgrade() -> None:
    op.create_table(
        "cues",
        sa.Column("id", _SERIAL, primary_key=True),
        sa.Column("video_id", _KEY, nullable=False),
        sa.Column("kind", _KEY, nullable=False),
        sa.Column("track", _KEY, nullable=False),
        sa.Column("start_s", sa.Double(), nullable=False),
        sa.Column("end_s", sa.Double(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("words", sa.JSON(none_as_null=True)),
    )
    op.create_index("ix_cues_time", "cues", ["video_id", "kind", "start_s"])
    op.create_table(
        "passages",
        sa.Column("id", _SERIAL, primary_key=True),
        sa.Column("video_id", _KEY, nullable=False),
        sa.Column("kind", _KEY, nullable=False),
        sa.Column("track", _KEY, nullable=False),
        sa.Column("minute", sa.Integer(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_index("ix_passages_time", "passages", ["video_id", "kind", "minute"])
    for statement in _INDEX[op.get_bind().dialect.name]:
        op.execute(statement)
    op.execute(f"CREATE VIEW video_text AS {_VIDEO_TEXT}")
    op.add_column("scores", sa.Column("wordless", sa.Text()))
