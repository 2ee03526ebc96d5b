"""Start training, and say what came of it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from shotrank.errors import NotFoundError, ShotrankError
from shotrank.flows import FitConcept, Train
from shotrank.store import concepts, jobs, versions, vocabularies
from shotrank.store.store import Store
from shotrank.store.versions import ModelVersion


@dataclass(frozen=True)
class Training:
    """The models that a training job made, and why it skipped the concepts that it did.

    Attributes:
        notes: What else its user should know, such as a network that it went without.
    """

    job_id: int
    models: list[ModelVersion]
    skipped: dict[str, str]
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class OpenTraining:
    """A training that someone asked for and that has not ended. No `concepts` means all."""

    job_id: int
    concepts: list[str]


@dataclass(frozen=True)
class Evaluation:
    """How a model does on today's hold-out shots, from groups that it did not train on.

    Attributes:
        precision, recall: `hits` over `present`, and over `positives`.
        present: The shots that reach the `threshold`.
        hits: The positives among those.
    """

    concept: str
    model_version: int
    detectors: int
    positives: int
    shots: int
    ap: float | None
    threshold: float
    precision: float | None
    recall: float | None
    hits: int
    present: int


def check_options(store: Store, options: dict[str, Any]) -> dict[str, Any]:
    """Those of the options that say something about the method, if they make sense."""
    from shotrank.features.catalogue import encoder_of
    from shotrank.training.method import Method

    named = {name: options.get(name) for name in Method.__dataclass_fields__}
    given = {name: value for name, value in named.items() if value is not None}
    for name in Method.changed({"detectors": store.settings.detectors}, given).features:
        encoder_of(name).require()
    return given


def start(
    store: Store, names: Sequence[str], options: dict[str, Any], flow: Train | None = None
) -> int:
    given = check_options(store, options)
    with store.write() as db:
        if not concepts.every(db):
            raise ShotrankError("There is nothing to train. Run `shotrank labels import` first.")
        concept_ids = [concepts.find(db, name).id for name in names]
        return jobs.enqueue(db, replace(flow or Train(), concept_ids=concept_ids, options=given))


def report(store: Store, job_id: int) -> Training:
    with store.read() as db:
        if (training := jobs.get(db, Train, job_id)) is None:
            raise NotFoundError(f"There is no training job {job_id}.")
        fits = jobs.results(db, job_id, FitConcept)
        made = versions.shown(db, [fit.model_id for fit in fits if fit.model_id])
    skipped = {fit.concept: fit.skipped for fit in fits if fit.skipped}
    return Training(job_id, made, {**training.skipped, **skipped}, _notes(store, training))


def _notes(store: Store, training: Train) -> tuple[str, ...]:
    """They are about the video network that is in force, so an older job has none."""
    from shotrank.evidence.codes import load_vocabulary
    from shotrank.features.catalogue import VIDEO, encoder_of
    from shotrank.features.neural_video import why_left_out

    name = str(encoder_of(VIDEO).vocabulary)
    if any(VIDEO in plan.features for plan in training.plans):
        with store.read() as db:
            pin_id = vocabularies.current(db).get(name)
        if pin_id and pin_id == training.vocabularies.get(name):
            return why_left_out(load_vocabulary(store, pin_id), store.settings)
    return ()


def under_way(store: Store) -> list[OpenTraining]:
    with store.read() as db:
        trainings = jobs.requested(db, Train)
        names = {it.id: it.name for it in concepts.every(db)} if trainings else {}
    found = []
    for job_id, training in trainings.items():
        left = [names[key] for key in training.concept_ids if key in names]
        if (
            training.mode == "manual"
            and not training.features
            and (left or not training.concept_ids)
        ):
            found.append(OpenTraining(job_id, left))
    return found


def evaluate(store: Store, names: Sequence[str], version: int | None = None) -> list[Evaluation]:
    from shotrank.training.holdout import try_version
    from shotrank.training.judgements import Judgements

    with store.read() as db:
        chosen = [concepts.find(db, name) for name in names]
        chosen = chosen or [concept for concept in concepts.every(db) if concept.active_model_id]
        measured = [versions.find_model(db, concept, version) for concept in chosen]
        judgements = Judgements(db)
    rows = []
    for concept, model in zip(chosen, measured, strict=True):
        trial = try_version(store, model, judgements.examples(concept.id))
        tally = trial.tally(model.threshold)
        sizes = int(model.version), len(model.detectors), tally.positives, len(trial.scores)
        figures = trial.ap, float(model.threshold), tally.precision, tally.recall
        rows.append(Evaluation(concept.name, *sizes, *figures, tally.hits, tally.present))
    return rows
