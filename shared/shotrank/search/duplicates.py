"""Tell shots that show the same footage, as a rebroadcast, a proxy or a second transfer does."""

from collections.abc import Sequence

import cv2
import numpy as np

from shotrank.arrays import Floats, Views
from shotrank.evidence.batches import Place, load_views
from shotrank.search.findings import Finding
from shotrank.store import windows
from shotrank.store.store import Store

LIKENESS = 0.95
"""The least correlation between the pictures of two near-duplicates."""

_VIEWS = "early", "keyframe", "late"
_SIDE_PX = 16


class Originals:
    """The shots that an answer has kept so far, each as its best window looks."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._shot_ids: list[str] = []
        self._next: dict[str, Floats] = {}
        self._prints = np.empty((64, len(_VIEWS) * _SIDE_PX**2), np.float32)

    def look_at(self, found: Sequence[Finding]) -> None:
        """Read the pictures of the shots that will be asked about next."""
        with self._store.read() as db:
            rows = windows.at_times(db, {it.shot_id: sum(it.peak_s) / 2 for it in found})
        places = [Place(it.batch_id, it.position) for it in rows.values()]
        views = load_views(self._store, places, _VIEWS)
        self._next = dict(zip(rows, map(fingerprint, views), strict=True))

    def repeated_by(self, shot_id: str) -> str | None:
        """The kept shot that this one repeats. If there is none, this one is kept."""
        if (own := self._next.get(shot_id)) is None:  # It has been removed.
            return None
        count = len(self._shot_ids)
        if len(alike := np.flatnonzero(self._prints[:count] @ own >= LIKENESS)):
            return self._shot_ids[int(alike[0])]
        if count == len(self._prints):
            self._prints = np.concatenate([self._prints, self._prints])
        self._prints[count] = own
        self._shot_ids.append(shot_id)
        return None


def fingerprint(views: Views) -> Floats:
    """A unit vector of the keyframes' coarse shapes, whatever their size or brightness."""
    pictures = (views[name if name in views else "keyframe"] for name in _VIEWS)
    grey = (cv2.cvtColor(it, cv2.COLOR_RGB2GRAY) for it in pictures)
    small = np.array([cv2.resize(it, (_SIDE_PX,) * 2, interpolation=cv2.INTER_AREA) for it in grey])
    shapes = (small - small.mean()).astype(np.float32).ravel()
    unit: Floats = shapes / max(float(np.linalg.norm(shapes)), 1e-6)
    return unit
