"""The first stages of training: which concepts to train, their vocabularies and features."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

import sqlalchemy as sa

from shotrank.errors import (
    ShotrankError,
    SourceUnavailableError,
    StorageUnavailableError,
    UnfitWorkerError,
)
from shotrank.evidence.batches import (
    Place,
    ShotsGoneError,
    again_if_shots_go,
    places_of,
    still_there,
)
from shotrank.evidence.codes import ensure_codes, feature_keys
from shotrank.evidence.losses import Inventory
from shotrank.features.catalogue import LANGUAGE, feature
from shotrank.jobs.work import Work
from shotrank.learning.few_labels import ENOUGH_GROUPS, ENOUGH_TO_DROP_TEXT
from shotrank.store import concepts as stored_concepts
from shotrank.store import jobs, tables, versions
from shotrank.store.database import Row, chunks
from shotrank.store.store import Store
from shotrank.store.tables import concepts, labels, models, sources
from shotrank.training.judgements import Examples, Judgements
from shotrank.training.method import Method, require_extra_for
from shotrank.training.vocabularies import (
    current_vocabularies,
    sample_to_learn_from,
    vocabulary_job,
)

SHOTS_PER_JOB = 64

NOT_THE_CONCEPTS_FAULT = (
    ShotsGoneError,
    SourceUnavailableError,
    StorageUnavailableError,
    UnfitWorkerError,
)
"""These never make a concept a skipped one: the stage is tried again, here or elsewhere."""

Plan = dict[str, Any]
"""What the later stages need to know of one concept."""


def plan(work: Work) -> None:
    """Freeze the examples of each concept that is due, and have missing vocabularies learned.

    The payload's `mode` is "manual" for every named concept, "retrain" for those whose labels
    changed, or "reselect" for those whose labels changed since their detectors were selected.
    """
    store, job = work.store, work.job
    if job.payload["mode"] != "manual":
        _supersede_failed_runs(store, job)
    with store.read() as db:
        waits_for_footage = job.payload["mode"] == "manual" and _labelled_footage_is_queued(db)
        if waits_for_footage or _must_wait_its_turn(db, job):
            with store.write() as writing:
                jobs.postpone(writing, job, delay_s=0.5)
            return
        judgements = Judgements(db)
        every_concept = stored_concepts.every(db)

    plans, skipped, held_out, inventory = [], {}, set(), Inventory(store)
    positives: dict[str, list[str]] = defaultdict(list)
    for concept in every_concept:
        examples = judgements.examples(concept.id)
        held_out.update(examples.shot_ids[examples.held_out].tolist())
        for shot_id in examples.shot_ids[examples.positive & ~examples.held_out].tolist():
            positives[shot_id].append(concept.name)
        if concept.id in (job.payload.get("concept_ids") or [concept.id]):
            try:
                plans += _plan_concept(store, job.payload, concept, examples, judgements, inventory)
            except NOT_THE_CONCEPTS_FAULT:
                raise
            except ShotrankError as error:
                skipped[concept.name] = str(error)

    sample = judgements.sample(held_out)
    wanted = {feature(name).vocabulary for each in plans for name in each["features"]}
    afresh = job.payload.get("new_vocabularies")
    children = [
        vocabulary_job(name, shots, positives)
        for name in sorted(filter(None, wanted))
        if (shots := sample if afresh else sample_to_learn_from(store, name, sample, held_out))
        is not None
    ]
    _withdraw_lost_nominees(store, every_concept, inventory)
    with store.write() as db:
        _adopt_stranded_nominees(db, job)
        jobs.advance(db, job, children, plans=plans, skipped=skipped)


def prepare(work: Work) -> None:
    """Have the whole pool computed for the judged shots, once for all concepts that share them."""
    store, job = work.store, work.job
    with store.read() as db:
        vocabulary_ids = current_vocabularies(db)
    shots_of_pool: dict[frozenset[str], set[str]] = defaultdict(set)
    for each in job.payload["plans"]:
        pool = frozenset(feature_keys(each["features"], vocabulary_ids).values())
        shots_of_pool[pool].update(load_examples(store, each).shot_ids.tolist())
    pools_of_shot: dict[str, list[frozenset[str]]] = defaultdict(list)
    for pool, shot_ids in shots_of_pool.items():
        for shot_id in shot_ids:
            pools_of_shot[shot_id].append(pool)
    needs: dict[tuple[frozenset[str], ...], list[Place]] = defaultdict(list)
    for shot_id, place in places_of(store, list(pools_of_shot)).items():
        needs[tuple(pools_of_shot[shot_id])].append(place)

    children = [
        ("features", {"keys": sorted(frozenset.union(*pools)), "places": some})
        for pools, places in needs.items()
        for some in chunks(sorted(places), SHOTS_PER_JOB)
    ]
    with store.write() as db:
        jobs.advance(db, job, children, vocabularies=vocabulary_ids)


@again_if_shots_go
def backfill_features(work: Work) -> None:
    payload = work.job.payload
    # Those that were reindexed meanwhile are computed in their new places when they are read.
    places = still_there(work.store, [Place(*place) for place in payload["places"]])
    ensure_codes(work.store, places, payload["keys"])
    with work.store.write() as db:
        jobs.complete(db, work.job, places=None, keys=None)


def load_examples(store: Store, concept_plan: Plan) -> Examples:
    return Examples(**store.blobs.get_arrays(concept_plan["examples"]))


def check_examples(examples: Examples, started: bool, text: str | None) -> None:
    """A concept that was started needs only its text, or a positive and any other shot."""
    if not started:
        examples.check_trainable()
    elif not text and not examples[~examples.held_out].has_both_classes:
        raise ShotrankError(
            "It needs an example outside the test split, and other footage to tell it from."
        )


def _plan_concept(
    store: Store,
    payload: jobs.Payload,
    concept: Row,
    examples: Examples,
    judgements: Judgements,
    inventory: Inventory,
) -> list[Plan]:
    """The concept's plan, or none if it is not due. Raises if it cannot be trained."""
    text = None if payload.get("features") else concept.text  # Experiments use labels alone.
    started = bool(concept.started and not payload.get("features"))
    check_examples(examples, started, text)
    with store.read() as db:
        own = sa.select(models).where(models.c.concept_id == concept.id)
        newest = db.execute(own.order_by(models.c.version.desc()).limit(1)).first()
        active = db.execute(own.where(models.c.id == concept.active_model_id)).first()
    mode = payload["mode"]
    digest = labels_digest = examples.digest()
    if text:
        digest += hashlib.sha256(text.encode()).hexdigest()[:8]
    is_lost = active is not None and not inventory.has_model(active)
    # A job that is retried still has its earlier plans, whose models it may not have promoted.
    retried = any(each["concept_id"] == concept.id for each in payload.get("plans", ()))
    if newest and mode != "manual" and not is_lost and not retried:
        known = (newest.labels_digest if mode == "retrain" else newest.selected_digest) or ""
        # A text that a rollback brought back is not a new one.
        text_is_active = active is not None and active.text == (text or "")
        if known == digest or (text_is_active and known.startswith(labels_digest)):
            return []

    first = Method("neural" if text else store.settings.detectors)
    method = (Method(**active.method) if active else first).changed(payload.get("options", {}))
    few = not payload.get("features") and _has_few_labels(examples, method, started, text)
    features: Sequence[str] = payload.get("features") or method.features
    selected_shots, refits = int((~examples.borrowed).sum()), None
    selected: dict[str, Any] = {"selected_digest": digest, "selected_shots": selected_shots}
    if few:
        # Unlabelled shots show what is ordinary, which a few chosen negatives cannot.
        examples, selected["selected_shots"] = judgements.examples(concept.id, borrow=True), 0
        if text and examples[~examples.held_out].has_both_classes:
            features = sorted({LANGUAGE, *features})
        elif text:  # It is all there is to go by.
            features, examples = [LANGUAGE], examples[examples.held_out]
    elif (
        mode == "retrain"
        and active
        and not is_lost
        and selected_shots < 2 * (active.selected_shots or 0)
        and len(active.detectors) < len(features)
    ):
        # Keeping the detectors spares a backfill, until the labels have outgrown their selection.
        features, refits = _with_sources(active.detectors), active.id
        selected = {name: getattr(active, name) for name in selected}
    require_extra_for(features)
    return [
        {
            "concept_id": concept.id,
            "concept": concept.name,
            "examples": store.blobs.put_arrays(asdict(examples)),
            "features": features,
            "few": few,
            "text": text,
            "refits": refits,
            "row": {"method": method.as_json(), "labels_digest": digest, **selected},
        }
    ]


