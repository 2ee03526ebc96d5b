"""Concepts, their models and their rankings."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from shotrank.api.browse import Borderline
from shotrank.api.concepts import Concept
from shotrank.api.results import TopShot
from shotrank.api.training import Evaluation, OpenTraining, Training
from shotrank.store.versions import ModelVersion
from shotrank_workers.web.common import (
    MAX_SHOTS_NAMED,
    Count,
    Key,
    Name,
    Offset,
    Serial,
    Served,
    Started,
    Text,
)
from shotrank_workers.web.filters import After, Filtered

router = APIRouter(tags=["concepts"])

Share = Annotated[float, Field(ge=0, le=1)]


class Named(BaseModel):
    concept: Name


class NewConcept(Named):
    text: Text | None = None
    examples: list[Key] = Field(default=[], max_length=MAX_SHOTS_NAMED, description="Shot ids")
    extend: bool | None = Field(default=None, description="Add to the concept of that name")


class Renaming(Named):
    new_name: Name


class Decision(Named, extra="forbid"):
    """Give one of the two, or neither to return to each model's own threshold."""

    precision: Share | None = None
    threshold: Share | None = None


class Version(Named):
    version: Serial


class ToTrain(BaseModel):
    concepts: list[Name] = Field(default=[], description="By default, all")


@router.get("/concepts")
def list_concepts(collection: Served) -> list[Concept]:
    return collection.concepts.list()


@router.get("/concept")
def get_concept(collection: Served, concept: Name) -> Concept:
    return collection.concepts.get(concept)


@router.post("/concepts", status_code=202)
def add_concept(collection: Served, new: NewConcept) -> Started:
    """Start a concept from a description, from example shots, or from both."""
    # Only stored shots: the collection would take any other string for a path.
    examples = [collection.videos.shot(shot_id).shot_id for shot_id in new.examples]
    job_id = collection.concepts.add(
        new.concept, text=new.text, examples=examples, extend=new.extend, wait=False
    )
    return Started(job_id)


@router.post("/concepts/set")
def set_concept(collection: Served, wish: Decision) -> Concept:
    """Move where a concept says yes, for this model and all later ones. Nothing is retrained."""
    return collection.concepts.set(wish.concept, precision=wish.precision, threshold=wish.threshold)


@router.patch("/concept")
def rename_concept(collection: Served, change: Renaming) -> Concept:
    collection.concepts.rename(change.concept, change.new_name)
    return collection.concepts.get(change.new_name)


@router.delete("/concept", status_code=204)
def remove_concept(collection: Served, concept: Name) -> None:
    """Remove a concept's models and ranking. Its labels are kept."""
    collection.concepts.remove(concept)


@router.get("/ranking")
def get_ranking(
    collection: Served,
    concept: Name,
    filters: Filtered,
    n: Count = 100,
    offset: Offset = 0,
    after: After = None,
) -> list[TopShot]:
    return collection.top(concept, n, offset=offset, after=after, wait=False, **filters)


@router.get("/borderline")
def get_borderline(
    collection: Served, concept: Name, score: Share, n: Annotated[int, Query(ge=1, le=200)] = 12
) -> Borderline:
    """The `n` shots on each side of a score, each `present` as if that were the threshold."""
    return collection.browse.borderline(concept, score, n)


@router.get("/models")
def list_models(collection: Served, concept: Name) -> list[ModelVersion]:
    return collection.models.list(concept)


@router.get("/evaluation")
def evaluate(collection: Served, concept: Name, version: Serial | None = None) -> Evaluation:
    """AP, precision and recall on today's hold-out labels, of a version or the active model."""
    return collection.evaluate(concept, version=version)[0]


@router.post("/models/promote", status_code=202)
def promote_model(collection: Served, model: Version) -> Started:
    return Started(collection.models.promote(model.concept, model.version, wait=False))


@router.post("/models/rollback", status_code=202)
def roll_back_model(collection: Served, named: Named) -> Started:
    return Started(collection.models.rollback(named.concept, wait=False))


@router.post("/training", status_code=202)
def train(collection: Served, chosen: ToTrain) -> Started:
    return Started(collection.train(*chosen.concepts, wait=False).job_id)


@router.get("/training")
def list_trainings(collection: Served) -> list[OpenTraining]:
    """The trainings that are queued or running, oldest first, without scheduled ones."""
    return collection.trainings()


@router.get("/training/{job_id}")
def get_training(collection: Served, job_id: Serial) -> Training:
    """The models that a training job has made, and why it skipped any concept."""
    return collection.training(job_id)
