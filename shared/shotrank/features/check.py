"""The contract of an encoder, as a check for its own tests to run."""

import io
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.testing import assert_equal

from shotrank.arrays import Arrays, Codes
from shotrank.features.describe import encode, fit, only
from shotrank.features.encoder import Encoder
from shotrank.settings import Settings

_LARGEST_SIZE = 2**31 // 127**2
"""A code's squared length is summed in 32 bits."""


def check_encoder(
    encoder: Encoder, beside: Sequence[Encoder] = (), settings: Settings | None = None
) -> None:
    """Raise AssertionError or ValueError, naming the rule, if an encoder breaks the contract.

    Args:
        beside: Encoders that may share work with it, such as the rest of its detector set.
    """
    settings, rng = settings or Settings(), np.random.default_rng(0)
    stills = [{"keyframe": rng.integers(0, 256, (48, 64, 3), np.uint8)} for _ in range(3)]
    shots = [{**still, **encoder.example(rng)} for still in stills]
    for array in (array for shot in shots for array in shot.values()):
        array.flags.writeable = False  # Other encoders are given the same arrays.

    def learn(own: Encoder, sample: Sequence[Arrays] = shots) -> Arrays:
        some = sample[: own.shots]
        return fit(own, some, [frozenset()] * len(some), settings) if own.learns else {}

    def codes(given: Sequence[Arrays], vocabulary: Arrays, own: Encoder = encoder) -> Codes:
        return encode(given, {own.feature: (own, vocabulary)})[own.feature]

    def same(first: object, second: object, rule: str) -> None:
        assert_equal(first, second, f"{encoder.name!r} breaks a rule: {rule}.")

    vocabulary, fresh = learn(encoder), replace(encoder)
    whole = codes(shots, vocabulary)
    same(0 < whole.shape[1] <= _LARGEST_SIZE, True, f"its size is 1 to {_LARGEST_SIZE:,}")
    same(whole.any(axis=1).all(), True, "no example gives a row of zeros")
    same(dict(learn(encoder)), dict(vocabulary), "the same sample gives the same vocabulary")
    same(codes(shots, vocabulary), whole, "the same shots give the same values")
    singly = [codes([shot], vocabulary)[0] for shot in reversed(shots)]
    same(singly[::-1], whole, "a shot's values depend on no other shot")

    np.savez(stored := io.BytesIO(), allow_pickle=False, **vocabulary)
    restored = dict(np.load(io.BytesIO(stored.getvalue())))
    same(codes(shots, restored, fresh), whole, "all that it learns is in its vocabulary")

    kin = [own for own in beside if (type(own), own.inputs) == (type(encoder), encoder.inputs)]
    others = {
        own.feature: (own, vocabulary if own.vocabulary == encoder.vocabulary else learn(own))
        for own in kin
    }
    together = encode(shots, others | {encoder.feature: (encoder, vocabulary)})
    same(together[encoder.feature], whole, "its values depend on no other feature")

    try:
        codes([only(shot, encoder.inputs[:1]) for shot in shots], vocabulary)
        codes(shots, learn(encoder, stills))
    except LookupError as error:
        same(error, None, "`encode` needs only its first input, and `fit` only keyframes")