def _has_few_labels(examples: Examples, method: Method, started: bool, text: str | None) -> bool:
    """Whether the learner for few labels is to stand in for the method's selection and fusion."""
    try:
        examples.check_trainable()
    except ShotrankError:
        return True
    groups = examples.groups[examples.positive & ~examples.held_out]
    few = len(set(groups)) < ENOUGH_GROUPS or (bool(text) and len(groups) < ENOUGH_TO_DROP_TEXT)
    left_to_us = not (method.selection or method.fusion or method.keep)
    return few and left_to_us and (started or LANGUAGE in method.features)


def _with_sources(names: Iterable[str]) -> list[str]:
    """The features, and those on which their detectors are trained."""
    return sorted({each for name in names for each in (name, feature(name).trained_on) if each})


def _must_wait_its_turn(db: sa.Connection, job: jobs.Job) -> bool:
    """A model is judged against what its concept's earlier trainings and promotions leave."""
    earlier = sa.select(tables.jobs.c.payload).where(
        (jobs.unfinished("train") & (tables.jobs.c.id < job.id)) | jobs.unfinished("promote")
    )
    own = set(job.payload.get("concept_ids", ()))
    others = (payload.get("concept_ids") for payload in db.scalars(earlier))
    return any(not own or not other or not own.isdisjoint(other) for other in others)


