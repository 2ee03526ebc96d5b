"""Find shots by text, or by their likeness to an example."""

import os
import threading
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, cast, get_args

from shotrank import flows
from shotrank.api.jobs import Jobs
from shotrank.api.limits import MOST_MATCHES
from shotrank.errors import NotFoundError, ShotrankError
from shotrank.media.shots import Sense
from shotrank.search.findings import Finding, Term, paged, points
from shotrank.search.query import Channels, Query, listed
from shotrank.sources.names import Source
from shotrank.store import jobs, public, vocabularies
from shotrank.store.selection import Selection
from shotrank.store.store import Store
from shotrank.words.cues import Channel
from shotrank.words.query import THRESHOLD, Wording

if TYPE_CHECKING:
    from shotrank.learning.model import Model
    from shotrank.learning.svm import Plane
    from shotrank.search.indexing import Kind
    from shotrank.search.nearest import Hit, Index
    from shotrank.search.refining import Taste


__all__ = ["Channels", "Discovery", "check_count", "is_shot", "uses_embeddings"]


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
            if not public.shot_ids(db, 1):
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

    def by_text(self, query: Query, wait: bool) -> Term:
        from shotrank.search.words import TextSearch

        text, channels = str(query.text), self.channels(cast("Channels", query.in_))
        search = TextSearch(self._store, Wording.of(text), channels, _nothing)
        is_seen, is_refined = "picture" in channels, bool(query.like or query.unlike)
        if is_seen:
            from shotrank.features.neural import check_text

            text = check_text(text)
        index = self._ready(for_text=is_seen, wait=wait) if is_seen or is_refined else None
        if index and not index.is_empty:
            lean = self._taste(query, index).lean(index.centre()) if is_refined else None
            if lean:
                search.lean = lambda shot_ids: self._alone(index.margins, lean, shot_ids)
            if is_seen:
                search.pictures = self._pictures(index, text, lean)
        return paged(search.first)

    def by_example(self, query: Query, wait: bool) -> Term:
        from shotrank.evidence.codes import compute_codes, load_codes
        from shotrank.search.examples import by_sound, places_of_shot, views_of_file

        example = cast("Source", query.example)
        is_stored = is_shot(self._store, example)
        places = places_of_shot(self._store, str(example), query.at_s) if is_stored else []
        views = [] if is_stored else views_of_file(example, query.at_s)
        for_sound = by_sound(cast("Sense | None", query.in_), views)
        if not (index := self._ready(for_text=False, for_sound=for_sound, wait=wait)):
            return paged(_nothing)
        if is_stored:
            codes = load_codes(self._store, places, index.space.keys)
        else:
            codes = compute_codes(self._store, views, index.space.keys)
        if for_sound and not any(rows.any() for rows in codes.values()):
            raise ShotrankError(
                "The example has no sound track. If its video has one, run `shotrank reindex`."
            )
        aim = self._taste(query, index).applied_to(codes) if query.like or query.unlike else codes
        return paged(
            lambda chosen, n: _findings(self._alone(index.most_like, aim, chosen, n), None)
        )

    def left_out_of(self, query: Query) -> set[str]:
        """An example is no answer to itself, nor is a shot of which less is wanted."""
        unliked = {name.partition("@")[0] for name in listed(query.unlike)}
        return unliked | set(listed(query.example))

    def _pictures(
        self, index: Index, text: str, lean: Plane | None
    ) -> Callable[[Selection, int], list[Finding]]:
        from shotrank.evidence.codes import vocabulary_of
        from shotrank.evidence.texts import describe_text
        from shotrank.learning.text import model_from_text

        @cache
        def model() -> Model:
            description = describe_text(vocabulary_of(self._store, index.space.keys[0]), text)
            return model_from_text(description.plus(lean) if lean else description)

        return lambda chosen, n: _findings(
            self._alone(index.best_by, model(), chosen, n), THRESHOLD
        )

    def _taste(self, query: Query, index: Index) -> Taste:
        from shotrank.evidence.codes import load_codes
        from shotrank.search.examples import places_named
        from shotrank.search.refining import Taste

        sides = (
            [load_codes(self._store, places_named(self._store, it), index.space.keys) for it in own]
            for own in (listed(query.like), listed(query.unlike))
        )
        return Taste(*sides)

    def _alone[**Given, Result](
        self, call: Callable[Given, Result], *given: Given.args, **named: Given.kwargs
    ) -> Result:
        """An index serves one thread at a time."""
        with self._lock:
            return call(*given, **named)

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


def check_count(n: int, most: int = MOST_MATCHES) -> None:
    if not 0 <= n <= most:
        raise ShotrankError(f"Cannot show {n:,} shots. Ask for up to {most:,}.")


def _nothing(chosen: Selection, n: int) -> list[Finding]:
    return []


def _findings(hits: Iterable[Hit], threshold: float | None) -> list[Finding]:
    return [
        Finding(it.shot_id, points(score), (it.peak_start_s, it.peak_end_s), threshold)
        for it, score in hits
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
    if not Path(name).expanduser().is_file():
        raise NotFoundError(f"{name[:200]!r} is neither a shot's id nor a file.")
    return False
