"""Features as a cache: read what is stored, and compute the rest from the stored views.

A feature is cached under a key that names its vocabulary's version too, so that the features
of two vocabularies never mix.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache

import numpy as np

from shotrank.arrays import Arrays, Codes
from shotrank.errors import NotFoundError
from shotrank.evidence.batches import Place, by_batch, load_views
from shotrank.evidence.losses import read_vocabulary
from shotrank.features import packing
from shotrank.features.catalogue import encoder_of
from shotrank.features.describe import encode
from shotrank.store import batches, features, retention
from shotrank.store.database import Row, chunks
from shotrank.store.store import Store

_SHOTS_AT_ONCE = 256


def feature_keys(names: Iterable[str], vocabulary_ids: Mapping[str, str]) -> dict[str, str]:
    """Each feature's key, by name."""
    used = {name: encoder_of(name).vocabulary for name in names}
    return {name: f"{name}@{vocabulary_ids[of]}" if of else name for name, of in used.items()}


def vocabulary_in(key: str) -> str:
    """The id of a key's vocabulary, or an empty string."""
    return key.partition("@")[2]


def code_size(store: Store, key: str) -> int:
    return encoder_of(key).size or encoder_of(key).size_with(vocabulary_of(store, key))


def load_codes(store: Store, places: Sequence[Place], keys: Collection[str]) -> dict[str, Codes]:
    """The features of distinct windows, by key. What had to be computed is stored for next time."""
    codes = {key: np.zeros((len(places), code_size(store, key)), np.int8) for key in keys}
    _fill(store, places, keys, codes)
    return codes


def ensure_codes(store: Store, places: Sequence[Place], keys: Collection[str]) -> None:
    """Compute and store what is missing, and read nothing else."""
    _fill(store, places, keys, None)


def compute_codes(store: Store, shots: Sequence[Arrays], keys: Collection[str]) -> dict[str, Codes]:
    """Describe any shots, without storing the result."""
    return encode(shots, {key: (encoder_of(key), vocabulary_of(store, key)) for key in keys})


def vocabulary_of(store: Store, key: str) -> Arrays:
    return load_vocabulary(store, own) if (own := vocabulary_in(key)) else {}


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
            for pack in features.packs_of(db, some):
                packs[pack.batch_id].append(pack)
        for batch_id in some:
            missing = dict.fromkeys(rows[batch_id], frozenset(keys))
            for pack in packs[batch_id]:
                held = [key for key in keys if key in pack.contents]
                shared = [at for at in pack.positions if at in missing]
                if codes is not None and held and shared:
                    try:
                        _read(store, pack, held, rows[batch_id], codes)
                    except NotFoundError:  # What a lost pack held is computed again.
                        with store.write() as db:
                            retention.delete_packs(db, [pack.id])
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
    store: Store, pack: Row, keys: Sequence[str], rows: Mapping[int, int], codes: dict[str, Codes]
) -> None:
    targets = [rows.get(at, -1) for at in pack.positions]
    inside = [index for index, row in enumerate(targets) if row >= 0]
    first, end = inside[0], inside[-1] + 1  # A search wants one shot of the batch.
    ranges = {}
    for key in keys:
        start, stop = pack.contents[key]
        if width := (stop - start) // len(targets):  # Or else they are all zeros.
            ranges[key] = start + first * width, start + end * width
    parts = features.read_parts(store.blobs, pack, list(ranges.values()))
    own = np.array(targets[first:end])
    for key, part in zip(ranges, parts, strict=True):
        packing.unpack(part, own, codes[key])


def _compute_and_store(
    store: Store, places: Sequence[Place], keys: Collection[str]
) -> dict[str, Codes]:
    names = {view for key in keys for view in encoder_of(key).inputs}
    views = load_views(store, places, names)
    store_codes(store, places, codes := compute_codes(store, views, keys))
    return codes


def store_codes(store: Store, places: Sequence[Place], codes: Mapping[str, Codes]) -> None:
    packs = []
    for batch_id, rows in by_batch(places).items():
        parts = {key: packing.pack(values[list(rows.values())]) for key, values in codes.items()}
        packs.append(features.new_pack(store.blobs, list(rows), parts) | {"batch_id": batch_id})
    with store.write("shared") as db:  # Nothing is to be left of a video that was erased meanwhile.
        kept = {it.id for it in batches.spans(db, [pack["batch_id"] for pack in packs])}
        features.add_packs(db, [pack for pack in packs if pack["batch_id"] in kept])
