"""Score stored shots with stored models."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from shotrank.evidence.batches import places_in
from shotrank.evidence.codes import feature_keys, load_codes
from shotrank.evidence.losses import read_weights
from shotrank.learning.model import Model
from shotrank.learning.scoring import Scorer
from shotrank.store import rankings, versions
from shotrank.store.database import Row
from shotrank.store.store import Store

_WINDOWS_AT_ONCE = 256
"""Enough to share a query between, and few enough for their features to stay in the cache."""


@lru_cache(maxsize=2048)
def load_model(store: Store, model_id: int) -> Model:
    """A stored model, whose detectors name their features by key."""
    with store.read() as db:
        row = versions.get_model(db, model_id)
    if row is None:  # Not a fault of the input: a job that is tried again will not ask for it.
        raise LookupError(f"Model {model_id} was removed while it was in use.")
    return keyed(Model.from_arrays(read_weights(store, row)), row.vocabularies)


def keyed(model: Model, vocabulary_ids: dict[str, str]) -> Model:
    keys = feature_keys(model.features, vocabulary_ids)
    detectors = (replace(detector, feature=keys[detector.feature]) for detector in model.detectors)
    return replace(model, detectors=tuple(detectors))


@lru_cache(maxsize=2)
def load_scorer(store: Store, model_ids: tuple[int, ...]) -> Scorer:
    return Scorer([load_model(store, model_id) for model_id in model_ids])


def score_batches(
    store: Store, batches: Sequence[Row], model_ids: tuple[int, ...]
) -> list[dict[str, Any]]:
    """The rows of `scores` for batches, given by their `id` and `spans`."""
    if not model_ids:
        return []
    scorer = load_scorer(store, model_ids)
    rows = []
    for some in _in_lots(batches):
        values = scorer.score(load_codes(store, places_in(some), scorer.features))
        for batch in some:
            own, values = values[: len(batch.spans)], values[len(batch.spans) :]
            rows += rankings.score_rows(batch.id, model_ids, own)
    return rows


def _in_lots(batches: Sequence[Row]) -> Iterator[Sequence[Row]]:
    start = n_windows = 0
    for end, batch in enumerate(batches, 1):
        n_windows += len(batch.spans)
        if n_windows >= _WINDOWS_AT_ONCE or end == len(batches):
            yield batches[start:end]
            start, n_windows = end, 0
