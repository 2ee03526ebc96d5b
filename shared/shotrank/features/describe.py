"""Run encoders: from evidence to vocabularies, and to the codes that are stored."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from shotrank.arrays import Arrays, Codes, Floats
from shotrank.errors import ShotrankError
from shotrank.features.catalogue import encoder_of
from shotrank.features.encoder import Concepts, Encoder
from shotrank.settings import Settings

SHOTS_DECODED_AT_ONCE = 32
_LONGEST_AXIS = 4096
_NEXT_TO_NOTHING = 0.02

Fitted = Mapping[str, tuple[Encoder, Arrays]]
"""Encoders with their vocabularies, under the names that their codes are to have."""


def fit(
    encoder: Encoder, shots: Sequence[Arrays], concepts: Concepts, settings: Settings
) -> Arrays:
    if encoder.shots and not shots:
        raise ShotrankError(f"There are no shots to learn {encoder.learns!r} from. Ingest footage.")
    vocabulary = encoder.fit(shots, concepts, settings)
    if fault := vocabulary_fault(encoder, vocabulary):
        raise ValueError(fault)
    return vocabulary


def vocabulary_fault(encoder: Encoder, vocabulary: Arrays) -> str | None:
    """Why it has no place in a model file, if that is so."""
    name = encoder.vocabulary
    for key, array in vocabulary.items():
        is_small = array.ndim <= 2 and max(array.shape, default=0) <= _LONGEST_AXIS
        if not is_small or array.dtype.kind not in encoder.dtype_kinds or "/" in key:
            return f"{key!r} of the vocabulary {name!r} has the wrong shape or type, or name"
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            return f"{key!r} of the vocabulary {name!r} is not finite"
    return None if vocabulary else f"the vocabulary {name!r} is missing"


def describe(
    shots: Sequence[Arrays], features: Iterable[str], vocabularies: Mapping[str, Arrays]
) -> dict[str, Codes]:
    """`encode` the named features, given their vocabularies by name."""
    named = {name: encoder_of(name) for name in features}
    own = {name: vocabularies[it.vocabulary] for name, it in named.items() if it.vocabulary}
    return encode(shots, {name: (it, own.get(name, {})) for name, it in named.items()})


def encode(shots: Sequence[Arrays], fitted: Fitted) -> dict[str, Codes]:
    """Read each input of each shot once. A shot that lacks a first input gets a row of zeros."""
    codes, alike = {}, defaultdict(list)
    for name, (encoder, vocabulary) in fitted.items():
        codes[name] = np.zeros((len(shots), encoder.size_with(vocabulary)), np.int8)
        alike[type(encoder), encoder.inputs].append(name)
    needed = {name for _, inputs in alike for name in inputs}
    for start in range(0, len(shots), SHOTS_DECODED_AT_ONCE):
        some = enumerate(shots[start : start + SHOTS_DECODED_AT_ONCE], start)
        decoded = {row: only(shot, needed) for row, shot in some}
        for (kind, inputs), names in alike.items():
            if rows := [row for row, shot in decoded.items() if inputs[0] in shot]:
                given, sources = _distinct([only(decoded[row], inputs) for row in rows])
                results = kind.encode_together(given, [fitted[name] for name in names])
                for name, values in zip(names, results, strict=True):
                    shape = len(given), codes[name].shape[1]
                    if values.shape != shape or not np.isfinite(values).all():
                        raise ValueError(f"{name!r} is not finite values of shape {shape}")
                    encoder, vocabulary = fitted[name]
                    to_codes = coarsen if encoder.is_coarse(vocabulary) else quantise
                    codes[name][rows] = to_codes(values.astype(np.float32, copy=False))[sources]
    return codes


def _distinct(shots: Sequence[Arrays]) -> tuple[list[Arrays], list[int]]:
    """Those that differ from the one before, and which of them each shot is.

    Windows that only sound has made share their pictures.
    """
    distinct: list[Arrays] = []
    sources = []
    for shot in shots:
        last = distinct[-1] if distinct else {}
        if last.keys() != shot.keys() or not all(np.array_equal(shot[it], last[it]) for it in shot):
            distinct.append(shot)
        sources.append(len(distinct) - 1)
    return distinct, sources


def only(shot: Arrays, names: Iterable[str]) -> Arrays:
    return {name: shot[name] for name in names if name in shot}


def quantise(rows: Floats) -> Codes:
    peaks = np.maximum(np.abs(rows).max(axis=1, keepdims=True), 1e-30)
    codes: Codes = np.rint(rows * (127 / peaks)).astype(np.int8)
    return codes


def coarsen(rows: Floats) -> Codes:
    """To -3, -1, 1 or 3: each value's sign, and whether it is large for its row."""
    squares = rows * rows
    means = squares.mean(axis=1, keepdims=True)
    sizes = (squares > means).view(np.int8) * 2 + (means > 0)
    # The sign of a value that is next to nothing would follow rounding errors.
    codes: Codes = sizes * (1 - 2 * (rows < -_NEXT_TO_NOTHING * np.sqrt(means)).view(np.int8))
    return codes
