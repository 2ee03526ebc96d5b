"""The sketches of one space in memory, kept in step with the collection, and scanned in full."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from shotrank.arrays import Codes, Floats, Integers
from shotrank.evidence.batches import Place, ShotsGoneError, still_there
from shotrank.evidence.codes import load_codes
from shotrank.features.sketch import sketch
from shotrank.learning.scoring import unit_rows
from shotrank.learning.svm import Plane, Points
from shotrank.search.indexing import Space
from shotrank.store import sketches
from shotrank.store.database import Row, chunks
from shotrank.store.store import Store

SHORTLIST = 200
"""Sketches are noisy, so this many more shots than are wanted are compared by their features."""

_BATCHES_PER_BLOCK = 5000
_MOST_UPDATES = 500
"""After this many, the index is read afresh, to join its small blocks and drop dead rows."""


class _Block(NamedTuple):
    points: Points
    batch_ids: Integers
    positions: Integers
    live: Integers
    """The rows whose batches have not been removed."""


class Index:
    """Not safe for several threads at once."""

    def __init__(self, store: Store, space: Space) -> None:
        self._store, self.space = store, space
        self._blocks: list[_Block] = []
        self._state: Row | None = None
        self._updates = 0

    def update(self) -> bool:
        """Take in new sketches and forget removed shots. Returns whether every shot has one."""
        with self._store.read() as db:
            state = sketches.state_of_batches(db)
            if state == self._state:
                return True
            self._updates += 1
            if self._updates % _MOST_UPDATES == 0:
                self._blocks = []
            published = np.array(sketches.published_batches(db), int)
            self._blocks = [
                block._replace(live=np.flatnonzero(np.isin(block.batch_ids, published)))
                for block in self._blocks
            ]
            known = np.concatenate([published[:0], *(block.batch_ids for block in self._blocks)])
            new = np.sort(published[~np.isin(published, known)]).tolist()
            lacking = len(new)
            for some in chunks(new, _BATCHES_PER_BLOCK):
                if rows := sketches.of_batches(db, self.space.id, some):
                    self._blocks.append(_block(rows))
                    lacking -= len(rows)
        self._state = None if lacking else state
        return not lacking

    def nearest(self, query: Floats, n: int) -> dict[Place, float]:
        """The `n` best cosines with a unit vector, and any that tie with the last of them."""
        if not self._blocks or not n:
            return {}
        plane, blocks = Plane(query, 0.0), self._blocks
        cosines = np.concatenate([own.points.margins(plane, own.live) for own in blocks])
        cosines = np.nan_to_num(cosines, copy=False, nan=-1)
        least = np.partition(cosines, -n)[-n] if n < len(cosines) else -np.inf
        best = np.flatnonzero(cosines >= least)
        batch_ids = np.concatenate([own.batch_ids[own.live] for own in blocks])[best].tolist()
        positions = np.concatenate([own.positions[own.live] for own in blocks])[best].tolist()
        return dict(zip(map(Place, batch_ids, positions), cosines[best].tolist(), strict=True))

    def most_like(self, example: Mapping[str, Codes], n: int) -> dict[Place, float]:
        """At least the `n` best cosines with the mean of some shots, given their features."""
        if len(example) == 1:
            return self.nearest(_direction(sketch(example)), n)
        queries = {key: _direction(rows) for key, rows in example.items() if rows.any()}
        cosines: dict[Place, float] = {}
        for places in chunks([*self.nearest(_direction(sketch(example)), n + SHORTLIST)], 500):
            places, codes = self._load(places, queries)
            each = [unit_rows(codes[key]) @ query for key, query in queries.items()]
            cosines |= dict(zip(places, np.mean(each, axis=0).tolist(), strict=True))
        return cosines

    def _load(
        self, places: Sequence[Place], keys: Collection[str]
    ) -> tuple[Sequence[Place], dict[str, Codes]]:
        """The index may be behind a removal."""
        try:
            return places, load_codes(self._store, places, keys)
        except ShotsGoneError:
            return self._load(still_there(self._store, places), keys)


def _direction(codes: Codes) -> Floats:
    total = unit_rows(codes).sum(axis=0)
    direction: Floats = total / np.linalg.norm(total)
    return direction


def _block(rows: Sequence[Row]) -> _Block:
    batch_ids, shots, parts = zip(*rows, strict=True)
    codes = np.frombuffer(bytearray().join(parts), np.int8).reshape(sum(shots), -1)
    live = np.arange(len(codes))
    positions = live - np.repeat(np.cumsum(shots) - shots, shots)
    return _Block(Points(codes), np.repeat(batch_ids, shots), positions, live)
