"""A concept's model versions, and the switch from one to the next."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, NamedTuple

import sqlalchemy as sa

from shotrank.errors import NotFoundError
from shotrank.flows import Promote
from shotrank.store import rankings
from shotrank.store.database import Now, Row
from shotrank.store.jobs import NEW, OPEN, payloads
from shotrank.store.public import Utc, records
from shotrank.store.tables import batches, concepts, jobs, models, scores

# As one row of text, since each video asks several times and there may be a thousand concepts.
_IN_FORCE = sa.select(
    *(
        sa.func.coalesce(sa.func.aggregate_strings(sa.cast(column, sa.Text), " "), "")
        for column in concepts.c["active_model_id", "pending_model_id"]
    )
)


class Tally(NamedTuple):
    """Of some hold-out shots, how many are positive and judged present, present, and positive."""

    hits: int
    present: int
    positives: int

    @property
    def precision(self) -> float | None:
        return self.hits / self.present if self.present else None

    @property
    def recall(self) -> float | None:
        return self.hits / self.positives if self.positives else None


TALLIED = {f"holdout_{name}": name for name in ("precision", "recall", *Tally._fields)}
"""The columns of a model's row that hold its tally."""


@dataclass(frozen=True)
class ModelVersion:
    """One version of a concept's model.

    Attributes:
        state: "active", "pending" while stored shots are rescored for it, "rejected" by the
            promotion check for the `reason` given, or "inactive".
        validation_ap: Out of fold on the training labels. Selection saw those, so it is high.
        text: The concept's, when it was trained.
        threshold: The least score that means present. An inactive model keeps its last.
        holdout_precision, holdout_recall: At that threshold, `holdout_hits` over the hold-out
            shots that are judged present, and over those that are positive.
        background: How many unlabelled windows it learned from. None for a model of 0.1.0.
        positives, scenes: What it rests on: the positive shots that it learned from, and in how
            many scenes they are. None for a model of 0.1.0.
    """

    concept: str
    version: int
    state: str
    reason: str | None
    detectors: list[str]
    method: dict[str, Any]
    holdout_ap: float | None
    validation_ap: float | None
    trained_at: datetime
    text: str | None
    threshold: float
    holdout_precision: float | None
    holdout_recall: float | None
    holdout_hits: int | None
    holdout_present: int | None
    holdout_positives: int | None
    background: int | None
    positives: int | None
    scenes: int | None


_VERSIONS = (
    sa.select(
        concepts.c.name,
        models.c.version,
        sa.case(
            (models.c.id == concepts.c.active_model_id, "active"),
            (models.c.id == concepts.c.pending_model_id, "pending"),
            (models.c.rejection.is_not(None), "rejected"),
            else_="inactive",
        ),
        *models.c["rejection", "detectors", "method", "holdout_ap", "validation_ap"],
        sa.type_coerce(models.c.trained_at, Utc()),
        sa.func.nullif(models.c.text, ""),
        *models.c["threshold", *TALLIED, "background", "positives", "scenes"],
    )
    .join_from(models, concepts, concepts.c.id == models.c.concept_id)
    .order_by(concepts.c.key, models.c.version)
)


def of_concept(db: sa.Connection, concept_id: int | None) -> list[ModelVersion]:
    """Every version of a concept's model, or of all."""
    own = models.c.concept_id == concept_id if concept_id else sa.true()
    return records(db, ModelVersion, _VERSIONS.where(own))


def shown(db: sa.Connection, model_ids: Sequence[int]) -> list[ModelVersion]:
    return records(db, ModelVersion, _VERSIONS.where(models.c.id.in_(model_ids)))


def newest(db: sa.Connection, concept_id: int) -> Row | None:
    own = sa.select(models).filter_by(concept_id=concept_id)
    return db.execute(own.order_by(models.c.version.desc()).limit(1)).first()


def find_model(db: sa.Connection, concept: Row, version: int | None) -> Row:
    """A model by its version, or else the active one."""
    which = models.c.version == version if version else models.c.id == concept.active_model_id
    model = db.execute(sa.select(models).where(models.c.concept_id == concept.id, which)).first()
    if model is None:
        wanted = f"model {version}" if version else "active model yet"
        raise NotFoundError(f"{concept.name!r} has no {wanted}. See `shotrank models list`.")
    return model


def get_model(db: sa.Connection, model_id: int | None) -> Row | None:
    return db.execute(sa.select(models).where(models.c.id == model_id)).first()


def models_in_force(db: sa.Connection) -> tuple[int, ...]:
    """The models that new shots are scored by: the active ones, and those about to be."""
    return tuple(sorted(map(int, set(" ".join(db.execute(_IN_FORCE).one()).split()))))


