"""Sound features are blind to how a sound was recorded, and the learner weighs them fairly."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from benchmarks.planted import learn_model, planted_codes
from shotrank.features.catalogue import DEFAULT_FEATURES, SOUNDS
from shotrank.features.describe import describe
from shotrank.learning.lessons import Lessons
from shotrank.learning.measures import average_precision
from shotrank.learning.model import Model
from shotrank.learning.recipe import Recipe
from shotrank.learning.scoring import Scorer, unit_rows
from shotrank.media.evidence import KINDS
from shotrank.media.levels import BANDS
from tests.media.noises import call, film, hiss
from tests.media.test_parts import windows_of

HEARING = [name for name in DEFAULT_FEATURES if name.startswith("sound-")]


def codes_of(*films):
    return describe([windows_of(it, kinds=KINDS[-1:])[0].views for it in films], HEARING, {})


@pytest.mark.parametrize(
    ("gain", "how"),
    [
        (0.02, {"codec": "flac"}),
        (1, {"codec": "flac", "hertz": 8000}),
        (1, {"codec": "libopus", "hertz": 48_000, "layout": "stereo", "bit_rate": 24_000}),
    ],
)
def test_a_sound_is_nearer_to_any_recording_of_itself_than_to_another_of_its_kind(gain, how):
    sound, other = (call("siren", seed) + hiss(1.5, 0.01, seed) for seed in (1, 2))
    plain = {"form": "matroska", "codec": "flac"}

    codes = codes_of(film(sound, **plain), film(gain * sound, **plain | how), film(other, **plain))

    for name in SOUNDS:
        itself, changed, another = unit_rows(codes[name])
        assert itself @ changed > max(itself @ another, 0.9), name
    assert codes["sound-treble"][1].any() == (how.get("hertz") != 8000)


@given(
    arrays(np.uint8, st.tuples(st.integers(1, 40), st.just(BANDS)), elements=st.integers(0, 125))
)
def test_any_levels_are_described(levels):
    assert all(code.any() for code in describe([{"sound": levels}], SOUNDS, {}).values())


CLASSES, SEEN = np.arange(800) % 5, np.arange(800) < 300
POSITIVE = CLASSES == 0


def learned(codes, positive=POSITIVE, recipe=None):
    lessons = Lessons.of_shots(positive[SEEN], np.zeros(SEEN.sum(), bool))
    model = learn_model({name: rows[SEEN] for name, rows in codes.items()}, lessons, recipe)
    return Model.from_arrays(model.to_arrays())


def scores(model, codes, has_track=True):
    own = {name: rows[~SEEN] * (has_track or "sound" not in name) for name, rows in codes.items()}
    return Scorer([model]).score(own)[:, 0]


def test_sound_is_left_out_where_it_says_nothing_even_if_mostly_positives_have_it():
    codes = planted_codes(CLASSES, {"keyframe-a": 3, "flow": 3, "sound-a": 0})
    codes["sound-a"] *= (POSITIVE | (np.arange(800) % 7 == 0))[:, None]

    assert learned(codes).features == ("flow", "keyframe-a")


def test_footage_without_a_track_keeps_what_its_pictures_tell():
    codes = planted_codes(CLASSES, {"keyframe-a": 1, "flow": 2.5, "subject-a": 2.5, "sound-a": 12})
    model, blind = learned(codes), learned(codes | {"sound-a": 0 * codes["sound-a"]})

    heard, unheard = scores(model, codes), scores(model, codes, has_track=False)

    assert average_precision(POSITIVE[~SEEN], heard) > 0.99
    assert np.abs(unheard - scores(blind, codes)).mean() < 0.04
    assert unheard.mean() == pytest.approx(0.2, abs=0.04)


@pytest.mark.parametrize("recipe", [Recipe(weighed=True), Recipe("none", "geometric")])
@pytest.mark.parametrize("n_classes", [2, 7])
def test_where_pictures_tell_nothing_footage_without_a_track_ranks_between(n_classes, recipe):
    classes = np.arange(800) % n_classes
    codes = planted_codes(classes, {"keyframe-a": 0, "flow": 0, "sound-a": 8})
    model, positive = learned(codes, classes == 0, recipe), classes[~SEEN] == 0

    heard, unheard = scores(model, codes), scores(model, codes, has_track=False)

    assert np.median(heard[~positive]) < unheard.min()
    assert unheard.max() < min(np.median(heard[positive]), model.threshold)
    assert unheard.mean() == pytest.approx(min(1 / n_classes, 0.2), abs=0.03)
