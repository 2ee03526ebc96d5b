"""The filters that SQL cannot decide: a term is read on until enough of its findings pass."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING

from shotrank.search.findings import Cursor, Finding, Term
from shotrank.store.selection import Selection

if TYPE_CHECKING:
    from shotrank.search.duplicates import Originals

type Sieve = Callable[[list[Finding]], list[Finding]]
"""Keeps those of some findings that it lets through, whatever came before them."""

_SPARE, _GREATEST_PAGE = 10, 10_000
_MOST_EXCLUDED = 1000


class Answer:
    """A query's findings. Reading it twice would find nothing the second time."""

    def __init__(
        self,
        term: Term,
        selection: Selection,
        sieves: Sequence[Sieve] = (),
        *,
        one_per_video: bool = False,
        originals: Originals | None = None,
    ) -> None:
        self._term, self._selection, self._sieves = term, selection, sieves
        self._one_per_video, self._originals = one_per_video, originals
        self._videos: set[str] = set()
        self._spent: set[str] = set()
        """Videos that came up again. A long one could fill page after page."""
        self._folded: dict[str, int] = {}

    def page(self, n: int, after: Cursor | None) -> list[Finding]:
        if not (self._one_per_video or self._originals):
            return list(islice(self._from(after, n), n)) if self._sieves else self._plain(n, after)
        found = self._from(None, n + after.rank if after else n)
        page = list(islice(after.following(found) if after else found, n))
        return [it._replace(folded=self._folded.get(it.shot_id, 0)) for it in page]

    def _plain(self, n: int, after: Cursor | None) -> list[Finding]:
        return self._term(self._selection, n, after) if n else []

    def _from(self, after: Cursor | None, wanted: int) -> Iterator[Finding]:
        size, seen = min(wanted + wanted // 8 + _SPARE, _GREATEST_PAGE), set[str]()
        while True:
            rest = replace(self._selection, other_than=list(islice(self._spent, _MOST_EXCLUDED)))
            found = self._term(rest, size, after)
            new = [it for it in found if it.shot_id not in seen]
            seen.update(it.shot_id for it in new)
            yield from self._thinned(new)
            if len(found) < size:
                return
            after = Cursor(size + (after.rank if after else 0), found[-1].key, found[-1].shot_id)
            size = min(2 * size, _GREATEST_PAGE) if new else 2 * size

    def _thinned(self, found: list[Finding]) -> list[Finding]:
        for sieve in self._sieves:
            found = found and sieve(found)
        if self._originals:
            self._originals.look_at(found)
        kept = []
        for finding in found:
            if self._one_per_video and finding.video_id in self._videos:
                self._spent.add(finding.video_id)
            elif self._originals and (shot_id := self._originals.repeated_by(finding.shot_id)):
                self._folded[shot_id] = self._folded.get(shot_id, 0) + 1
            else:
                self._videos.add(finding.video_id)
                kept.append(finding)
        return kept
