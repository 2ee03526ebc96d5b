"""Features as a cache: read what is stored, and compute the rest from the stored views.

A feature is cached under a key that names its vocabulary's version too, so that the features
of two vocabularies never mix.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache

import numpy as np
import sqlalchemy as sa

from shotrank.arrays import Arrays, Codes, Views
from shotrank.errors import NotFoundError
from shotrank.evidence.batches import Place, by_batch, load_views
from shotrank.evidence.losses import read_vocabulary
from shotrank.features.catalogue import feature
from shotrank.features.describe import describe, size_of
from shotrank.store.database import Row, chunks
from shotrank.store.store import Store
from shotrank.store.tables import feature_packs

_SHOTS_AT_ONCE = 256

_PACKS = sa.select(feature_packs).where(
    feature_packs.c.batch_id.in_(sa.bindparam("batch_ids", expanding=True))
)


def feature_keys(names: Iterable[str], vocabulary_ids: Mapping[str, str]) -> dict[str, str]:
    """Each feature's key, by name."""
    used = {name: feature(name).vocabulary for name in names}
    return {name: f"{name}@{vocabulary_ids[of]}" if of else name for name, of in used.items()}


def split_key(key: str) -> tuple[str, str]:
    """The feature's name, and its vocabulary's id or an empty string."""
    name, _, vocabulary_id = key.partition("@")
    return name, vocabulary_id


def code_size(store: Store, key: str) -> int:
    name, vocabulary_id = split_key(key)
    return feature(name).size or size_of(feature(name), load_vocabulary(store, vocabulary_id))


def load_codes(store: Store, places: Sequence[Place], keys: Collection[str]) -> dict[str, Codes]:
    """The features of distinct shots, by key. What had to be computed is stored for next time."""
    codes = {key: np.zeros((len(places), code_size(store, key)), np.int8) for key in keys}
    _fill(store, places, keys, codes)
    return codes


def ensure_codes(store: Store, places: Sequence[Place], keys: Collection[str]) -> None:
    """Compute and store what is missing, and read nothing else."""
    _fill(store, places, keys, None)


def compute_codes(store: Store, shots: Sequence[Views], keys: Collection[str]) -> dict[str, Codes]:
    """Describe any views, without storing the result."""
    # `describe` takes one version of each vocabulary. During a change of model there are two.
    rounds: list[tuple[dict[str, str], dict[str, str]]] = []
    for key in sorted(keys):
        name, version = split_key(key)
        vocabulary = feature(name).vocabulary or ""
        fitting = (each for each in rounds if each[0].get(vocabulary, version) == version)
        if (chosen := next(fitting, None)) is None:
            rounds.append(chosen := ({}, {}))
        chosen[0][vocabulary], chosen[1][name] = version, key

    codes: dict[str, Codes] = {}
    for versions, named in rounds:
        loaded = {name: load_vocabulary(store, key) for name, key in versions.items() if key}
        codes |= {named[name]: rows for name, rows in describe(shots, named, loaded).items()}
    return codes


@lru_cache(maxsize=128)
def load_vocabulary(store: Store, vocabulary_id: str) -> Arrays:
    return read_vocabulary(store, vocabulary_id)


def _fill(
    store: Store, places: Sequence[Place], keys: Collection[str], codes: dict[str, Codes] | None
) -> None:
    rows = by_batch(places)
    lacking: dict[frozenset[str], list[int]] = defaultdict(list)
    for some in chunks(list(rows)):
        packs = defaultdict(list)
        with store.read() as db:
            for pack in db.execute(_PACKS, {"batch_ids": some}):
                packs[pack.batch_id].append(pack)
        for batch_id in some:
            missing = dict.fromkeys(rows[batch_id], frozenset(keys))
            for pack in packs[batch_id]:
                held = [key for key in keys if key in pack.contents]
                shared = [at for at in pack.positions if at in missing]
                if codes is not None and held and shared:
                    try:
                        _read(store, pack, held, rows[batch_id], codes)
                    except NotFoundError:
                        _forget(store, pack)
                        continue
                missing |= {at: missing[at].difference(held) for at in shared}
            for position, absent in missing.items():
                if absent:
                    lacking[absent].append(rows[batch_id][position])

    for absent, lacking_rows in lacking.items():
        for some_rows in chunks(lacking_rows, _SHOTS_AT_ONCE):
            computed = _compute_and_store(store, [places[row] for row in some_rows], absent)
            if codes is not None:
                for key, values in computed.items():
                    codes[key][some_rows] = values


def _read(
    store: Store,
    pack: Row,
    keys: Sequence[str],
    rows: Mapping[int, int],
    codes: dict[str, Codes],
) -> None:
    inside = np.array([index for index, at in enumerate(pack.positions) if at in rows])
    outside = np.array([rows[at] for at in pack.positions if at in rows])
    first, end = int(inside[0]), int(inside[-1]) + 1  # A search wants one shot of the batch.
    ranges = [
        [pack.contents[key][0] + at * codes[key].shape[1] for at in (first, end)] for key in keys
    ]
    parts = store.blobs.get_parts(pack.blob, ranges)
    if [len(part) for part in parts] != [stop - start for start, stop in ranges]:
        raise NotFoundError(f"Blob {pack.blob} is cut short.")
    for key, part in zip(keys, parts, strict=True):
        codes[key][outside] = np.frombuffer(part, np.int8).reshape(end - first, -1)[inside - first]


def _forget(store: Store, pack: Row) -> None:
    """What a lost pack held is computed again."""
    with store.write() as db:
        db.execute(sa.delete(feature_packs).where(feature_packs.c.id == pack.id))


def _compute_and_store(
    store: Store, places: Sequence[Place], keys: Collection[str]
) -> dict[str, Codes]:
    names = {view for key in keys for view in feature(split_key(key)[0]).views}
    views = load_views(store, places, names)
    codes = compute_codes(store, views, keys)
    packs = []
    for batch_id, rows in by_batch(places).items():
        parts = {key: values[list(rows.values())].tobytes() for key, values in codes.items()}
        blob, contents = store.blobs.put_pack(parts)
        packs.append(
            {"batch_id": batch_id, "positions": list(rows), "blob": blob, "contents": contents}
        )
    with store.write() as db:
        db.execute(sa.insert(feature_packs), packs)
    return codes
