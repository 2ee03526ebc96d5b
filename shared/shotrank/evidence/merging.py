"""Merge the batches in which live shots arrive one by one, so that they cost what others do.

Views stay in the blobs where they lie. Only the features that were kept in rows are written again.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import Any

from shotrank.evidence.batches import BATCH_WINDOWS
from shotrank.store import features, merging
from shotrank.store.database import Row
from shotrank.store.merging import Offsets
from shotrank.store.store import Store


class Merger:
    """The batches that a stream has published, and that are still to be merged."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._sizes: dict[int, int] = {}

    def add(self, batch: Row) -> None:
        self._sizes[batch.id] = len(batch.spans)

    def merge(self, *, is_over: bool = False) -> None:
        """Merge each time that they fill a batch, and at the end. Those being rescored wait."""
        while self._sizes and (is_over or sum(self._sizes.values()) >= BATCH_WINDOWS):
            starts = zip(self._sizes, accumulate(self._sizes.values(), initial=0), strict=False)
            small = [batch_id for batch_id, start in starts if start < BATCH_WINDOWS]
            if not merge(self._store, small):
                return
            for batch_id in small:
                del self._sizes[batch_id]


def merge(store: Store, batch_ids: Sequence[int]) -> bool:
    """Make one of a video's consecutive batches. False if that has to be tried again later."""
    with store.read() as db:
        if len(small := merging.rows_of(db, batch_ids)) < 2:
            return True
        starts = accumulate((len(it.spans) for it in small), initial=0)
        offsets = {it.id: start for it, start in zip(small, starts, strict=False)}
        if not merging.are_scored(db, list(offsets)):
            return False
        in_rows = [pack for pack in features.packs_of(db, list(offsets)) if not pack.blob]
    gathered = list(_gather(store, in_rows, offsets))
    with store.write("exclusive") as db:
        if merging.rows_of(db, batch_ids) != small or not merging.are_scored(db, list(offsets)):
            return False
        merging.merge(db, small, offsets, gathered)
    return True


def _gather(store: Store, packs: Iterable[Row], offsets: Offsets) -> Iterator[dict[str, Any]]:
    """A pack for each set of windows that have the same features, packed alike."""
    found: dict[tuple[str, int], dict[int, bytes]] = defaultdict(dict)
    for pack in packs:
        for key, (start, stop) in pack.contents.items():
            width = (stop - start) // len(pack.positions)
            for index, position in enumerate(pack.positions):
                code = pack.codes[start + index * width : start + (index + 1) * width]
                found[key, width][offsets[pack.batch_id] + position] = code
    alike: dict[tuple[int, ...], dict[str, bytes]] = defaultdict(dict)
    for (key, _), codes in found.items():
        positions = tuple(sorted(codes))
        alike[positions][key] = b"".join(codes[at] for at in positions)
    for positions, parts in alike.items():
        yield features.new_pack(store.blobs, positions, parts)
