"""Tell shots that show the same footage, as a rebroadcast, a proxy or a second transfer does.

Two events before one fixed camera look alike, so duplicates must also change alike.
"""

from collections.abc import Sequence

import cv2
import numpy as np

from shotrank.arrays import Flags, Floats, Views
from shotrank.evidence.batches import Place, load_views
from shotrank.media.images import resize
from shotrank.search.findings import Finding
from shotrank.store import windows
from shotrank.store.store import Store

LOOKS, CHANGES = 0.9, 0.7
"""The least correlations between two near-duplicates."""

_VIEWS = "early", "keyframe", "late"
_SIDE_PX = 16
_BLACK, _NOISE, _BLANK = 20, 2.0, 4.0
"""In grey levels: bars, the change in a still cell, and the length of a vector of nothing."""
_LOGO = 0.25
"""The share of a line through a bar that may be lit."""


class Originals:
    """The shots that an answer has kept so far, each as its best window looks."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._shot_ids: list[str] = []
        self._next: dict[str, Floats] = {}
        self._prints = np.empty((64, 2, 3 * _SIDE_PX**2 + 1), np.float32)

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
        if (alike := are_alike(self._prints[:count], own)).any():
            return self._shot_ids[alike.argmax()]
        if count == len(self._prints):
            self._prints = np.concatenate([self._prints, self._prints])
        self._prints[count] = own
        self._shot_ids.append(shot_id)
        return None


def fingerprint(views: Views) -> Floats:
    """Two unit vectors, of a window's coarse look and of its changes, inside any bars."""
    frames = [views[name if name in views else "keyframe"] for name in _VIEWS]
    height_px, width_px, _ = frames[0].shape  # The middle one is stored larger.
    frames[1] = resize(frames[1], width_px, height_px)
    lit = cv2.cvtColor(frames[1], cv2.COLOR_RGB2GRAY) > _BLACK
    rows, columns = (np.flatnonzero(lit.mean(axis) > _LOGO) for axis in (1, 0))
    if len(rows) and len(columns):
        frames = [it[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1] for it in frames]
    size = _SIDE_PX, _SIDE_PX
    small = np.array([cv2.resize(it, size, interpolation=cv2.INTER_AREA) for it in frames], "f4")
    look = small.mean(axis=0)
    changes = (small - look).mean(axis=-1)
    changes -= changes.clip(-_NOISE, _NOISE)
    vectors = np.array([np.append(it, _BLANK) for it in (look - look.mean(), changes)], "f4")
    units: Floats = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return units


def are_alike(prints: Floats, own: Floats) -> Flags:
    alike: Flags = prints[:, 0] @ own[0] >= LOOKS
    alike[alike] = prints[alike, 1] @ own[1] >= CHANGES
    return alike
