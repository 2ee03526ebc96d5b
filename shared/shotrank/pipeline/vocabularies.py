"""Learn and store vocabularies. A pretrained network is one too, fetched instead of learned."""

import hashlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from shotrank.arrays import Arrays
from shotrank.features import neural
from shotrank.features.catalogue import NETWORKS, VOCABULARIES, shots_wanted
from shotrank.pipeline.batches import load_views, places_of
from shotrank.pipeline.codes import load_vocabulary
from shotrank.pipeline.work import Work
from shotrank.store import jobs
from shotrank.store.database import upsert
from shotrank.store.store import Store
from shotrank.store.tables import vocabularies

Positives = Mapping[str, Sequence[str]]
"""The concepts that each shot is labelled with."""


def vocabulary_job(
    name: str, sample: Sequence[str], positives: Positives
) -> tuple[str, jobs.Payload]:
    shots = {shot_id: positives.get(shot_id, []) for shot_id in sample[: shots_wanted(name)]}
    return "vocabulary", {"name": name, "shots": shots}


def learn_vocabulary(work: Work) -> None:
    store, job = work.store, work.job
    name, shots = job.payload["name"], job.payload["shots"]
    places = places_of(store, list(shots))
    if name in NETWORKS:
        arrays = neural.pin(_chosen_model(store, name), for_text=name == "text_model")
    else:
        from shotrank.features import vocabulary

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


def is_missing(store: Store, name: str, current: Mapping[str, str]) -> bool:
    """Whether there is no such vocabulary, or the settings now choose another network."""
    if name in NETWORKS and name in current:
        pinned = neural.model_name(load_vocabulary(store, current[name]))
        return pinned != _chosen_model(store, name)
    return name not in current


def is_outdated(store: Store, name: str, sample: Sequence[str], held_out: set[str]) -> bool:
    """Whether a vocabulary is missing, has seen hold-out shots, or could see twice as many."""
    own = vocabularies.c.name == name, vocabularies.c.current
    with store.read() as db:
        current = current_vocabularies(db)
        seen = db.scalar(sa.select(vocabularies.c.sample).where(*own)) or []
    outgrown = len(sample[: shots_wanted(name)]) >= 2 * len(seen) > 0
    return is_missing(store, name, current) or outgrown or not held_out.isdisjoint(seen)


def _chosen_model(store: Store, name: str) -> str:
    """The setting of the same name: a hub name, or a folder, which is made absolute."""
    model: str = getattr(store.settings, name)
    folder = Path(model).expanduser()
    return str(folder.absolute()) if folder.is_dir() else model
