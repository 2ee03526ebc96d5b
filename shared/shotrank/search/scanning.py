"""The places of some blocks, in the order of their sketches' products with a query."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Self

import numpy as np

from shotrank.arrays import Floats, Integers
from shotrank.search.blocks import Block

EXACT_ROWS = 100_000
"""So many sketches are all compared in about the time that 4 million are scanned."""

LEAST_POOL, POOL_A_PLACE = 3072, 6
"""The scanners name this many windows, and this many for each that is wanted, to be compared."""

_UNEVEN = 4
"""A shard is first asked for so many times its share of the pool."""


class Scope:
    """Where to look: each block, with some of its rows, or with None for all."""

    def __init__(self, parts: Sequence[tuple[Block, Integers | None]]) -> None:
        self._parts = [part for part in parts if _size(*part)]
        self._sizes = [_size(*part) for part in self._parts]
        self.blocks = [block for block, _ in self._parts]
        self.size = sum(self._sizes)
        self._latest: tuple[bytes, int, Integers, Floats] | None = None
        """A search of pictures and words asks twice, and so does a page that comes up short."""

    def within(self, ranges: Sequence[tuple[int, int]]) -> Self:
        """Less the places outside some ranges, each given by its start and its stop."""
        starts, stops = np.sort(np.array(ranges, np.int64).reshape(-1, 2).T)
        parts = []
        for block, rows in self._parts:
            inside = block.rows_in(starts, stops)
            parts.append((block, inside if rows is None else inside[np.isin(inside, rows)]))
        return type(self)(parts)

    def sample(self, n: int) -> list[int]:
        """Always the same `n` places. Even steps could keep time with videos of one length."""
        drawn = np.random.default_rng(0).choice(self.size, n, replace=False)
        found, first = [], 0
        for (block, rows), size in zip(self._parts, self._sizes, strict=True):
            some = drawn[(drawn >= first) & (drawn < first + size)] - first
            found += block.places[some if rows is None else rows[some]].tolist()
            first += size
        return sorted(found)

    def descending(self, query: Floats, n: int) -> Iterator[Mapping[int, float]]:
        """Every place once, with its product: the best `n` and any that tie, then ever more."""
        given, depth = set[int](), n
        while len(given) < self.size:
            places, products = self._best(query, depth)
            least = np.partition(products, -depth)[-depth] if depth < len(products) else -np.inf
            best = np.flatnonzero(products >= least)
            pairs = zip(places[best].tolist(), products[best].tolist(), strict=True)
            yield (new := {place: product for place, product in pairs if place not in given})
            given.update(new)
            depth = 2 * max(depth, len(best))

    def _best(self, query: Floats, n: int) -> tuple[Integers, Floats]:
        """Some places and their products, among which are nearly all of the best `n`."""
        if not (self._latest and self._latest[0] == query.tobytes() and n <= self._latest[1]):
            pool = max(LEAST_POOL, 2 * POOL_A_PLACE * n)  # Enough for the next round too.
            is_exact = self.size <= max(EXACT_ROWS, 4 * pool)
            chosen = [*map(_every, self._parts)] if is_exact else self._likeliest(query, pool)
            pairs = [(block, rows) for (block, _), rows in zip(self._parts, chosen, strict=True)]
            self._latest = (
                query.tobytes(),
                self.size if is_exact else pool // POOL_A_PLACE,
                np.concatenate([block.places[rows] for block, rows in pairs]),
                np.concatenate([block.products(query, rows) for block, rows in pairs]),
            )
        return self._latest[2:]

    def _likeliest(self, query: Floats, pool: int) -> list[Integers]:
        """Of each block, its rows among the best so many by the scanners, or all if it has none."""
        sealed = {at: it for at, it in enumerate(self._parts) if it[0].packed_scanner is not None}
        share = min(pool, _UNEVEN * pool // max(len(sealed), 1) + 1)
        found = {at: block.estimates(query, rows, share) for at, (block, rows) in sealed.items()}
        least = _nth([products for _, products in found.values()], pool)
        for at, (block, rows) in sealed.items():
            if share < pool and (found[at][1] >= least).sum() == share:  # It may hold more.
                found[at] = block.estimates(query, rows, pool)
        least = _nth([products for _, products in found.values()], pool)
        kept = {at: np.sort(rows[products >= least]) for at, (rows, products) in found.items()}
        return [kept[at] if at in kept else _every(part) for at, part in enumerate(self._parts)]


def _size(block: Block, rows: Integers | None) -> int:
    return len(block.places if rows is None else rows)


def _every(part: tuple[Block, Integers | None]) -> Integers:
    block, rows = part
    return np.arange(len(block.places)) if rows is None else rows


def _nth(parts: Sequence[Floats], n: int) -> float:
    """The least of the `n` greatest."""
    values = np.concatenate([[-np.inf], *parts])
    return float(np.partition(values, -n)[-n]) if n < len(values) else -np.inf
