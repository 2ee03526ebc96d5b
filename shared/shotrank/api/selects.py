"""What an export holds: a bin's picks or the answers to queries, less what was marked wrong."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import PurePath
from typing import Any

from shotrank.api.bins import Bins, Pick
from shotrank.api.results import Match
from shotrank.errors import NotFoundError, ShotrankError
from shotrank.formats.excerpts import Entry
from shotrank.media.shots import Sense
from shotrank.search.query import Channels, Filters, Query, Some, listed
from shotrank.sources.names import Source, natural_key
from shotrank.store import bins, concepts, verdicts
from shotrank.store.public import Order
from shotrank.store.store import Store

DEFAULT_SHOTS = 100
MAX_HANDLES_S = 3600

Asked = str | Sequence[str] | Query
"""Concepts, or any query."""

Find = Callable[..., list[Match]]


class Choices(Filters, total=False):
    """What to export instead of concepts, and how.

    Attributes:
        search, similar: The text or the example of a query.
        order: Export shots as browsing lists them.
        handles: Seconds to add at each end, as far as the video goes.
        source_order: By file and time, rather than best first or as picked.
        keep_wrong: Also export what a label says is not the concept.
    """

    bin: str | None
    search: str | None
    similar: Source | None
    order: Order | None
    in_: Channels | Sense
    at_s: float | None
    like: Some[str]
    unlike: Some[str]
    handles: float
    source_order: bool
    keep_wrong: bool


@dataclass(frozen=True)
class Selects:
    """`n_wrong` counts what was left out as marked wrong."""

    entries: list[Entry]
    handles_s: float
    n_wrong: int

    @property
    def notes(self) -> list[str]:
        are = "1 shot that is" if self.n_wrong == 1 else f"{self.n_wrong:,} shots that are"
        return [f"Left out {are} marked wrong."] if self.n_wrong else []


_SHARED = [each.name for each in fields(Entry) if each.name not in ("title", "wrong")]

_Row = tuple[Entry, str]
"""With its source."""


class Selector:
    def __init__(self, store: Store, find: Find, bins: Bins) -> None:
        self._store, self._find, self._bins = store, find, bins

    def choose(self, asked: Asked, n: int | None, choices: Choices, wait: bool) -> Selects:
        rest: dict[str, Any] = dict(choices)
        handles_s, bin = rest.pop("handles", 0), rest.pop("bin", None)
        source_order, keep_wrong = rest.pop("source_order", False), rest.pop("keep_wrong", False)
        if not 0 <= handles_s <= MAX_HANDLES_S:
            raise ShotrankError(f"Handles last 0 to {MAX_HANDLES_S:,} seconds, not {handles_s:g}.")
        if n is not None and n < 1:
            raise ShotrankError(f"Cannot export {n} shots. Ask for 1 or more.")
        rest.pop("skip_wrong", None)
        given = {
            name: it
            for name, it in rest.items()
            if it not in (None, [], (), {}) and it is not False
        }

        if bin is not None:
            if asked or given:
                other = next(iter(given), "a concept or a query").rstrip("_")
                raise ShotrankError(f"A bin is exported as it was picked. Leave out {other}.")
            rows, n_wrong = self._of_bin(bin, n, keep_wrong)
        else:
            rows, n_wrong = [], 0
            for query in (queries := self._queries(asked, given)):
                own, left_out = self._of_query(query, n or DEFAULT_SHOTS, keep_wrong, wait)
                rows, n_wrong = rows + own, n_wrong + left_out
            if not rows and not n_wrong:
                is_plain = not given and all(it == Query(concept=it.concept) for it in queries)
                raise ShotrankError(
                    "There is no ranking to export yet. Run `shotrank train` first."
                    if is_plain and not isinstance(asked, Query)
                    else "No shot answers the query, so there is nothing to export."
                )
        if not rows:
            raise ShotrankError("All of it is marked wrong. To export it anyway, keep wrong shots.")
        if source_order:
            rows.sort(key=lambda row: (natural_key(row[1]), row[0].video_id, row[0].peak_start_s))
        return Selects([entry for entry, _ in rows], handles_s, n_wrong)

    def _queries(self, asked: Asked, given: dict[str, Any]) -> list[Query]:
        known = {"search", "similar", *(each.name for each in fields(Query))}
        for name in given.keys() - known:
            raise TypeError(f"export() got an unexpected keyword argument {name!r}")
        terms = [name for name in ("search", "similar", "order") if name in given]
        if len(terms) + bool(asked) > 1:
            raise ShotrankError("Export concepts, a bin, a search, similar shots or an order: one.")
        if "search" not in given and "similar" not in given and {"in_", "at_s"} & given.keys():
            raise ShotrankError("Only a search by text or example takes `in` or `at`.")
        renamed = {"search": "text", "similar": "example"}
        given = {renamed.get(name, name): value for name, value in given.items()}
        if isinstance(asked, Query):
            return [replace(asked, **given)]
        if terms:
            return [Query(**given)]
        with self._store.read() as db:
            named = [concepts.find(db, name) for name in listed(asked)] or concepts.every(db)
        return [Query(concept=name, **given) for name in dict.fromkeys(it.name for it in named)]

    def _of_query(
        self, query: Query, n: int, keep_wrong: bool, wait: bool
    ) -> tuple[list[_Row], int]:
        """Shots keep the ranks that they have among those that are left out."""
        rows: list[_Row] = []
        n_wrong, after, query = 0, None, replace(query, skip_wrong=False)
        while (wanted := n - len(rows)) and (
            page := self._find(query, wanted, after=after, wait=wait)
        ):
            wrong = self._wrong(query, page)
            kept = [it for it in page if keep_wrong or it.shot_id not in wrong]
            rows += [_of_match(query, it, it.shot_id in wrong) for it in kept]
            n_wrong, after = n_wrong + len(page) - len(kept), page[-1].cursor
            if len(page) < wanted:
                break
        if n_wrong and (query.one_per_video or query.fold):  # The next best stands in for each.
            page = self._find(replace(query, skip_wrong=True), n, wait=wait)
            rows = [_of_match(query, it, False) for it in page]
        return rows, n_wrong

    def _wrong(self, query: Query, page: Sequence[Match]) -> set[str]:
        if query.concept is None:
            return set()
        peaks = [
            verdicts.Stretch(it.shot_id, it.video_id, it.peak_start_s, it.peak_end_s) for it in page
        ]
        with self._store.read() as db:
            return verdicts.denied(db, concepts.find(db, query.concept).id, peaks)

    def _of_bin(self, name: str, n: int | None, keep_wrong: bool) -> tuple[list[_Row], int]:
        with self._store.read() as db:
            name = bins.find(db, name).name
        if not (picks := self._bins.picks(name)):
            raise ShotrankError(f"The bin {name!r} is empty. Pick some shots first.")
        kept = [pick for pick in picks if keep_wrong or not pick.wrong][:n]
        last = kept[-1].place if len(kept) == n else len(picks)
        return [_of_pick(name, pick) for pick in kept], last - len(kept)


def _of_match(query: Query, match: Match, wrong: bool) -> _Row:
    example = query.example and f"like {PurePath(query.example).name}"
    own = {name: getattr(match, name) for name in _SHARED}
    title = match.concept or query.text or example or "shots"
    return Entry(**own, title=title, wrong=wrong), match.source


def _of_pick(bin: str, pick: Pick) -> _Row:
    if pick.shot_id is None:
        raise NotFoundError(
            f"Pick {pick.place} of {bin!r} is from {pick.source}, which was removed. "
            "Ingest that again, or drop the pick."
        )
    entry = Entry(
        title=bin,
        concept=pick.concept,
        rank=pick.place,
        score=None,
        shot_id=pick.shot_id,
        video_id=pick.video_id,
        start_s=pick.start_s,
        end_s=pick.end_s,
        peak_start_s=pick.start_s,
        peak_end_s=pick.end_s,
        wrong=pick.wrong,
    )
    return entry, pick.source
