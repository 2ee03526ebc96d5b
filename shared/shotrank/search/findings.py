"""Shots in the order of an answer, and the cursors by which it is read in pages."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import NamedTuple, Self

from shotrank.errors import ShotrankError
from shotrank.store.points import POINTS
from shotrank.store.selection import Selection
from shotrank.store.windows import video_of
from shotrank.words.query import Mention

_CURSOR = re.compile(r"(\d{1,9})\.(-?\d{1,19})\.([\w-]{1,100})", re.ASCII)


class Finding(NamedTuple):
    """A shot, and the time in it of what matched.

    Attributes:
        key: Never rises along an answer. Where shots have scores, it is the score in points.
        threshold: The score from which it is present, if there is one to reach.
        folded: How many near-duplicates it stands for.
    """

    shot_id: str
    key: int
    peak_s: tuple[float, float]
    threshold: float | None = None
    mention: Mention | None = None
    model_version: int | None = None
    folded: int = 0

    @property
    def score(self) -> float:
        return self.key / POINTS

    @property
    def present(self) -> bool | None:
        return None if self.threshold is None else self.score >= self.threshold

    @property
    def video_id(self) -> str:
        return video_of(self.shot_id)


class Cursor(NamedTuple):
    """A place in an answer. It holds while shots come and go, its own included."""

    rank: int
    key: int
    shot_id: str

    @classmethod
    def of(cls, text: str) -> Self:
        if not (parts := _CURSOR.fullmatch(text)) or not -(2**63) <= int(parts[2]) < 2**63:
            raise ShotrankError(f"{text[:60]!r} is not a cursor. Give the last result's `cursor`.")
        return cls(int(parts[1]), int(parts[2]), parts[3])

    def __str__(self) -> str:
        return f"{self.rank}.{self.key}.{self.shot_id}"

    def following(self, answer: Iterable[Finding]) -> Iterator[Finding]:
        """If its shot is gone, those that tied with it come again rather than be missed."""
        rest, held = iter(answer), list[Finding]()
        for finding in rest:
            if (finding.key, finding.shot_id) == (self.key, self.shot_id):
                held = []
                break
            if finding.key <= self.key:
                held.append(finding)
            if finding.key < self.key:
                break
        yield from held
        yield from rest


type Term = Callable[[Selection, int, Cursor | None], list[Finding]]
"""Gives the next so many of the selected shots, or all that are left."""


def points(score: float) -> int:
    return round(score * POINTS)


def paged(first: Callable[[Selection, int], list[Finding]]) -> Term:
    """The term of something that can only begin with the best."""

    def term(selection: Selection, n: int, after: Cursor | None) -> list[Finding]:
        depth = n + after.rank if after else n
        while True:
            found = first(selection, depth)
            page = list(islice(after.following(found) if after else found, n))
            if len(page) == n or len(found) < depth:
                return page
            depth *= 2

    return term