def _labelled_footage_is_queued(db: sa.Connection) -> bool:
    queued = (
        sa.select(tables.jobs.c.id)
        .join(sources, sources.c.id == tables.jobs.c.source_id)
        .where(tables.jobs.c.state.in_(jobs.OPEN), sources.c.video_id.is_(None))
        .where(sources.c.name.in_(sa.select(labels.c.source)))
    )
    return db.scalar(queued.limit(1)) is not None


def _supersede_failed_runs(store: Store, job: jobs.Job) -> None:
    """A scheduled run does all that earlier ones left, so a lasting fault is one failed job."""
    row = tables.jobs.c
    failed = row.state == "failed", row.queue == "training", row.kind == "train"
    with store.write() as db:
        found = db.execute(sa.select(row.id, row.payload).where(*failed)).all()
        for some in chunks([key for key, own in found if own["mode"] == job.payload["mode"]]):
            jobs.discard(db, sa.and_(row.id.in_(some), *failed))


def _withdraw_lost_nominees(store: Store, found: Sequence[Row], inventory: Inventory) -> None:
    """They could never be rescored, and every ingest would fail on them."""
    with store.read() as db:
        nominees = [
            versions.get_model(db, own.pending_model_id) for own in found if own.pending_model_id
        ]
    for model in nominees:
        if model and not inventory.has_model(model):
            with store.write("exclusive") as db:
                versions.withdraw_nominee(db, model.id)


def _adopt_stranded_nominees(db: sa.Connection, job: jobs.Job) -> None:
    """Finish the promotions of jobs that failed on the way."""
    stranded = ~sa.exists().where(
        tables.jobs.c.id == concepts.c.pending_job_id, tables.jobs.c.state.in_(jobs.OPEN)
    )
    db.execute(
        sa.update(concepts)
        .where(concepts.c.pending_model_id.is_not(None), stranded)
        .values(pending_job_id=job.id)
    )
