"""What a model was asked to be: the text that it was trained with, and who is promoting it."""

import hashlib

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

_DIGEST_LENGTH = 24  # The digest of the labels, which that of the text follows if there was one.

concepts = sa.table(
    "concepts", *map(sa.column, ["id", "text", "pending_model_id", "pending_job_id"])
)
models = sa.table("models", *map(sa.column, ["concept_id", "labels_digest", "text"]))
jobs = sa.table("jobs", sa.column("id"), sa.column("kind"), sa.column("payload", sa.JSON))


def upgrade() -> None:
    op.add_column("models", sa.Column("text", sa.Text()))
    _recover_texts(op.get_bind())
    _name_nominees(op.get_bind())


def _recover_texts(db: sa.Connection) -> None:
    """Only a concept's latest text was kept, so the models of earlier ones stay without."""
    digest = models.c.labels_digest
    db.execute(sa.update(models).where(sa.func.length(digest) == _DIGEST_LENGTH).values(text=""))
    for concept in db.execute(sa.select(concepts).where(concepts.c.text.is_not(None))).all():
        mark = hashlib.sha256(concept.text.encode()).hexdigest()[:8]
        same = models.c.concept_id == concept.id, sa.func.substr(digest, _DIGEST_LENGTH + 1) == mark
        db.execute(sa.update(models).where(*same).values(text=concept.text))


def _name_nominees(db: sa.Connection) -> None:
    promotions = sa.select(jobs.c.id, jobs.c.payload, concepts.c.id, concepts.c.pending_model_id)
    promotions = promotions.where(jobs.c.id == concepts.c.pending_job_id, jobs.c.kind == "promote")
    for job_id, payload, concept_id, model_id in db.execute(promotions).all():
        named = payload | {"concept_ids": [concept_id], "model_id": model_id}
        db.execute(sa.update(jobs).where(jobs.c.id == job_id).values(payload=named))
