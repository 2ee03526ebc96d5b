"""The first stages of training: which concepts to train, their vocabularies and features."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cached_property

import numpy as np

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
from shotrank.features.catalogue import LANGUAGE, LOOKS, encoder_of, trained_on
from shotrank.flows import FillFeatures, Plan, Promote, Provenance, Train
from shotrank.jobs.work import Work
from shotrank.store import background, concepts, jobs, labels, versions, vocabularies, windows
from shotrank.store.database import Connection, Row, chunks
from shotrank.store.store import Store
from shotrank.training import schedule, unseen_text
from shotrank.training.costs import paid_for
from shotrank.training.judgements import MIN_NEGATIVES, Examples, Judgements
from shotrank.training.method import Method
from shotrank.training.syllabus import Syllabus
from shotrank.training.vocabularies import sample_to_learn_from, vocabulary_job

SHOTS_PER_JOB = 64
FEW_POSITIVES = 5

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
    planner = _Planner(store, training, inventory)
    positives: dict[str, list[str]] = defaultdict(list)
    for concept in every_concept:
        examples = judgements.examples(concept.id)
        held_out.update(examples.shot_ids[examples.held_out].tolist())
        for shot_id in examples.shot_ids[examples.positive & ~examples.held_out].tolist():
            positives[shot_id].append(concept.name)
        if concept.id in (training.concept_ids or [concept.id]):
            try:
                if due := planner.plan(concept, examples):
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
    with store.read() as db:
        paid = paid_for(db, plans)
    with store.write() as db:
        versions.adopt_stranded_nominees(db, job.id)
        jobs.advance(db, job, replace(training, plans=plans, skipped=skipped, paid=paid), children)


def prepare(work: Work[Train]) -> None:
    """Have the whole pool computed for the examples, once for all concepts that share them."""
    store, job = work.store, work.job
    with store.read() as db:
        vocabulary_ids = vocabularies.current(db)
    shots_of_pool: dict[frozenset[str], set[str]] = defaultdict(set)
    for each in job.payload.plans:
        pool = frozenset(feature_keys(each.features, vocabulary_ids).values())
        examples = load_examples(store, each)
        with store.read() as db:
            measured = windows.of_shots(db, examples.shot_ids[examples.held_out].tolist())
        shots_of_pool[pool].update(windows.window_id(it.shot_id, it.ordinal) for it in measured)
        shots_of_pool[pool].update(examples.shot_ids.tolist())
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
    return Examples.of_shots(**store.blobs.get_arrays(concept_plan.examples))


class _Planner:
    def __init__(self, store: Store, training: Train, inventory: Inventory) -> None:
        self._store, self._training, self._inventory = store, training, inventory
        with store.read() as db:  # Before any sample is drawn, so that no footage is overlooked.
            self._census = background.census(db)

    def plan(self, concept: Row, judged: Examples) -> Plan | None:
        """The concept's plan, if it is due. Raises if it cannot be trained."""
        training = self._training
        is_experiment = bool(training.features)  # Experiments use labels alone, and by shot.
        text = None if is_experiment else concept.text
        if is_experiment:
            judged.check_comparable()
        elif not text and not judged[~judged.held_out].positive.any():
            judged.check_trainable()
        with self._store.read() as db:
            active = versions.get_model(db, concept.active_model_id)
            digest = schedule.labels_digest(db, concept, judged)
            since_selection = training.mode == "reselect"
            is_due = schedule.has_new_labels(db, concept, digest, since_selection=since_selection)
            renews = schedule.has_new_footage(db, concept, judged, self._census)
        is_lost = active is not None and not self._inventory.has_model(active)
        # A job that is retried still has its earlier plans, whose models it may not have promoted.
        is_retried = any(each.concept_id == concept.id for each in training.plans)
        if not (training.mode == "manual" or is_due or renews or is_lost or is_retried):
            return None

        examples = self._middles(judged) if is_experiment else self._syllabus.examples(concept.id)
        if not text:
            examples.check_trainable()
        is_seen = bool(text) and not unseen_text.is_unseen(self._store, active, training.options)
        first = {"detectors": "neural" if is_seen else self._store.settings.detectors}
        method = Method.changed(active.method if active else first, training.options)
        features, refits = training.features or method.features, None
        digest = schedule.with_text(digest, text)
        row = Provenance(
            method=method.as_json(),
            labels_digest=digest,
            selected_digest=digest,
            selected_shots=int((~judged.borrowed).sum()),
        )
        if by_text := bool(text) and not examples[~examples.held_out].has_both_classes:
            features = [LANGUAGE if is_seen else unseen_text.FEATURE]
            examples, row["selected_shots"] = examples[examples.held_out], 0
        elif (
            training.mode == "retrain"
            and active
            and not is_lost
            and (active.text or None) == text
            and _may_refit(active, row, features, examples)
        ):
            looks = set(LOOKS).intersection(features)
            features = sorted({*active.detectors, *trained_on(active.detectors).values(), *looks})
            refits = active.id
            row["selected_digest"] = active.selected_digest
            row["selected_shots"] = active.selected_shots
        elif is_seen:
            features = sorted({LANGUAGE, *features})
        for name in features:
            encoder_of(name).require()
        return Plan(
            concept_id=concept.id,
            concept=concept.name,
            examples=self._store.blobs.put_arrays(asdict(examples)),
            features=features,
            few=by_text,
            text=text,
            refits=refits,
            row=row,
            footage=self._census,
            renews=renews,
        )

    def _middles(self, judged: Examples) -> Examples:
        """The papers see each shot once, around its middle."""
        with self._store.read() as db:
            ids = windows.middles(db, judged.shot_ids.tolist())
        return replace(judged, shot_ids=np.array(ids, str))

    @cached_property
    def _syllabus(self) -> Syllabus:
        wanted = self._training.concept_ids
        with self._store.read() as db:
            return Syllabus(db, [it for it in concepts.every(db) if it.id in (wanted or [it.id])])


def _may_refit(active: Row, row: Provenance, features: Sequence[str], examples: Examples) -> bool:
    """Keeping the detectors spares a backfill, until the examples have outgrown their selection."""
    if active.background is None or examples.borrowed.sum() > 2 * active.background + MIN_NEGATIVES:
        return False
    outgrown = (row["selected_shots"] or 0) >= 2 * (active.selected_shots or 0)
    positives = examples.shot_ids[examples.positive & ~examples.held_out].tolist()
    n_positives = len(set(map(windows.shot_of, positives)))
    # A few more positives change the best selection, however many negatives there are.
    outgrown |= n_positives != active.positives and (active.positives or 0) < FEW_POSITIVES
    return not outgrown and len(active.detectors) < len(features)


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
