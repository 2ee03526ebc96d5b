"""The stages that make shots searchable: vocabularies first, then a sketch of every shot."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from shotrank.evidence.batches import again_if_shots_go, places_in
from shotrank.evidence.codes import feature_keys, load_codes
from shotrank.features.catalogue import LANGUAGE, LIKENESS, SOUNDS, encoder_of
from shotrank.features.sketch import sketch
from shotrank.flows import FillSketches, Index
from shotrank.jobs.work import Work
from shotrank.store import batches, jobs, shards, sketches, vocabularies
from shotrank.store.store import Store
from shotrank.training.judgements import Judgements
from shotrank.training.vocabularies import (
    is_missing,
    sample_to_learn_from,
    vocabulary_job,
)

Kind = Literal["neural", "default", "sound"]

FEATURES_OF = {"neural": (LANGUAGE,), "default": LIKENESS, "sound": SOUNDS}

_WINDOWS_A_JOB = 64


@dataclass(frozen=True)
class Space:
    """The features that a kind of index sketches, by key. Only sketches of one space compare."""

    kind: Kind
    keys: tuple[str, ...]

    @property
    def id(self) -> str:
        return f"{self.kind} {hashlib.sha256(repr(self.keys).encode()).hexdigest()[:12]}"


def current_space(store: Store, kind: Kind) -> Space | None:
    """None until the vocabularies are there."""
    with store.read() as db:
        vocabulary_ids = vocabularies.current(db)
    if any(is_missing(store, name, vocabulary_ids) for name in _vocabularies(kind)):
        return None
    return Space(kind, tuple(feature_keys(FEATURES_OF[kind], vocabulary_ids).values()))


def plan_index(work: Work[Index]) -> None:
    store, job = work.store, work.job
    due = {
        name: shots
        for name in _vocabularies(job.payload.kind)
        if (shots := sample_to_learn_from(store, name, sample=[])) is not None
    }
    with store.read() as db:
        sample = Judgements(db).sample(held_out=()) if due else []
    children = [vocabulary_job(name, shots or sample, {}) for name, shots in due.items()]
    with store.write() as db:
        jobs.advance(db, job, None, children)


def fill_index(work: Work[Index]) -> None:
    """Share out the batches that lack sketches."""
    store, job = work.store, work.job
    space = current_space(store, job.payload.kind)
    if space is None:  # A worker with other settings pinned its own network meanwhile.
        with store.write() as db:
            jobs.complete(db, job)
        return
    with store.read() as db:
        lacking = sketches.lacking(db, space.id, shards.of_space(db, space.id))
        shares = share_out(((row.id, len(row.spans)) for row in lacking), _WINDOWS_A_JOB)
    with store.write() as db:
        children = [
            FillSketches(space=space.id, keys=space.keys, batch_ids=some) for some in shares
        ]
        jobs.advance(db, job, Index(kind=space.kind, space=space.id), children)


@again_if_shots_go
def backfill_sketches(work: Work[FillSketches]) -> None:
    store, order = work.store, work.job.payload
    with store.read() as db:
        some = batches.spans(db, order.batch_ids)
    rows = {}
    if some:
        codes = sketch(load_codes(store, places_in(some), order.keys))
        for batch in some:
            own, codes = codes[: len(batch.spans)], codes[len(batch.spans) :]
            rows[batch.id] = {"batch_id": batch.id, "shots": len(own), "codes": own.tobytes()}
    with store.write("shared") as db:
        kept = batches.spans(db, order.batch_ids)
        sketches.add(db, [rows[batch.id] | {"space": order.space} for batch in kept])
        jobs.complete(db, work.job, FillSketches(space=order.space))


def retire_index(work: Work[Index]) -> None:
    """Delete the sketches that the new ones replace."""
    with work.store.write() as db:
        sketches.keep_only(db, work.job.payload.kind, work.job.payload.space)
        jobs.advance(db, work.job)


def _vocabularies(kind: Kind) -> list[str]:
    return sorted({name for own in FEATURES_OF[kind] if (name := encoder_of(own).vocabulary)})


def share_out(sizes: Iterable[tuple[int, int]], enough: int) -> list[list[int]]:
    """Group batches, given with their numbers of windows, until each share has `enough`."""
    shares: list[list[int]] = []
    room = 0
    for batch_id, size in sizes:
        if room <= 0:
            shares.append([])
            room = enough
        shares[-1].append(batch_id)
        room -= size
    return shares
