"""Learn and store vocabularies. A pretrained network is one too, fetched instead of learned."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from shotrank.arrays import Arrays
from shotrank.evidence.batches import again_if_shots_go, load_views, places_of
from shotrank.evidence.codes import load_vocabulary
from shotrank.evidence.losses import Inventory, LostError
from shotrank.features import neural
from shotrank.features.catalogue import NETWORKS, VOCABULARIES, shots_wanted
from shotrank.flows import LearnVocabulary
from shotrank.jobs.work import Work
from shotrank.store import jobs, vocabularies
from shotrank.store.store import Store

Positives = Mapping[str, Sequence[str]]
"""The concepts that each shot is labelled with."""


def vocabulary_job(name: str, sample: Sequence[str], positives: Positives) -> LearnVocabulary:
    shots = {shot_id: positives.get(shot_id, []) for shot_id in sample[: shots_wanted(name)]}
    return LearnVocabulary(name=name, shots=shots)


@again_if_shots_go
def learn_vocabulary(work: Work[LearnVocabulary]) -> None:
    store, job = work.store, work.job
    name, shots = job.payload.name, job.payload.shots
    places = places_of(store, list(shots))
    if name in NETWORKS:
        arrays = neural.pin(_chosen_model(store, name), for_text=name == "text_model")
    else:
        from shotrank.features import vocabulary

        views = load_views(store, list(places.values()), {VOCABULARIES[name].view, "keyframe"})
        positives = [frozenset(shots[shot_id]) for shot_id in places]
        arrays = vocabulary.learn_vocabulary(name, views, positives, seed=0)
    row = vocabulary_row(store, name, arrays)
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
    """Whether there is no such vocabulary, or the settings now choose another network."""
    if name not in current:
        return True
    try:
        arrays = load_vocabulary(store, current[name])
    except LostError:
        return True
    return name in NETWORKS and neural.model_name(arrays) != _chosen_model(store, name)


def sample_to_learn_from(
    store: Store, name: str, sample: Sequence[str], held_out: set[str] | None = None
) -> Sequence[str] | None:
    """The shots to learn a vocabulary from, or None if the current one will do.

    A lost one is learned from the shots that it saw. That gives the same arrays, and so mends
    the models and the features that rest on it.

    Args:
        held_out: Given by training, which also replaces a vocabulary that has seen any of
            these shots or could see twice as many, and a network with made-up weights.
    """
    with store.read() as db:
        if (vocabulary_id := vocabularies.current(db).get(name)) is None:
            return sample
        current = vocabularies.get(db, vocabulary_id)
    seen: list[str] = current.sample
    outgrown = len(sample[: shots_wanted(name)]) >= 2 * len(seen) > 0
    if held_out is not None and (outgrown or not held_out.isdisjoint(seen)):
        return sample
    if not Inventory(store).has_vocabulary(current.id):
        return seen if len(places_of(store, seen)) == len(seen) else sample
    if is_missing(store, name, {name: current.id}):
        return sample
    is_for_training = held_out is not None and name in NETWORKS
    made_up = is_for_training and neural.is_made_up(load_vocabulary(store, current.id))
    return sample if made_up else None


def _chosen_model(store: Store, name: str) -> str:
    """The setting of the same name: a hub name, or a folder, which is made absolute."""
    model: str = getattr(store.settings, name)
    folder = Path(model).expanduser()
    return str(folder.absolute()) if folder.is_dir() else model
