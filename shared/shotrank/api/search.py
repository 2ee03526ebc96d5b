"""Find shots by text, or by their likeness to an example."""

import os
import threading
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from shotrank import flows
from shotrank.api.jobs import Jobs
from shotrank.api.limits import MOST_MATCHES
from shotrank.errors import NotFoundError, ShotrankError
from shotrank.media.shots import Sense
from shotrank.sources.names import Source
from shotrank.store import concepts, jobs, moments, public, versions, vocabularies, windows
from shotrank.store.public import VideoShot
from shotrank.store.store import Store
from shotrank.words.cues import Channel
from shotrank.words.cues import Kind as TextKind

if TYPE_CHECKING:
    from shotrank.search.indexing import Kind
    from shotrank.search.nearest import Hit, Index
    from shotrank.search.words import Finding

Channels = Channel | Collection[Channel] | None

_LEAST_DEPTH = 50
"""Words are weighed against so many pictures, so that a short answer is the start of a long one."""


@dataclass(frozen=True)
class Match:
    """A shot in an answer.

    Attributes:
        score: That of its best window. For a text or a concept it is about the chance that the
            thing is there. For an example it is a likeness, which compares only within one answer.
        peak_start_s, peak_end_s: What that window shows.
        present: Whether the score reaches the threshold. None where there is no threshold to
            reach: an example does not say what is wanted of it, nor does a concept with no model.
        text, text_kind, text_track: Where words matched, the cues that hold them. The peak is then
            the time of those words, which may run on past the shot's end.
    """

    rank: int
    score: float
    shot_id: str
    source: str
    start_s: float
    end_s: float
    peak_start_s: float
    peak_end_s: float
    present: bool | None
    text: str | None = None
    text_kind: TextKind | None = None
    text_track: str | None = None


class Discovery:
    """Holds the indexes that have been used in memory. Threads may share it."""

    def __init__(self, store: Store, waiting: Jobs) -> None:
        self._store, self._jobs = store, waiting
        self._indexes: dict[Kind, Index] = {}
        self._lock = threading.RLock()

    def prepare(self, *, for_text: bool, for_sound: bool = False) -> int | None:
        """The job that makes every shot searchable, or None if every shot already is."""
        from shotrank.features.neural import require_extra

        if (kind := self._kind(for_text, for_sound)) == "neural" and for_text:
            require_extra()
        with self._lock:
            index = self._index(kind)
            if index and index.update():
                return None
        with self._store.write() as db:
            if not public.shot_ids(db, "mixed", 1):
                return None
            same = (key for key, it in jobs.requested(db, flows.Index).items() if it.kind == kind)
            return next(same, None) or jobs.enqueue(db, flows.Index(kind=kind))

    def channels(self, asked: Channels) -> set[Channel]:
        """Where a search looks. By default that is everywhere, as far as is installed."""
        every: set[Channel] = set(get_args(Channel))
        if chosen := {asked} if isinstance(asked, str) else set(asked or ()):
            for unknown in chosen - every:
                raise ShotrankError(
                    f"Cannot search in {unknown!r}: choose picture, speech or screen."
                )
            return every & chosen
        from shotrank.training.unseen_text import has_only_words

        # With no words either, there is only the remedy to tell.
        return every - {"picture"} if has_only_words(self._store) else every

    def search(self, text: str, n: int, wait: bool, asked: Channels) -> list[Match]:
        from shotrank.search.words import blend, find_words
        from shotrank.words.query import THRESHOLD, Query

        check_count(n)
        query, channels = Query.of(text), self.channels(asked)
        depth = max(n, _LEAST_DEPTH) if "picture" in channels else n
        seen = self._seen(text, depth, wait) if "picture" in channels else []
        found = blend(query, find_words(self._store, query, channels, depth), seen)
        best = {it.shot_id: it for it in found[:n]}
        with self._store.read() as db:
            shots = public.shots_named(db, list(best))
        answer = []
        for rank, shot in enumerate(shots, start=1):
            _, score, peak_s, said = best[shot.shot_id]
            match = _match(rank, score, shot, peak_s, THRESHOLD)
            if said:
                match = replace(match, text=said.text, text_kind=said.kind, text_track=said.track)
            answer.append(match)
        return answer

    def similar(
        self, example: Source, n: int, wait: bool, at_s: float | None, asked: Sense | None
    ) -> list[Match]:
        from shotrank.evidence.codes import compute_codes, load_codes
        from shotrank.search.examples import by_sound, places_of_shot, views_of_file

        check_count(n)
        is_stored = is_shot(self._store, example)
        places = places_of_shot(self._store, str(example), at_s) if is_stored else []
        views = [] if is_stored else views_of_file(example, at_s)
        if not (index := self._ready(for_text=False, for_sound=by_sound(asked, views), wait=wait)):
            return []
        if is_stored:
            codes = load_codes(self._store, places, index.space.keys)
        else:
            codes = compute_codes(self._store, views, index.space.keys)
        if index.space.kind == "sound" and not any(rows.any() for rows in codes.values()):
            raise ShotrankError(
                "The example has no sound track. If its video has one, run `shotrank reindex`."
            )
        with self._lock:
            hits = index.most_like(codes, n + 1)
        others = [hit for hit in hits if hit.window.shot_id != str(example)]
        return _as_matches(self._store, others[:n], None)

    def _seen(self, text: str, n: int, wait: bool) -> list[Finding]:
        from shotrank.evidence.codes import vocabulary_of
        from shotrank.evidence.texts import describe_text
        from shotrank.features.neural import check_text
        from shotrank.learning.text import model_from_text
        from shotrank.search.words import Finding

        text = check_text(text)
        if not (index := self._ready(for_text=True, wait=wait)):
            return []
        pinned = vocabulary_of(self._store, index.space.keys[0])
        model = model_from_text(describe_text(pinned, text))
        with self._lock:
            hits = index.best_by(model, n)
        return [Finding(it.shot_id, score, (it.peak_start_s, it.peak_end_s)) for it, score in hits]

    def _kind(self, for_text: bool, for_sound: bool) -> Kind:
        if for_sound:
            return "sound"
        return "neural" if for_text or uses_embeddings(self._store) else "default"

    def _index(self, kind: Kind) -> Index | None:
        from shotrank.search.indexing import current_space
        from shotrank.search.nearest import Index

        if (space := current_space(self._store, kind)) is None:
            return None
        if kind not in self._indexes or self._indexes[kind].space != space:
            self._indexes[kind] = Index(self._store, space)
        return self._indexes[kind]

    def _ready(self, *, for_text: bool, wait: bool, for_sound: bool = False) -> Index | None:
        # A job that was already under way may have begun before the newest shots arrived.
        for _ in range(2):
            if not (job_id := self.prepare(for_text=for_text, for_sound=for_sound)) or not wait:
                break
            self._jobs.finish(job_id)
        with self._lock:
            if (index := self._index(self._kind(for_text, for_sound))) and job_id and wait:
                index.update()
            return index


