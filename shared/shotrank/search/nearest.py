"""The shots whose sketches lie nearest to a query, kept in step with the collection."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence, Set
from typing import NamedTuple

import numpy as np

from shotrank.arrays import Codes, Floats
from shotrank.evidence.batches import Place, ShotsGoneError, still_there
from shotrank.evidence.codes import load_codes
from shotrank.features.sketch import sketch
from shotrank.learning.model import Model
from shotrank.learning.scoring import Panel
from shotrank.learning.svm import Plane
from shotrank.search import sharding
from shotrank.search.blocks import Block, units
from shotrank.search.indexing import Space
from shotrank.search.scanning import Scope
from shotrank.store import candidates, shards, sketches
from shotrank.store.database import Connection, Row, chunks
from shotrank.store.points import as_stored
from shotrank.store.selection import Selection
from shotrank.store.store import Store

SHORTLIST = 200
"""Sketches are noisy, so this many more shots than are wanted are compared by their features."""

SHORTLISTED_WINDOWS = 3
"""Of each of those shots."""

_SAMPLE = 128
"""So many windows tell what share a filter passes."""

_NARROWINGS = (candidates.in_batches, 1 / 6), (candidates.in_shots, 1 / 32)
"""Each way to list where a filter may pass, and the share under which that beats trying."""

_MOST_TAIL_BLOCKS = 16


class Hit(NamedTuple):
    """A row of `windows`, and how well it fits a query."""

    window: Row
    score: float

    @property
    def place(self) -> Place:
        return Place(self.window.batch_id, self.window.position)


class Index:
    """A space's shards and its tail. Not safe for several threads at once."""

    def __init__(self, store: Store, space: Space) -> None:
        self._store, self.space = store, space
        self._state: tuple[list[int], sketches.Tail] | None = None
        self._shards: dict[int, Block] = {}
        self._tail: list[tuple[Block, set[int]]] = []
        """Each with the batches that it was read from."""
        self._scope: Scope | None = None

    def update(self) -> bool:
        """Notice new sketches and shards. Returns whether no job has more of them to make."""
        with self._store.read() as db:
            sealed = shards.of_space(db, self.space.id)
            tail = sketches.tail(db, self.space.id, sealed)
        if (state := ([it.id for it in sealed], tail)) != self._state:
            self._state, self._scope = state, None
        return not tail.lacking and tail.windows <= sharding.LONGEST_TAIL

    def best_by(self, model: Model, chosen: Selection, n: int) -> list[Hit]:
        """The best shots' best windows, with the scores that a ranking by the model would have.

        The model has one detector, whose feature is its own sketch.
        """
        [detector] = model.detectors
        hits = [own[0] for own in self._nearest(detector.weights.astype(np.float32), chosen, n)]
        if not hits:
            return []
        margins = np.array([[hit.score] for hit in hits]) * detector.scale + detector.bias
        scores = Panel([model]).fuse(np.where(np.isfinite(margins), margins, np.nan))[:, 0]
        return _ranked(
            map(Hit, (hit.window for hit in hits), as_stored(scores).tolist(), strict=True), n
        )

    def most_like(self, example: Mapping[str, Codes], chosen: Selection, n: int) -> list[Hit]:
        """The same by (1 + cosine) / 2 with the mean of some windows, given their features."""
        query = _direction(sketch(example))
        if len(example) == 1:
            hits = [own[0] for own in self._nearest(query, chosen, n)]
        else:
            shots = self._nearest(query, chosen, n + SHORTLIST)
            hits = self._compare([it for own in shots for it in own[:SHORTLISTED_WINDOWS]], example)
        return _ranked((Hit(it.window, min(max((1 + it.score) / 2, 0), 1)) for it in hits), n)

    def centre(self) -> Floats:
        """The mean of the unit sketches. There must be some."""
        blocks = self._everywhere().blocks
        count = sum(np.isfinite(block.inverses).sum() for block in blocks)
        total = np.sum([block.total for block in blocks], axis=0)
        centre: Floats = (total / max(count, 1)).astype(np.float32)
        return centre

    def margins(self, plane: Plane, shot_ids: Sequence[str]) -> dict[str, float]:
        """Each shot's greatest, if it has a sketch."""
        parts = (Selection(shot_ids=some) for some in chunks(shot_ids))
        shots = (own for it in parts for own in self._nearest(plane.weights, it, len(shot_ids)))
        return {best.window.shot_id: best.score + plane.bias for best, *_ in shots}

    @property
    def is_empty(self) -> bool:
        return not self._everywhere().size

    def _everywhere(self) -> Scope:
        """Read only when it is searched: a tail that is about to be sealed may be vast."""
        while self._scope is None:
            with self._store.read() as db:
                sealed = shards.of_space(db, self.space.id)
                tail = sketches.sketched_in_tail(db, self.space.id, sealed)
            if self._open(sealed):
                self._read(tail.keys())
                blocks = *self._shards.values(), *(block for block, _ in self._tail)
                self._scope = Scope([(block, None) for block in blocks])
        return self._scope

    def _open(self, sealed: Sequence[Row]) -> bool:
        """Returns whether none was lost."""
        if not sealed or self._shards.keys() != {it.id for it in sealed}:
            shards.prune_cache(self._store)
        opened = {
            it.id: self._shards.get(it.id) or sharding.open_shard(self._store, it) for it in sealed
        }
        self._shards = {shard_id: block for shard_id, block in opened.items() if block}
        return len(self._shards) == len(sealed)

    def _read(self, tail: Set[int]) -> None:
        """A block is read again if it has lost a batch, and the small ones if there are many."""
        self._tail = [(block, own) for block, own in self._tail if own <= tail]
        if len(self._tail) >= _MOST_TAIL_BLOCKS:
            del self._tail[1:]
        new = sorted(set(tail).difference(*(own for _, own in self._tail)))
        block, sizes = sharding.block_of(self._store, self.space.id, new)
        if block:
            self._tail.append((block, set(sizes)))

    def _nearest(self, query: Floats, chosen: Selection, n: int) -> list[list[Hit]]:
        """For the `n` shots with the greatest products, and any that tie, their leading windows.

        The database has the last word on each, so a shard may hold shots that have been removed.
        """
        if not n:
            return []
        scope, share = self._narrowed(chosen)
        found: dict[str, list[Hit]] = defaultdict(list)
        for products in scope.descending(query.astype(np.float32), round(1.25 * n / share)):
            with self._store.read() as db:
                for row in candidates.passing(db, chosen, sorted(products)):
                    found[row.shot_id].append(Hit(row, products[row.place]))
            if len(found) >= n:
                break
        shots = sorted(
            (sorted(own, key=_order) for own in found.values()), key=lambda it: _order(it[0])
        )
        least = shots[n - 1][0].score if len(shots) >= n else -np.inf
        return [[it for it in own if it.score >= least] for own in shots if own[0].score >= least]

    def _narrowed(self, chosen: Selection) -> tuple[Scope, float]:
        """Where to look, and the share of the windows there that seem to pass.

        Most filters pass so many that trying the best is cheaper than listing them all.
        """
        scope = self._everywhere()
        if chosen.is_everything:
            return scope, 1
        with self._store.read() as db:
            if chosen.shot_ids is not None:
                return scope.within(candidates.in_shots(db, chosen) or []), 1
            share = _share(db, scope, chosen)
            for listing, least in _NARROWINGS:
                if share < least and (ranges := listing(db, chosen)) is not None:
                    scope = scope.within(ranges)
                    share = _share(db, scope, chosen)
        return scope, share

    def _compare(self, hits: Sequence[Hit], example: Mapping[str, Codes]) -> list[Hit]:
        """The same windows, with their mean cosine over the whole features."""
        queries = {key: _direction(rows) for key, rows in example.items() if rows.any()}
        rows, compared = {hit.place: hit.window for hit in hits}, list[Hit]()
        for places in chunks(list(rows), 500):
            places, codes = self._load(places, queries)
            each = [units(codes[key]) @ query for key, query in queries.items()]
            compared += map(
                Hit, map(rows.__getitem__, places), np.mean(each, axis=0).tolist(), strict=True
            )
        return compared

    def _load(
        self, places: Sequence[Place], keys: Collection[str]
    ) -> tuple[Sequence[Place], dict[str, Codes]]:
        """The index may be behind a removal."""
        try:
            return places, load_codes(self._store, places, keys)
        except ShotsGoneError:
            return self._load(still_there(self._store, places), keys)


def _share(db: Connection, scope: Scope, chosen: Selection) -> float:
    if scope.size <= _SAMPLE:
        return 1
    sample = scope.sample(_SAMPLE)
    return max(len(candidates.passing(db, chosen, sample)), 1) / len(sample)


def _order(hit: Hit) -> tuple[float, str, int]:
    """That of a ranking."""
    return -hit.score, hit.window.shot_id, hit.window.position


def _ranked(hits: Iterable[Hit], n: int) -> list[Hit]:
    best: dict[str, Hit] = {}
    for hit in sorted(hits, key=_order):
        best.setdefault(hit.window.shot_id, hit)
    return list(best.values())[:n]


def _direction(codes: Codes) -> Floats:
    total = units(codes).sum(axis=0)
    direction: Floats = total / np.linalg.norm(total)
    return direction
