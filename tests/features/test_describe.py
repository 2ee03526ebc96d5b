import subprocess
import sys
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shotrank.errors import ShotrankError
from shotrank.features import sift
from shotrank.features.catalogue import (
    DETECTOR_SETS,
    LIKENESS,
    detector_set,
    encoder_of,
    learner_of,
)
from shotrank.features.describe import describe, fit
from shotrank.features.local import stratified_groups
from shotrank.settings import Settings
from tests.features.pictures import VIEWS, cosine, texture, video_shot

SETS = [each for name, each in DETECTOR_SETS.items() if name != "neural"]
ALL = sorted({name for each in SETS for name in each.features}.union(LIKENESS))
DEFAULT = detector_set("default").features
SHOTS = [video_shot(seed) for seed in range(6)]


def learn(name, shots, seed=0):
    return fit(replace(learner_of(name), seed=seed), shots, [frozenset()] * len(shots), Settings())


@pytest.fixture(scope="module")
def vocabularies():
    return {name: learn(name, SHOTS) for name in {encoder_of(n).vocabulary for n in ALL} - {None}}


@pytest.fixture(scope="module")
def codes(vocabularies):
    return describe(SHOTS[:3], ALL, vocabularies)


@pytest.mark.parametrize("suffix", ["", "-paper"])
def test_the_published_sets_have_the_published_sizes(suffix):
    sizes = {"A13": 13, "A25": 25, "A37": 37, "A39": 39, "imageclef": 4}

    assert {name: len(set(detector_set(name + suffix).features)) for name in sizes} == sizes
    assert encoder_of(f"cv-rgbsift-dense{suffix}-hard").size == 4000


def test_extra_keyframes_share_the_keyframes_detectors_and_vocabularies():
    extra = [each for each in detector_set("A39").encoders if each.trained_on]

    assert Counter(each.trained_on for each in extra) == dict.fromkeys(
        detector_set("A13").features, 2
    )
    assert all(each.vocabulary == encoder_of(each.trained_on).vocabulary for each in extra)


def test_sets_are_found_in_any_case_and_listed_when_not():
    assert detector_set("ImageCLEF").calibration == "minmax"
    with pytest.raises(ShotrankError, match=r"'A26'.*default, .*A13, A25"):
        detector_set("A26")


def test_the_default_set_stays_small():
    assert sum(encoder_of(name).size for name in DEFAULT) < 70_000
    assert max(encoder_of(name).shots for name in DEFAULT) <= 200


def test_the_catalogue_imports_nothing_heavy():
    program = "import sys, shotrank.features.catalogue; print(*sys.modules)"

    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()

    assert not {"numba", "cv2", "sklearn"} & set(loaded)


def test_codes_have_the_listed_size_and_tell_shots_apart(codes):
    for name in ALL:
        assert codes[name].dtype == np.int8
        assert codes[name].shape == (3, encoder_of(name).size)
        assert cosine(codes[name][0], codes[name][1]) < 0.999, name


def test_codes_depend_on_neither_other_shots_nor_other_features(codes, vocabularies):
    for name in ALL:
        needed = {key: vocabularies[key] for key in [encoder_of(name).vocabulary] if key}

        alone = describe([SHOTS[1]], [name], needed)

        assert list(alone) == [name]
        np.testing.assert_array_equal(alone[name][0], codes[name][1], name)


def test_rows_stay_with_their_shots_across_batches(vocabularies):
    shots = [SHOTS[row % 3] if row % 4 else {} for row in range(70)]

    [rows] = describe(shots, ["ch-sift-dense-fisher"], vocabularies).values()

    assert not rows[::4].any()
    assert rows[1].any()
    np.testing.assert_array_equal(rows[12:], rows[:-12])


def test_each_channel_is_described_once_and_only_if_asked(vocabularies, monkeypatch):
    calls, grid_sift = [], sift.grid_sift
    monkeypatch.setattr(sift, "grid_sift", lambda *given: calls.append(1) or grid_sift(*given))

    describe(SHOTS[:1], [n for n in detector_set("A25").features if n[:3] == "ch-"], vocabularies)

    assert len(calls) == len(["red", "green", "blue", "intensity", "red-green", "yellow-blue"])


def test_a_photo_has_zeros_for_every_view_but_the_keyframe(vocabularies):
    codes = describe([{"keyframe": texture(9)}], ALL, vocabularies)

    assert all(
        rows.any() == (encoder_of(name).inputs[0] == "keyframe") for name, rows in codes.items()
    )


@given(st.integers(1, 60), st.integers(1, 60), st.sampled_from([0, 255, None]))
def test_any_view_gives_a_code_that_is_not_zero(vocabularies, height_px, width_px, level):
    image = texture(0, height_px, width_px)
    if level is not None:
        image[:] = level
    names = [name for name in ALL if encoder_of(name).inputs[0] in ("keyframe", "cv", "flow")]

    with np.errstate(all="raise", under="ignore"):
        codes = describe([dict.fromkeys(VIEWS, image)], names, vocabularies)

    assert all(rows.any() for rows in codes.values())


def test_keyframe_features_of_the_default_set_ignore_mirroring(vocabularies):
    names = [name for name in DEFAULT if encoder_of(name).inputs[0] == "keyframe"]
    image = texture(7, 120, 120)

    codes = describe([{"keyframe": image}, {"keyframe": image[:, ::-1]}], names, vocabularies)

    assert all(cosine(*rows) > 0.99 for rows in codes.values())


def test_a_tomograph_is_described_by_what_changes_and_not_by_the_background(vocabularies):
    names = ["cv-rgbsift-dense-hard", "cv-sift-dense-fisher"]
    moving = texture(1) // 2
    shots = [{"cv": moving + texture(seed, 1) // 2} for seed in (2, 3)]

    assert all(cosine(*rows) > 0.99 for rows in describe(shots, names, vocabularies).values())


@pytest.mark.parametrize("name", ["ch-sift-dense", "flow-motion-blocks-fisher"])
def test_a_vocabulary_is_repeatable_and_ignores_shots_without_its_view(name, vocabularies):
    mixed = learn(name, [{"keyframe": texture(8)}, *SHOTS])

    np.testing.assert_equal(mixed, vocabularies[name])
    with pytest.raises(AssertionError):
        np.testing.assert_equal(learn(name, SHOTS, seed=1), mixed)


def test_vocabularies_from_one_black_photo_can_still_describe_video():
    names = [*DEFAULT, "cv-sift-harris-soft", *detector_set("imageclef").features]
    photos = [{"keyframe": np.zeros((1, 1, 3), np.uint8)}]

    with np.errstate(all="raise", under="ignore"):
        needed = {encoder_of(name).vocabulary for name in names} - {None}
        learned = {name: learn(name, photos) for name in needed}
        codes = describe([SHOTS[0], *photos], names, learned)

    assert all(rows[0].any() for rows in codes.values())


def test_a_vocabulary_needs_a_shot():
    with pytest.raises(ShotrankError, match="no shots"):
        learn("ch-sift-dense", [])


def test_stratified_groups_share_out_every_concept():
    rng = np.random.default_rng(0)
    rates = {"person": 0.5, "car": 0.15, "sheep": 0.03}
    concepts = [frozenset(c for c in rates if rng.random() < rates[c]) for _ in range(400)]

    groups = stratified_groups(concepts, 4)

    assert sorted(row for group in groups for row in group) == list(range(400))
    for concept in rates:
        assert np.ptp([sum(concept in concepts[row] for row in group) for group in groups]) <= 2
