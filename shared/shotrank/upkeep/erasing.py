"""Leave nothing of a video. The rows that lead to the rest go last, so it can be run again."""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from shotrank.errors import NotFoundError
from shotrank.sources.names import Source, content_id, stamp
from shotrank.store import (
    downloads,
    erasure,
    exports,
    naming,
    orphans,
    retention,
    shards,
    shedding,
    uploads,
    videos,
)
from shotrank.store.owners import FIRST, Ownership, tag_of
from shotrank.store.store import Store


@dataclass(frozen=True)
class Learner:
    concept: str
    version: int


@dataclass(frozen=True)
class Removal:
    """What a removal has left.

    Attributes:
        video_id: None for a source that never became a video.
        other_sources: Where the video is still found, if only one of its sources was removed.
        models: After erasing, the models that were trained on its shots.
        vocabularies: After erasing, those that were learned from its pictures.
        leftovers: After erasing, what could not be deleted, and why.
    """

    video_id: str | None
    other_sources: list[str] = field(default_factory=list)
    models: list[Learner] = field(default_factory=list)
    vocabularies: list[str] = field(default_factory=list)
    leftovers: list[str] = field(default_factory=list)


def erase(store: Store, video: Source) -> Removal:
    named = _find(store, video)
    video_id = named.video_id
    learners = _learners(store, video_id) if video_id else []
    if video_id:
        shedding.prepare_removal(store, video_id)
    with store.read() as db:
        job_ids = erasure.jobs_naming(db, video_id) if video_id else []
    with store.write("exclusive") as db:
        if video_id:
            erasure.withdraw(db, video_id, job_ids)
        else:
            videos.remove_sources(db, named.source_ids)
    retention.delete_abandoned(store)

    leftovers = []
    spared = exports.erase(store, video_id) if video_id else 0
    if spared := spared + _delete_shards(store) + _delete_blobs(store, video_id):
        leftovers.append(f"{spared:,} blobs belong to the collection that this one is a copy of.")
    uploads.collect(store)
    downloads.collect(store)
    if video_id and not uploads.erase(store, video_id):
        leftovers.append("Its upload belongs to the collection that this one is a copy of.")

    with store.write() as db:
        vocabularies = erasure.scrub(db, video_id) if video_id else []
    with store.write("exclusive") as db:
        if video_id:
            erasure.forget(db, video_id)
        erasure.forget_sources(db, named.source_ids)
    if not store.compact():
        leftovers.append("Its rows stay in SQLite's log until another program ends its long read.")
    return Removal(video_id, [], learners, vocabularies, leftovers)


def _find(store: Store, video: Source) -> naming.Named:
    def find() -> naming.Named:
        with store.read() as db:
            text = os.fspath(video)
            if uploads.VIDEO_ID.fullmatch(text) and erasure.is_remembered(db, text):
                return naming.Named(text)
            return naming.find(db, video, removed_too=True)

    with suppress(NotFoundError), store.read() as db:
        if (named := find()).video_id and erasure.draws_of(db, named.video_id):
            return named
    _recognise_removed(store)
    return find()


def _recognise_removed(store: Store) -> None:
    """Earlier versions kept no note of what a removed source held, but its file may tell."""
    with store.read() as db:
        unknown = erasure.unrecognised(db)
    for source in unknown:
        path = Path(os.fsdecode(source.location))
        if path.parent.parent == store.upload_folder:
            video_id = path.parent.name
        elif stamp(str(path)) == source.stamp and path.is_file() and os.access(path, os.R_OK):
            with path.open("rb") as file:
                video_id = content_id(file)
        else:
            continue
        if uploads.VIDEO_ID.fullmatch(video_id):
            with store.write() as db:
                erasure.recognise(db, source.id, video_id)


def _learners(store: Store, video_id: str) -> list[Learner]:
    with store.read() as db:
        draws, models = erasure.draws_of(db, video_id), erasure.all_models(db)
    seen = {}
    for concept, version, blob in models:
        with suppress(NotFoundError):  # A model that is lost knows nothing.
            arrays = store.blobs.get_arrays(blob)
            if "trained_on" in arrays:
                seen[Learner(concept, version)] = set(arrays["trained_on"].tolist())
    if not draws:  # An earlier version removed it, so any shot that is not known may be its.
        with store.read() as db:
            if erasure.is_labelled(db, video_id):
                draws = erasure.unknown_draws(db, set().union(*seen.values()))
    return [learner for learner, own in seen.items() if not own.isdisjoint(draws)]


def _delete_shards(store: Store) -> int:
    """Any that holds removed footage may hold this. The next search or clean-up makes it anew."""
    with store.read() as db:
        worn = shards.worn(db)
    with store.write() as db:
        shards.retire(db, worn)
    return shards.collect(store)


def _delete_blobs(store: Store, video_id: str | None) -> int:
    """Delete its blobs, and the orphans that may be. Returns how many of its own are not ours."""
    ownership, names = Ownership(store), set(store.blobs.names())
    with store.read() as db:
        own = erasure.blobs_of(db, video_id)
        examples, needed = erasure.examples_of_trainings(db)
        unnamed, noticed = orphans.unnamed(db, names), orphans.noticed(db)
        settled = orphans.noticed_before(db, 0)
    # Any other blob without a row may be about to get one.
    strays = {
        name
        for name in unnamed - needed
        if (row := noticed.get(name)) is None or row.video_id is None
        if name in examples or tag_of(name) == FIRST or (row and row.noticed_at < settled)
    }
    ownership.delete(strays)
    return ownership.delete(own & names)
