"""Find shots by text, or by their likeness to an example."""

import os
import threading
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from shotrank import flows
from shotrank.api.jobs import Jobs
from shotrank.api.limits import MOST_MATCHES
from shotrank.errors import NotFoundError, ShotrankError
from shotrank.evidence.batches import Place, StoredViews, place_of
from shotrank.sources.names import Source, locate
from shotrank.sources.opening import open_source
from shotrank.store import jobs, public, vocabularies
from shotrank.store.store import Store

if TYPE_CHECKING:
    from shotrank.arrays import Views
    from shotrank.search.indexing import Kind
    from shotrank.search.nearest import Index

CLIP_SHOTS = 16
"""A clip that serves as a query is described by its first shots, up to this many."""


@dataclass(frozen=True)
class Match:
    """A shot in an answer. Its score is between 0 and 1, and compares within that answer."""

    rank: int
    score: float
    shot_id: str
    source: str
    start_s: float
    end_s: float


class Discovery:
    """Holds the indexes that have been used in memory. Threads may share it."""

    def __init__(self, store: Store, waiting: Jobs) -> None:
        self._store, self._jobs = store, waiting
        self._indexes: dict[Kind, Index] = {}
        self._lock = threading.RLock()

    def prepare(self, *, for_text: bool) -> int | None:
        """The job that makes every shot searchable, or None if every shot already is."""
        from shotrank.features.neural import require_extra

        if for_text:
            require_extra()
        kind = self._kind(for_text)
        with self._lock:
            index = self._index(kind)
            if index and index.update():
                return None
        with self._store.write() as db:
            if not public.shot_ids(db, "mixed", 1):
                return None
            same = (key for key, it in jobs.requested(db, flows.Index).items() if it.kind == kind)
            return next(same, None) or jobs.enqueue(db, flows.Index(kind=kind))

    def search(self, text: str, n: int, wait: bool) -> list[Match]:
        from shotrank.evidence.codes import vocabulary_of
        from shotrank.evidence.texts import describe_text
        from shotrank.features.neural import check_text

        check_count(n)
        text = check_text(text)
        if not (index := self._ready(for_text=True, wait=wait)):
            return []
        query = describe_text(vocabulary_of(self._store, index.space.keys[0]), text).vector
        with self._lock:
            return self._best(index.nearest(query, n), n)

    def similar(self, example: Source, n: int, wait: bool) -> list[Match]:
        from shotrank.evidence.codes import compute_codes, load_codes

        check_count(n)
        views = None if is_shot(self._store, example) else read_example(example)
        if not (index := self._ready(for_text=False, wait=wait)):
            return []
        if views:
            codes = compute_codes(self._store, views, index.space.keys)
        else:
            codes = load_codes(self._store, [place_of(self._store, str(example))], index.space.keys)
        with self._lock:
            return self._best(index.most_like(codes, n + 1), n, but=str(example))

    def _kind(self, for_text: bool) -> "Kind":
        return "neural" if for_text or uses_embeddings(self._store) else "default"

    def _index(self, kind: "Kind") -> "Index | None":
        from shotrank.search.indexing import current_space
        from shotrank.search.nearest import Index

        if (space := current_space(self._store, kind)) is None:
            return None
        if kind not in self._indexes or self._indexes[kind].space != space:
            self._indexes[kind] = Index(self._store, space)
        return self._indexes[kind]

    def _ready(self, *, for_text: bool, wait: bool) -> "Index | None":
        # A job that was already under way may have begun before the newest shots arrived.
        for _ in range(2):
            if not (job_id := self.prepare(for_text=for_text)) or not wait:
                break
            self._jobs.finish(job_id)
        with self._lock:
            if (index := self._index(self._kind(for_text))) and job_id and wait:
                index.update()
            return index

    def _best(self, cosines: Mapping[Place, float], n: int, but: str | None = None) -> list[Match]:
        with self._store.read() as db:
            shots = public.shots_in_batches(db, sorted({place.batch_id for place in cosines}))
            scores = {
                shot.id: min(max((1 + cosine) / 2, 0), 1)
                for shot in shots
                if (cosine := cosines.get(Place(*shot[1:]))) is not None and shot.id != but
            }
        best = sorted(scores, key=lambda shot_id: (-scores[shot_id], shot_id))[:n]
        return matches(self._store, {shot_id: scores[shot_id] for shot_id in best})


def check_count(n: int) -> None:
    if not 0 <= n <= MOST_MATCHES:
        raise ShotrankError(f"Cannot show {n:,} shots. Ask for up to {MOST_MATCHES:,}.")


def matches(store: Store, scores: Mapping[str, float]) -> list[Match]:
    """The shots in the order given, less any that have been removed."""
    with store.read() as db:
        shots = public.shots_named(db, list(scores))
    return [
        Match(rank, scores[it.shot_id], it.shot_id, it.source, it.start_s, it.end_s)
        for rank, it in enumerate(shots, start=1)
    ]


def uses_embeddings(store: Store) -> bool:
    """Whether the user has opted for embeddings. Installing the extra alone changes nothing."""
    from shotrank.features.catalogue import LANGUAGE, encoder_of
    from shotrank.features.neural import is_installed

    with store.read() as db:
        is_pinned = vocabularies.is_known(db, str(encoder_of(LANGUAGE).vocabulary))
    return (is_pinned or store.settings.detectors.casefold() == "neural") and is_installed()


def is_shot(store: Store, example: Source) -> bool:
    """Whether an example is a stored shot. If not, it is a file."""
    name = os.fspath(example)
    with store.read() as db:
        if name.isprintable() and public.shots_named(db, [name]):
            return True
    if not os.path.isfile(Path(name).expanduser()):  # noqa: PTH113 (Path raises on long names)
        raise NotFoundError(f"{name[:200]!r} is neither a shot's id nor a file.")
    return False


def read_example(path: Source, most_shots: int = CLIP_SHOTS) -> list["Views"]:
    """The views of a photo, or of a clip's first shots, as they would come back from storage."""
    from shotrank.media.segment import Segmenter

    with open_source(locate(path)) as file, Segmenter(file) as segmenter:
        return [StoredViews.of(shot) for shot in islice(segmenter.shots(), most_shots)]