def add_model(db: sa.Connection, concept_id: int, **values: Any) -> Row:
    """Store a concept's next version. Needs the exclusive lock."""
    latest = sa.select(sa.func.max(models.c.version)).where(models.c.concept_id == concept_id)
    row = values | {"version": (db.scalar(latest) or 0) + 1, "trained_at": datetime.now(UTC)}
    return db.execute(sa.insert(models).returning(models), row | {"concept_id": concept_id}).one()


def set_threshold(db: sa.Connection, model_id: int, threshold: float, tally: Tally | None) -> None:
    figures = {column: tally and getattr(tally, name) for column, name in TALLIED.items()}
    db.execute(sa.update(models).filter_by(id=model_id), figures | {"threshold": threshold})


def nominate(db: sa.Connection, model: Row, job_id: int) -> None:
    """Have new shots scored by a model too, until the job promotes it. The latest one wins.

    Needs the exclusive lock, so that every shot is either published before this, and is then
    rescored by the job, or is scored by the model on its way in.
    """
    concept = concepts.c.id == model.concept_id
    db.execute(
        sa.update(concepts).where(concept).values(pending_model_id=model.id, pending_job_id=job_id)
    )
    _mark_retired(db, model.id)  # In case it never becomes active.


def withdraw_nominee(db: sa.Connection, model_id: int) -> None:
    pending = sa.update(concepts).where(concepts.c.pending_model_id == model_id)
    db.execute(pending.values(pending_model_id=None, pending_job_id=None))


def is_overruled(db: sa.Connection, concept_id: int, job_id: int) -> bool:
    """Whether a user has chosen the concept's model since a job was queued, or last retried."""
    queued_at = sa.select(jobs.c.created_at).where(jobs.c.id == job_id).correlate(None)
    later = sa.tuple_(jobs.c.created_at, jobs.c.id) > sa.tuple_(queued_at.scalar_subquery(), job_id)
    later &= jobs.c.created_at <= Now()  # A clock that was ahead must not overrule for days.
    # In terms that the index can answer.
    standing = jobs.c.state.in_((*OPEN, "done")), jobs.c.queue == "training", jobs.c.priority == NEW
    return any(
        concept_id in it.concept_ids for it in payloads(db, Promote, *standing, later).values()
    )


def adopt_stranded_nominees(db: sa.Connection, job_id: int) -> None:
    """Have a job finish the promotions of those that failed on the way."""
    tended = sa.exists().where(jobs.c.id == concepts.c.pending_job_id, jobs.c.state.in_(OPEN))
    stranded = sa.update(concepts).where(concepts.c.pending_model_id.is_not(None), ~tended)
    db.execute(stranded.values(pending_job_id=job_id))


def nominees(db: sa.Connection, job_id: int) -> list[int]:
    pending = sa.select(concepts.c.pending_model_id).where(concepts.c.pending_job_id == job_id)
    return sorted(db.scalars(pending))


def unscored_batches(db: sa.Connection, model_ids: list[int]) -> list[int]:
    """The published batches that lack the scores of any of these models."""
    published = sa.select(batches.c.id).where(batches.c.video_id.is_not(None))
    scored = sa.exists().where(scores.c.batch_id == batches.c.id)
    lacking = (published.where(~scored.where(scores.c.model_id == it)) for it in model_ids)
    return sorted({batch_id for query in lacking for batch_id in db.scalars(query)})


def switch(db: sa.Connection, model_id: int, job_id: int, *, rollback: bool) -> bool:
    """Make a fully scored nominee active and rank by it. Needs the exclusive lock.

    Args:
        rollback: None for a training, which may have taken the nominee over from a failed one.

    Returns:
        Whether it was still the job's nominee.
    """
    nominated = (concepts.c.pending_model_id == model_id) & (concepts.c.pending_job_id == job_id)
    concept = db.execute(sa.select(concepts).where(nominated)).first()
    if concept is None:
        return False
    if rollback is None and (active := get_model(db, concept.active_model_id)):
        rollback = active.replaced_model_id == model_id
    _mark_retired(db, concept.active_model_id)
    changes: dict[str, Any] = {"retired_at": None, "rejection": None}
    if not rollback and concept.active_model_id != model_id:
        changes["replaced_model_id"] = concept.active_model_id
    db.execute(sa.update(models).where(models.c.id == model_id), changes)
    db.execute(
        sa.update(concepts)
        .where(nominated)
        .values(active_model_id=model_id, pending_model_id=None, pending_job_id=None)
    )
    rankings.rebuild(db, concept.id)
    return True


def restore_text(db: sa.Connection, model_id: int) -> None:
    """Give a concept the text that a model was trained with, so that retraining keeps to it."""
    if (model := get_model(db, model_id)) and model.text is not None:
        own = concepts.c.id == model.concept_id
        db.execute(sa.update(concepts).where(own).values(text=model.text or None))


def _mark_retired(db: sa.Connection, model_id: int | None) -> None:
    db.execute(sa.update(models).where(models.c.id == model_id), {"retired_at": datetime.now(UTC)})
