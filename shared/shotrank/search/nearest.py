"""The sketches of one space in memory, kept in step with the collection, and scanned in full."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from shotrank.arrays import Codes, Floats, Integers
from shotrank.evidence.batches import Place, ShotsGoneError, still_there
from shotrank.evidence.codes import load_codes
from shotrank.features.sketch import sketch
from shotrank.learning.model import Model
from shotrank.learning.scoring import Panel, unit_rows
from shotrank.learning.svm import Plane, Points
from shotrank.search.indexing import Space
from shotrank.store import selection, sketches, windows
from shotrank.store.database import Row, chunks
from shotrank.store.points import as_stored
from shotrank.store.selection import Selection
from shotrank.store.store import Store

SHORTLIST = 200
"""Sketches are noisy, so this many more shots than are wanted are compared by their features."""

SHORTLISTED_WINDOWS = 3
"""Of each of those shots."""

_STRICT = 16
"""A filter that passes under one shot in so many is applied before the scan."""

_BATCHES_PER_BLOCK = 5000
_MOST_UPDATES = 500
"""After this many, the index is read afresh, to join its small blocks and drop dead rows."""


class Hit(NamedTuple):
    """A row of `windows`, and how well it fits a query."""

    window: Row
    score: float

    @property
    def place(self) -> Place:
        return Place(self.window.batch_id, self.window.position)


class _Block(NamedTuple):
    points: Points
    batch_ids: Integers
    positions: Integers
    live: Integers
    """The rows whose batches have not been removed. Among sounds, only those with a track."""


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
                block._replace(live=block.live[np.isin(block.batch_ids[block.live], published)])
                for block in self._blocks
            ]
            known = np.concatenate([published[:0], *(block.batch_ids for block in self._blocks)])
            new = np.sort(published[~np.isin(published, known)]).tolist()
            lacking = len(new)
            for some in chunks(new, _BATCHES_PER_BLOCK):
                if rows := sketches.of_batches(db, self.space.id, some):
                    self._blocks.append(_block(rows, all_rows=self.space.kind != "sound"))
                    lacking -= len(rows)
        self._state = None if lacking else state
        return not lacking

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
        sizes = [len(block.batch_ids) for block in self._blocks]
        centres = [block.points.centre for block in self._blocks]
        return np.average(centres, axis=0, weights=sizes).astype(np.float32)

    def margins(self, plane: Plane, shot_ids: Sequence[str]) -> dict[str, float]:
        """Each shot's greatest, if it has a sketch."""
        parts = (Selection(shot_ids=some) for some in chunks(shot_ids))
        shots = (own for it in parts for own in self._nearest(plane.weights, it, len(shot_ids)))
        return {best.window.shot_id: best.score + plane.bias for best, *_ in shots}

    @property
    def is_empty(self) -> bool:
        return not self._blocks

    def _nearest(self, query: Floats, chosen: Selection, n: int) -> list[list[Hit]]:
        """For the `n` shots with the greatest products, and any that tie, their leading windows.

        Most filters let so many shots through that trying the best ones is enough, and is cheaper
        than listing all that pass.
        """
        if not self._blocks or not n:
            return []
        if not (chosen.videos or chosen.shot_ids is not None):
            for shots, is_all in self._deepening(query, self._blocks, n):
                with self._store.read() as db:
                    ids = selection.passing(db, chosen, [own[0].window.shot_id for own in shots])
                passing = [own for own in shots if own[0].window.shot_id in ids]
                if len(passing) >= n or is_all:
                    return _first(passing, n)
                if len(passing) * _STRICT < len(shots) - _STRICT:
                    break
        rounds = self._deepening(query, self._narrowed(chosen), n)
        return next(_first(shots, n) for shots, is_all in rounds if len(shots) >= n or is_all)

    def _deepening(
        self, query: Floats, blocks: Sequence[_Block], depth: int
    ) -> Iterator[tuple[list[list[Hit]], bool]]:
        """Ever more of the best windows, by shot, and whether those are all."""
        products = np.concatenate(
            [own.points.margins(Plane(query, 0.0), own.live) for own in blocks]
        )
        products[np.isnan(products)] = -np.inf
        batch_ids = np.concatenate([own.batch_ids[own.live] for own in blocks])
        positions = np.concatenate([own.positions[own.live] for own in blocks])
        while True:  # One long shot may hold many of the best windows.
            least = np.partition(products, -depth)[-depth] if depth < len(products) else -np.inf
            best = np.flatnonzero(products >= least)
            places = map(Place, batch_ids[best].tolist(), positions[best].tolist(), strict=True)
            shots = self._by_shot(dict(zip(places, products[best].tolist(), strict=True)))
            yield shots, len(best) == len(products)
            depth = 4 * len(best)

    def _narrowed(self, chosen: Selection) -> list[_Block]:
        with self._store.read() as db:
            rows = selection.places(db, chosen)
        batch_ids, firsts, counts = np.array([*map(tuple, rows)], int).reshape(-1, 3).T
        wanted = np.repeat(_joined(batch_ids, firsts), counts) + _ordinals(counts)
        held = (_joined(own.batch_ids, own.positions)[own.live] for own in self._blocks)
        return [
            own._replace(live=own.live[np.isin(places, wanted)])
            for own, places in zip(self._blocks, held, strict=True)
        ]

    def _by_shot(self, products: Mapping[Place, float]) -> list[list[Hit]]:
        with self._store.read() as db:
            rows = windows.at_places(db, list(products))
        hits = (Hit(row, products[Place(row.batch_id, row.position)]) for row in rows)
        shots = defaultdict(list)
        for hit in sorted(hits, key=_order):
            shots[hit.window.shot_id].append(hit)
        return list(shots.values())

    def _compare(self, hits: Sequence[Hit], example: Mapping[str, Codes]) -> list[Hit]:
        """The same windows, with their mean cosine over the whole features."""
        queries = {key: _direction(rows) for key, rows in example.items() if rows.any()}
        rows, compared = {hit.place: hit.window for hit in hits}, list[Hit]()
        for places in chunks(list(rows), 500):
            places, codes = self._load(places, queries)
            each = [unit_rows(codes[key]) @ query for key, query in queries.items()]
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


def _first(shots: list[list[Hit]], n: int) -> list[list[Hit]]:
    return [own for own in shots if own[0].score >= shots[min(n, len(shots)) - 1][0].score]


def _joined(batch_ids: Integers, positions: Integers) -> Integers:
    return batch_ids * windows.POSITIONS + positions


def _ordinals(counts: Integers) -> Integers:
    """From 0 up to each count, one run after another."""
    return np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)


def _order(hit: Hit) -> tuple[float, str, int]:
    """That of a ranking."""
    return -hit.score, hit.window.shot_id, hit.window.position


def _ranked(hits: Iterable[Hit], n: int) -> list[Hit]:
    best: dict[str, Hit] = {}
    for hit in sorted(hits, key=_order):
        best.setdefault(hit.window.shot_id, hit)
    return list(best.values())[:n]


def _direction(codes: Codes) -> Floats:
    total = unit_rows(codes).sum(axis=0)
    direction: Floats = total / np.linalg.norm(total)
    return direction


def _block(rows: Sequence[Row], *, all_rows: bool) -> _Block:
    batch_ids, shots, parts = zip(*rows, strict=True)
    codes = np.frombuffer(bytearray().join(parts), np.int8).reshape(sum(shots), -1)
    points = Points(codes)
    live = np.flatnonzero(points.present | all_rows)
    return _Block(points, np.repeat(batch_ids, shots), _ordinals(np.array(shots)), live)
