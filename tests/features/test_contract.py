from dataclasses import replace
from itertools import count

import numpy as np
import pytest

from shotrank.features.catalogue import BUILT_IN
from shotrank.features.check import check_encoder
from shotrank.features.encoder import Encoder
from shotrank.features.local import LocalEncoder
from shotrank.features.neural import NetworkEncoder
from shotrank.settings import Settings


def small(encoder):
    """With a few words, since learning thousands is what would take the time."""
    if not isinstance(encoder, LocalEncoder):
        return encoder
    return replace(encoder, words=4, shots=1, size=encoder.size // encoder.words * 4)


def test_every_built_in_encoder_keeps_the_contract():
    """The networks' are checked where there are networks."""
    settings = Settings()
    for encoder in (each for each in BUILT_IN if not isinstance(each, NetworkEncoder)):
        kin = [each for each in BUILT_IN if each.learns == encoder.learns]
        check_encoder(small(encoder), [*map(small, kin)], settings)


class Loudness(Encoder):
    """Reads what is not a picture."""

    def example(self, rng):
        return {name: rng.random(rng.integers(20, 30)) for name in self.inputs}

    def fit(self, shots, concepts, settings):
        return {"floor": np.min([0.1, *(shot["wave"].min() for shot in shots if "wave" in shot)])}

    def encode(self, shots, vocabulary):
        return np.array([shot["wave"][:3] for shot in shots]) + vocabulary["floor"]


def loudness(**methods):
    kind = type("Changed", (Loudness,), methods)
    return kind("test.loudness", ("wave", "echo"), 3, learns="test.floor", shots=4)


def then(change):
    return {"encode": lambda *given: change(Loudness.encode(*given))}


def test_an_encoder_of_other_evidence_than_pictures_passes():
    check_encoder(loudness())


@pytest.mark.parametrize(
    ("methods", "rule"),
    [
        (then(lambda rows: rows[:, :2]), r"shape \(3, 3\)"),
        (then(lambda rows: rows * np.nan), "not finite"),
        (then(np.zeros_like), "row of zeros"),
        (then(lambda rows, calls=count(): rows + next(calls)), "same shots"),  # noqa: B008
        (then(lambda rows: rows + rows.mean(axis=0)), "no other shot"),
        ({"encode": lambda _, shots, __: shots[0]["wave"].sort()}, "read-only"),
        (
            {"encode": lambda _, shots, __: np.array([it["echo"][:3] for it in shots])},
            "first input",
        ),
        ({"fit": lambda *_: {"floor": np.random.default_rng().random(1)}}, "same sample"),
        ({"fit": lambda *_: {"floor": np.array([object()])}}, "wrong shape or type"),
        ({"fit": lambda _, shots, *__: {"floor": shots[0]["wave"][:1]}}, "only keyframes"),
        (
            {
                "fit": lambda self, *_: vars(self).update(kept=1) or {"floor": np.zeros(1)},
                "encode": lambda self, *it: Loudness.encode(self, *it) + vars(self).get("kept", 0),
            },
            "is in its vocabulary",
        ),
        (
            {
                "encode_together": classmethod(
                    lambda _, shots, fitted: [it.encode(shots, v) + len(fitted) for it, v in fitted]
                )
            },
            "no other feature",
        ),
    ],
)
def test_the_check_names_the_rule_that_is_broken(methods, rule):
    encoder = loudness(**methods)

    with pytest.raises((AssertionError, ValueError), match=rule):
        check_encoder(encoder, [replace(encoder, name="test.other")])
