"""The one path from a query to its shots."""

from functools import partial
from typing import TYPE_CHECKING, Any, cast

from shotrank.api.limits import MOST_LISTED, MOST_MATCHES
from shotrank.api.results import Rows, rows_of
from shotrank.api.search import Discovery, check_count, uses_embeddings
from shotrank.errors import ShotrankError
from shotrank.search.findings import Cursor, Finding, Term
from shotrank.search.query import Channels, Query, listed
from shotrank.search.thinning import Answer, Sieve
from shotrank.store import best_shots, concepts, selection, verdicts
from shotrank.store.database import Row, chunks
from shotrank.store.selection import Selection
from shotrank.store.store import Store

if TYPE_CHECKING:
    from shotrank.search.duplicates import Originals


class Answers:
    def __init__(self, store: Store, discovery: Discovery) -> None:
        self._store, self._discovery = store, discovery

    def page(
        self, query: Query, n: int, after: str | None, *, offset: int = 0, wait: bool = True
    ) -> Rows:
        """The `n` results that follow a cursor, if there is one, and `offset` more."""
        is_search = query.text is not None or query.example is not None
        check_count(n, MOST_MATCHES if is_search or query.fold else MOST_LISTED)
        if offset < 0:
            raise ShotrankError(f"Cannot show shots after the first {offset}.")
        cursor = Cursor.of(after) if after else None
        with self._store.read() as db:
            concept = None if query.concept is None else concepts.find(db, query.concept)
            chosen = query.selection(db)
        answer = Answer(
            self._term(query, concept, wait),
            chosen,
            self._sieves(query, concept, wait),
            one_per_video=query.one_per_video,
            originals=self._originals() if query.fold else None,
        )
        found = answer.page(offset + n, cursor)[offset:]
        shown: dict[str, Any] = {"concept": concept.name} if concept else {}
        if not (concept or is_search):
            shown["score"] = None
        return rows_of(self._store, found, offset + (cursor.rank if cursor else 0), **shown)

    def _term(self, query: Query, concept: Row | None, wait: bool) -> Term:
        if concept:
            return partial(self._ranked, concept.id)
        if query.text is not None:
            return self._discovery.by_text(query, wait)
        if query.example is not None:
            return self._discovery.by_example(query, wait)
        return partial(self._listed, query)

    def _ranked(
        self, concept_id: int, chosen: Selection, n: int, after: Cursor | None
    ) -> list[Finding]:
        with self._store.snapshot() as db:
            rows = best_shots.best(db, concept_id, chosen, n, after and (after.key, after.shot_id))
        return [
            Finding(shot_id, points, (start_s, end_s), threshold, model_version=version)
            for shot_id, points, start_s, end_s, threshold, version in rows
        ]

    def _listed(
        self, query: Query, chosen: Selection, n: int, after: Cursor | None
    ) -> list[Finding]:
        with self._store.read() as db:
            rows = selection.listed(db, chosen, query.order, n, after.key if after else None)
        return [Finding(it.id, it.key, (it.start_s, it.end_s)) for it in rows]

    def _sieves(self, query: Query, concept: Row | None, wait: bool) -> list[Sieve]:
        sieves: list[Sieve] = []
        if unwanted := self._discovery.left_out_of(query):
            sieves.append(lambda found: [it for it in found if it.shot_id not in unwanted])
        if query.skip_wrong and concept:
            sieves.append(partial(self._not_wrong, concept.id))
        for text in listed(query.avoid):
            avoided = self._discovery.by_text(Query(text=text, in_=self._avoided_in(query)), wait)
            sieves.append(partial(_absent, avoided))
        return sieves

    def _avoided_in(self, query: Query) -> Channels:
        """Words to avoid are no reason to begin embedding a whole collection."""
        if query.text is not None:
            return cast("Channels", query.in_)
        return None if uses_embeddings(self._store) else ("speech", "screen")

    def _not_wrong(self, concept_id: int, found: list[Finding]) -> list[Finding]:
        peaks = [verdicts.Stretch(it.shot_id, it.video_id, *it.peak_s) for it in found]
        with self._store.read() as db:
            wrong = verdicts.denied(db, concept_id, peaks)
        return [it for it in found if it.shot_id not in wrong]

    def _originals(self) -> Originals:
        from shotrank.search.duplicates import Originals

        return Originals(self._store)


def _absent(avoided: Term, found: list[Finding]) -> list[Finding]:
    parts = (Selection(shot_ids=some) for some in chunks([it.shot_id for it in found]))
    present = {it.shot_id for part in parts for it in avoided(part, len(found), None) if it.present}
    return [it for it in found if it.shot_id not in present]
