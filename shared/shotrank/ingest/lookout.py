"""Judges a live take window by window, to say when what has come so far should be published."""

import numpy as np

from shotrank.arrays import Codes
from shotrank.evidence.codes import compute_codes
from shotrank.evidence.scoring import load_scorer
from shotrank.media.shots import Window
from shotrank.store import moments
from shotrank.store.points import as_stored
from shotrank.store.store import Store

YOUNG_WINDOWS = 3
"""So many windows of a moment are published one by one. A lasting one is left to grow."""


class Lookout:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._runs: dict[str, int] = {}
        self._described: list[dict[str, Codes]] = []

    def has_news(self, window: Window) -> bool:
        """Whether a moment begins or is young in the next window, or a lasting one has ended."""
        with self._store.read() as db:
            deciders = moments.deciders(db)
        codes, present = {}, []
        if deciders:
            scorer = load_scorer(self._store, tuple(it.id for it in deciders))
            codes = compute_codes(self._store, [window.views], scorer.features)
            scores = zip(deciders, as_stored(scorer.score(codes))[0], strict=True)
            present = [it.name for it, score in scores if score >= it.threshold]
        self._described.append(codes)
        if window.span.starts_take:
            self._runs = {}
        ended = [length for name, length in self._runs.items() if name not in present]
        self._runs = {name: self._runs.get(name, 0) + 1 for name in present}
        is_young = any(length <= YOUNG_WINDOWS for length in self._runs.values())
        return is_young or any(length > YOUNG_WINDOWS for length in ended)

    def hand_over(self) -> dict[str, Codes]:
        """The features that all windows since the last call have, lest any be made twice."""
        described, self._described = self._described, []
        shared = set.intersection(*map(set, described)) if described else set()
        return {key: np.concatenate([own[key] for own in described]) for key in sorted(shared)}
