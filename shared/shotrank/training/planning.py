"""The first stages of training: which concepts to train, their vocabularies and features."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, replace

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
from shotrank.features.catalogue import LANGUAGE, encoder_of, trained_on
from shotrank.flows import FillFeatures, Plan, Promote, Provenance, Train
from shotrank.jobs.work import Work
from shotrank.learning.few_labels import ENOUGH_GROUPS, ENOUGH_TO_DROP_TEXT
from shotrank.store import concepts, jobs, labels, versions, vocabularies
from shotrank.store.database import Connection, Row, chunks
from shotrank.store.store import Store
from shotrank.training.judgements import Examples, Judgements
from shotrank.training.method import Method
from shotrank.training.vocabularies import sample_to_learn_from, vocabulary_job

SHOTS_PER_JOB = 64

NOT_THE_CONCEPTS_FAULT = (
    ShotsGoneError,
    SourceUnavailableError,
    StorageUnavailableError,
    UnfitWorkerError,
)
"""These never make a concept a skipped one: the stage is tried again, here or elsewhere."""


def plan(work: Work[Train]) -> None:
    """Freeze the examples of each concept that is due, and have missing vocabularies learned."""
    store, job, training = work.store, work.job, work.job.payload
    if training.mode != "manual":
        with store.write() as db:  # This run does all that they left: a lasting fault is one job.
            failed = jobs.requested(db, Train, ["failed"])
            jobs.dismiss(db, [key for key, it in failed.items() if it.mode == training.mode])
    with store.read() as db:
        waits_for_footage = training.mode == "manual" and labels.any_footage_queued(db)
        if waits_for_footage or _must_wait_its_turn(db, job):
            with store.write() as writing:
                jobs.postpone(writing, job, delay_s=0.5)
            return
        judgements = Judgements(db)
        every_concept = concepts.every(db)

    plans, skipped, held_out, inventory = [], {}, set(), Inventory(store)
    positives: dict[str, list[str]] = defaultdict(list)
    for concept in every_concept:
        examples = judgements.examples(concept.id)
        held_out.update(examples.shot_ids[examples.held_out].tolist())
        for shot_id in examples.shot_ids[examples.positive & ~examples.held_out].tolist():
            positives[shot_id].append(concept.name)
        if concept.id in (training.concept_ids or [concept.id]):
            try:
                if due := _plan_concept(store, training, concept, judgements, inventory):
                    plans.append(due)
            except NOT_THE_CONCEPTS_FAULT:
                raise
            except ShotrankError as error:
                skipped[concept.name] = str(error)

    sample = judgements.sample(held_out)
    wanted = {encoder_of(name).vocabulary for each in plans for name in each.features}
    afresh = training.new_vocabularies
    children = [
        vocabulary_job(name, shots, positives)
        for name in sorted(filter(None, wanted))
        if (shots := sample if afresh else sample_to_learn_from(store, name, sample, held_out))
        is not None
    ]
    _withdraw_lost_nominees(store, every_concept, inventory)
    with store.write() as db:
        versions.adopt_stranded_nominees(db, job.id)
        jobs.advance(db, job, replace(training, plans=plans, skipped=skipped), children)


def prepare(work: Work[Train]) -> None:
    """Have the whole pool computed for the judged shots, once for all concepts that share them."""
    store, job = work.store, work.job
    with store.read() as db:
        vocabulary_ids = vocabularies.current(db)
    shots_of_pool: dict[frozenset[str], set[str]] = defaultdict(set)
    for each in job.payload.plans:
        pool = frozenset(feature_keys(each.features, vocabulary_ids).values())
        shots_of_pool[pool].update(load_examples(store, each).shot_ids.tolist())
    pools_of_shot: dict[str, list[frozenset[str]]] = defaultdict(list)
    for pool, shot_ids in shots_of_pool.items():
        for shot_id in shot_ids:
            pools_of_shot[shot_id].append(pool)
    needs: dict[tuple[frozenset[str], ...], list[Place]] = defaultdict(list)
    for shot_id, place in places_of(store, list(pools_of_shot)).items():
        needs[tuple(pools_of_shot[shot_id])].append(place)

    children = [
        FillFeatures(keys=sorted(frozenset.union(*pools)), places=some)
        for pools, places in needs.items()
        for some in chunks(sorted(places), SHOTS_PER_JOB)
    ]
    with store.write() as db:
        jobs.advance(db, job, replace(job.payload, vocabularies=vocabulary_ids), children)


@again_if_shots_go
def backfill_features(work: Work[FillFeatures]) -> None:
    payload = work.job.payload
    # Those that were reindexed meanwhile are computed in their new places when they are read.
    places = still_there(work.store, [Place(*place) for place in payload.places])
    ensure_codes(work.store, places, payload.keys)
    with work.store.write() as db:
        jobs.complete(db, work.job, FillFeatures())


def load_examples(store: Store, concept_plan: Plan) -> Examples:
    return Examples(**store.blobs.get_arrays(concept_plan.examples))


def check_examples(examples: Examples, started: bool, text: str | None) -> None:
    """A concept that was started needs only its text, or a positive and any other shot."""
    if not started:
        examples.check_trainable()
    elif not text and not examples[~examples.held_out].has_both_classes:
        raise ShotrankError(
            "It needs an example outside the test split, and other footage to tell it from."
        )


def _is_due(store: Store, training: Train, concept: Row, examples: Examples) -> bool:
    """Whether a scheduled run has anything new for a concept."""
    with store.read() as db:
        newest = versions.newest(db, concept.id)
        active = versions.get_model(db, concept.active_model_id)
    # A job that is retried still has its earlier plans, whose models it may not have promoted.
    if newest is None or any(each.concept_id == concept.id for each in training.plans):
        return True
    known = (newest.labels_digest if training.mode == "retrain" else newest.selected_digest) or ""
    # A text that a rollback brought back is not a new one.
    text_is_active = active is not None and active.text == (concept.text or "")
    same_labels = text_is_active and known.startswith(examples.digest())
    return not (same_labels or known == _digest(examples, concept.text))


def _digest(examples: Examples, text: str | None) -> str:
    return examples.digest() + (hashlib.sha256(text.encode()).hexdigest()[:8] if text else "")


def _plan_concept(
    store: Store, training: Train, concept: Row, judgements: Judgements, inventory: Inventory
) -> Plan | None:
    """The concept's plan, if it is due. Raises if it cannot be trained."""
    is_experiment = bool(training.features)  # Experiments use labels alone.
    text, started = (None, False) if is_experiment else (concept.text, bool(concept.started))
    check_examples(examples := judgements.examples(concept.id), started, text)
    with store.read() as db:
        active = versions.get_model(db, concept.active_model_id)
    is_lost = active is not None and not inventory.has_model(active)
    if (
        training.mode != "manual"
        and not is_lost
        and not _is_due(store, training, concept, examples)
    ):
        return None

    first = {"detectors": "neural" if text else store.settings.detectors}
    method = Method.changed(active.method if active else first, training.options)
    features, refits = training.features or method.features, None
    digest, n_shots = _digest(examples, text), int((~examples.borrowed).sum())
    row = Provenance(
        method=method.as_json(),
        labels_digest=digest,
        selected_digest=digest,
        selected_shots=n_shots,
    )
    if few := not is_experiment and _has_few_labels(examples, method, started, text):
        # Unlabelled shots show what is ordinary, which a few chosen negatives cannot.
        examples, row["selected_shots"] = judgements.examples(concept.id, borrow=True), 0
        if text and examples[~examples.held_out].has_both_classes:
            features = sorted({LANGUAGE, *features})
        elif text:  # It is all there is to go by.
            features, examples = [LANGUAGE], examples[examples.held_out]
    elif (
        training.mode == "retrain" and active and not is_lost and _may_refit(active, row, features)
    ):
        features = sorted({*active.detectors, *trained_on(active.detectors).values()})
        refits = active.id
        row["selected_digest"] = active.selected_digest
        row["selected_shots"] = active.selected_shots
    for name in features:
        encoder_of(name).require()
    return Plan(
        concept_id=concept.id,
        concept=concept.name,
        examples=store.blobs.put_arrays(asdict(examples)),
        features=features,
        few=few,
        text=text,
        refits=refits,
        row=row,
    )


def _may_refit(active: Row, row: Provenance, features: Sequence[str]) -> bool:
    """Keeping the detectors spares a backfill, until the labels have outgrown their selection."""
    outgrown = (row["selected_shots"] or 0) >= 2 * (active.selected_shots or 0)
    return not outgrown and len(active.detectors) < len(features)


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


def _must_wait_its_turn(db: Connection, job: jobs.Job[Train]) -> bool:
    """A model is judged against what its concept's earlier trainings and promotions leave."""
    others = [it.concept_ids for key, it in jobs.requested(db, Train).items() if key < job.id]
    others += [it.concept_ids for it in jobs.requested(db, Promote).values()]
    own = set(job.payload.concept_ids)
    return any(not own or not other or not own.isdisjoint(other) for other in others)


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
