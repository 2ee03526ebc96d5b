"""The first stages of training: which concepts to train, their vocabularies and features."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

import sqlalchemy as sa

from shotrank.arrays import Arrays
from shotrank.errors import ShotrankError
from shotrank.features.catalogue import VOCABULARIES, feature, shots_wanted
from shotrank.pipeline.batches import Place, load_views, places_of
from shotrank.pipeline.codes import ensure_codes, feature_keys
from shotrank.pipeline.judgements import Examples, Judgements
from shotrank.pipeline.method import Method
from shotrank.pipeline.work import Work
from shotrank.store import concepts as stored_concepts
from shotrank.store import jobs, tables
from shotrank.store.database import Row, chunks, upsert
from shotrank.store.store import Store
from shotrank.store.tables import concepts, labels, models, sources, vocabularies

SHOTS_PER_JOB = 64

Plan = dict[str, Any]
"""What the later stages need to know of one concept."""


def plan(work: Work) -> None:
    """Freeze the examples of each concept that is due, and have missing vocabularies learned.

    The payload's `mode` is "manual" for every named concept, "retrain" for those whose labels
    changed, or "reselect" for those whose labels changed since their detectors were selected.
    """
    store, job = work.store, work.job
    with store.read() as db:
        if job.payload["mode"] == "manual" and _labelled_footage_is_queued(db):
            with store.write() as writing:
                jobs.postpone(writing, job, delay_s=0.5)
            return
        judgements = Judgements(db)
        every_concept = stored_concepts.every(db)

    plans, skipped, held_out = [], {}, set()
    positives: dict[str, list[str]] = defaultdict(list)
    for concept in every_concept:
        examples = judgements.examples(concept.id)
        held_out.update(examples.shot_ids[examples.held_out].tolist())
        for shot_id in examples.shot_ids[examples.positive & ~examples.held_out].tolist():
            positives[shot_id].append(concept.name)
        if concept.id in (job.payload.get("concept_ids") or [concept.id]):
            try:
                examples.check_trainable()
                plans += _plan_concept(store, job.payload, concept, examples)
            except ShotrankError as error:
                skipped[concept.name] = str(error)

    sample = judgements.sample(held_out)
    wanted = {feature(name).vocabulary for each in plans for name in each["features"]}
    with store.write() as db:
        children = []
        for name in sorted(filter(None, wanted)):
            shot_ids = sample[: shots_wanted(name)]
            if job.payload.get("new_vocabularies") or _is_outdated(db, name, shot_ids, held_out):
                shots = {shot_id: positives[shot_id] for shot_id in shot_ids}
                children.append(("vocabulary", {"name": name, "shots": shots}))
        _adopt_stranded_nominees(db, job)
        jobs.advance(db, job, children, plans=plans, skipped=skipped)


def learn_vocabulary(work: Work) -> None:
    from shotrank.features import vocabulary

    store, job = work.store, work.job
    name, shots = job.payload["name"], job.payload["shots"]
    places = places_of(store, list(shots))
    views = load_views(store, list(places.values()), {VOCABULARIES[name].view, "keyframe"})
    positives = [frozenset(shots[shot_id]) for shot_id in places]
    arrays = vocabulary.learn_vocabulary(name, views, positives, seed=0)
    row = vocabulary_row(store, name, arrays) | {"sample": list(places), "current": True}
    with store.write("exclusive") as db:
        db.execute(sa.update(vocabularies).where(vocabularies.c.name == name), {"current": False})
        insert = upsert(db, vocabularies)
        renewed = {"current": True, "sample": insert.excluded.sample}
        db.execute(insert.on_conflict_do_update(index_elements=["id"], set_=renewed), row)
        jobs.complete(db, job, shots=None)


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


def backfill_features(work: Work) -> None:
    payload = work.job.payload
    ensure_codes(work.store, [Place(*place) for place in payload["places"]], payload["keys"])
    with work.store.write() as db:
        jobs.complete(db, work.job, places=None, keys=None)


def load_examples(store: Store, concept_plan: Plan) -> Examples:
    return Examples(**store.blobs.get_arrays(concept_plan["examples"]))


def current_vocabularies(db: sa.Connection) -> dict[str, str]:
    """The id of each vocabulary that new models use, by name."""
    current = sa.select(vocabularies.c.name, vocabularies.c.id).where(vocabularies.c.current)
    return {row.name: row.id for row in db.execute(current)}


def vocabulary_row(store: Store, name: str, arrays: Arrays) -> dict[str, Any]:
    """Store a vocabulary's arrays, and identify it by them."""
    digest = hashlib.sha256(name.encode())
    for part in sorted(arrays):
        digest.update(arrays[part].tobytes())
    return {"id": digest.hexdigest()[:12], "name": name, "blob": store.blobs.put_arrays(arrays)}


def _plan_concept(
    store: Store, payload: jobs.Payload, concept: Row, examples: Examples
) -> list[Plan]:
    """The concept's plan, or none if it is not due."""
    with store.read() as db:
        own = sa.select(models).where(models.c.concept_id == concept.id)
        newest = db.execute(own.order_by(models.c.version.desc()).limit(1)).first()
        active = db.execute(own.where(models.c.id == concept.active_model_id)).first()
    mode, digest = payload["mode"], examples.digest()
    if newest and digest == {
        "retrain": newest.labels_digest,
        "reselect": newest.selected_digest,
    }.get(mode):
        return []

    method = Method(**active.method) if active else Method(store.settings.detectors)
    method = method.changed(payload.get("options", {}))
    selected: dict[str, Any] = {
        "selected_digest": digest,
        "selected_shots": int((~examples.borrowed).sum()),
    }
    features: Sequence[str] = payload.get("features") or method.features
    # Keeping the detectors spares a backfill, until the labels have outgrown their selection.
    refit = bool(
        mode == "retrain"
        and active
        and selected["selected_shots"] < 2 * (active.selected_shots or 0)
        and len(active.detectors) < len(features)
    )
    if refit and active:
        features = _with_sources(active.detectors)
        selected = {name: getattr(active, name) for name in selected}
    return [
        {
            "concept_id": concept.id,
            "concept": concept.name,
            "examples": store.blobs.put_arrays(asdict(examples)),
            "features": features,
            "refits": active.id if refit and active else None,
            "row": {"method": method.as_json(), "labels_digest": digest, **selected},
        }
    ]


def _with_sources(names: Iterable[str]) -> list[str]:
    """The features, and those on which their detectors are trained."""
    return sorted({each for name in names for each in (name, feature(name).trained_on) if each})


def _is_outdated(db: sa.Connection, name: str, sample: list[str], held_out: set[str]) -> bool:
    """Whether a vocabulary is missing, has seen hold-out shots, or could see twice as many."""
    seen = db.scalar(
        sa.select(vocabularies.c.sample).where(vocabularies.c.name == name, vocabularies.c.current)
    )
    return seen is None or not held_out.isdisjoint(seen) or len(sample) >= 2 * len(seen)


def _labelled_footage_is_queued(db: sa.Connection) -> bool:
    queued = (
        sa.select(tables.jobs.c.id)
        .join(sources, sources.c.id == tables.jobs.c.source_id)
        .where(tables.jobs.c.state.in_(jobs.OPEN), sources.c.video_id.is_(None))
        .where(sources.c.name.in_(sa.select(labels.c.source)))
    )
    return db.scalar(queued.limit(1)) is not None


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
