"""Have encoders fitted, and store their vocabularies."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import Any

from shotrank.arrays import Arrays
from shotrank.evidence.batches import again_if_shots_go, load_views, places_of
from shotrank.evidence.codes import load_vocabulary
from shotrank.evidence.losses import LostError, read_vocabulary
from shotrank.features.catalogue import learner_of
from shotrank.features.describe import fit
from shotrank.flows import LearnVocabulary
from shotrank.jobs.work import Work
from shotrank.store import jobs, vocabularies
from shotrank.store.store import Store

Positives = Mapping[str, Sequence[str]]
"""The concepts that each shot is labelled with."""


def vocabulary_job(name: str, sample: Sequence[str], positives: Positives) -> LearnVocabulary:
    some = sample[: learner_of(name).shots]
    return LearnVocabulary(name=name, shots={shot: positives.get(shot, []) for shot in some})


@again_if_shots_go
def learn_vocabulary(work: Work[LearnVocabulary]) -> None:
    store, job = work.store, work.job
    name, shots = job.payload.name, job.payload.shots
    encoder, places = learner_of(name), places_of(store, list(shots))
    evidence = load_views(store, list(places.values()), {*encoder.inputs, "keyframe"})
    positives = [frozenset(shots[shot_id]) for shot_id in places]
    row = vocabulary_row(store, name, fit(encoder, evidence, positives, store.settings))
    with store.write("exclusive") as db:
        vocabularies.add(db, row)
        vocabularies.make_current(db, row, list(places))
        jobs.complete(db, job, LearnVocabulary(name=name))


def vocabulary_row(store: Store, name: str, arrays: Arrays) -> dict[str, Any]:
    """Store a vocabulary's arrays, and identify it by them."""
    digest = hashlib.sha256(name.encode())
    for part in sorted(arrays):
        digest.update(arrays[part].tobytes())
    return {"id": digest.hexdigest()[:12], "name": name, "blob": store.blobs.put_arrays(arrays)}


def is_missing(store: Store, name: str, current: Mapping[str, str]) -> bool:
    """Whether there is no such vocabulary, or the settings now call for another."""
    if name not in current:
        return True
    try:
        arrays = load_vocabulary(store, current[name])
    except LostError:
        return True
    return learner_of(name).is_stale(arrays, store.settings, for_training=False)


def sample_to_learn_from(
    store: Store, name: str, sample: Sequence[str], held_out: set[str] | None = None
) -> Sequence[str] | None:
    """The shots to learn a vocabulary from, or None if the current one will do.

    A lost one is learned from the shots that it saw. That gives the same arrays, and so mends
    the models and the features that rest on it.

    Args:
        held_out: Given by training, which also replaces a vocabulary that has seen any of
            these shots or could see twice as many.
    """
    with store.read() as db:
        if (vocabulary_id := vocabularies.current(db).get(name)) is None:
            return sample
        current = vocabularies.get(db, vocabulary_id)
    seen: list[str] = current.sample
    encoder = learner_of(name)
    outgrown = len(sample[: encoder.shots]) >= 2 * len(seen) > 0
    if held_out is not None and (outgrown or not held_out.isdisjoint(seen)):
        return sample
    try:
        arrays = read_vocabulary(store, current.id)  # A process's cache would outlive a loss.
    except LostError:
        return seen if len(places_of(store, seen)) == len(seen) else sample
    is_stale = encoder.is_stale(arrays, store.settings, for_training=held_out is not None)
    return sample if is_stale else None