def check_count(n: int) -> None:
    if not 0 <= n <= MOST_MATCHES:
        raise ShotrankError(f"Cannot show {n:,} shots. Ask for up to {MOST_MATCHES:,}.")


def matches(store: Store, scores: Mapping[str, float], concept: str) -> list[Match]:
    """Shots in the order given, each with the window in which a concept's model sees most."""
    from shotrank.search.nearest import Hit

    with store.read() as db:
        model = versions.get_model(db, concepts.find(db, concept).active_model_id)
        if model is None:
            return [
                _match(rank, scores[shot.shot_id], shot, (shot.start_s, shot.end_s), None)
                for rank, shot in enumerate(public.shots_named(db, list(scores)), start=1)
            ]
        peaks = {shot_id: moments.peak_of_shot(db, shot_id, model.id) for shot_id in scores}
        rows = windows.of_shots(db, list(scores))
    best = {row.shot_id: row for row in rows if row.start_s == peaks[row.shot_id]}
    hits = [Hit(best[shot_id], score) for shot_id, score in scores.items() if shot_id in best]
    return _as_matches(store, hits, model.threshold)


def _as_matches(store: Store, hits: Sequence[Hit], threshold: float | None) -> list[Match]:
    """Less any shots that have been removed."""
    by_shot = {hit.window.shot_id: hit for hit in hits}
    with store.read() as db:
        shots = public.shots_named(db, list(by_shot))
    found = []
    for rank, shot in enumerate(shots, start=1):
        window, score = by_shot[shot.shot_id]
        found.append(_match(rank, score, shot, (window.peak_start_s, window.peak_end_s), threshold))
    return found


def _match(
    rank: int, score: float, shot: VideoShot, peak_s: tuple[float, float], threshold: float | None
) -> Match:
    present = None if threshold is None else score >= threshold
    return Match(rank, score, shot.shot_id, shot.source, shot.start_s, shot.end_s, *peak_s, present)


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
    if not Path(name).expanduser().is_file():
        raise NotFoundError(f"{name[:200]!r} is neither a shot's id nor a file.")
    return False
