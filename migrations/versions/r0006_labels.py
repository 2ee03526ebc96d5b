"""Where each label came from, concepts' former names, and the view `shot_labels`."""

import time

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

KEY = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")

# Each branch has the concept's name, so that a filter on it narrows all three.
SHOT_LABELS = """
    SELECT concept, shot_id, MAX(CASE WHEN positive THEN 1 ELSE 0 END) = 1 AS positive
    FROM (
        SELECT concepts.name AS concept, coverage.shot_id, coverage.positive
        FROM concepts JOIN coverage ON coverage.concept_id = concepts.id
        WHERE NOT concepts.removed
        UNION ALL
        SELECT concepts.name, coverage.shot_id, FALSE
        FROM concepts JOIN coverage ON coverage.concept_id IS NULL
        WHERE NOT concepts.removed
        UNION ALL
        SELECT concepts.name, coverage.shot_id, FALSE
        FROM (SELECT DISTINCT scope, concept_id FROM labels WHERE scope IS NOT NULL) peer
        CROSS JOIN concepts CROSS JOIN coverage
        WHERE concepts.id = peer.concept_id AND NOT concepts.removed AND coverage.scope = peer.scope
    ) said
    GROUP BY concept, shot_id
"""


def upgrade() -> None:
    op.create_table(
        "label_files",
        sa.Column("id", KEY, primary_key=True),
        sa.Column("name", sa.Text()),
        sa.Column("path", sa.LargeBinary()),
        sa.Column("is_export", sa.Boolean(), nullable=False),
        sa.Column("concept_ids", sa.JSON(), nullable=False),
        sa.Column("imported_at", sa.Double(), nullable=False),
    )
    op.create_table(
        "former_names",
        sa.Column("key", KEY, primary_key=True),
        sa.Column("concept_id", sa.BigInteger(), nullable=False),
    )
    op.create_table(
        "draws",
        sa.Column("video_id", KEY, primary_key=True),
        sa.Column("concept_id", sa.BigInteger(), primary_key=True, autoincrement=False),
        sa.Column("start_s", sa.Double(), primary_key=True),
    )
    op.add_column("labels", sa.Column("scope", KEY))
    op.add_column(
        "labels", sa.Column("correction", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.execute("UPDATE labels SET scope = file_id WHERE exhaustive")
    op.execute("UPDATE labels SET correction = TRUE WHERE file_id IS NULL")
    op.execute(
        "INSERT INTO label_files (id, is_export, concept_ids, imported_at) "
        f"SELECT file_id, FALSE, '{{}}', {time.time()} FROM labels WHERE file_id IS NOT NULL "
        "GROUP BY file_id"
    )
    op.execute("ALTER TABLE labels DROP COLUMN exhaustive")
    op.create_index("ix_labels_scope", "labels", ["scope", "concept_id"])
    op.create_table(
        "coverage",
        sa.Column("label_id", sa.BigInteger(), nullable=False),
        sa.Column("shot_id", KEY, nullable=False),
        sa.Column("video_id", KEY, nullable=False),
        sa.Column("concept_id", sa.BigInteger()),
        sa.Column("positive", sa.Boolean(), nullable=False),
        sa.Column("scope", KEY),
    )
    op.create_index("ix_coverage_video_id", "coverage", ["video_id"])
    op.create_index("ix_coverage_concept", "coverage", ["concept_id", "shot_id"])
    op.create_index("ix_coverage_scope", "coverage", ["scope", "shot_id"])
    op.execute(f"CREATE VIEW shot_labels AS {SHOT_LABELS}")
