from functools import cache

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shotrank.features.describe import describe
from shotrank.media.images import decode_view, encode_view
from shotrank.media.subject import subject_view
from shotrank.media.tiles import TILE_PX, to_velocities, to_view
from tests.features.pictures import cosine, texture
from tests.media.cameras import clocked, flickering, noisy, room

FEATURES = ["subject-tracks", "subject-poses", "subject-rhythm"]

# Where the actor is at a time of the two seconds, as (rightwards, downwards) in its own heights.
ACTIONS = {
    "sit": lambda t: (0, 0.3 * np.tanh(2 * (t - 1))),
    "stand": lambda t: (0, -0.3 * np.tanh(2 * (t - 1))),
    "jump": lambda t: (0, 0.2 * np.sin(2 * np.pi * t)),
    "walk": lambda t: (0.5 * (t - 1), 0),
    "run": lambda t: (0.8 * (t - 1), 0.04 * np.sin(6 * np.pi * t)),
}


@cache
def scenery(seed):
    return texture(seed, 300, 480, grain_px=4)[..., 0], texture(seed + 1, 100, 50, 5)[..., 0]


def film(action, seed=0, height_px=100, at=(160, 120), pan_px=0, rate=20):
    (scene, actor), frames = scenery(seed), []
    for time_s in np.arange(2 * rate + 1) / rate:
        shift, scale = pan_px * (time_s - 1), height_px / 100
        frame = cv2.warpAffine(scene, np.array([[1, 0, shift - 80.0], [0, 1, -30]]), (320, 240))
        x, y = np.add(at, height_px * np.subtract(ACTIONS[action](time_s), (0.25, 0.5)))
        place = np.array([[scale, 0, x + shift], [0, scale, y]])
        cv2.warpAffine(actor, place, (320, 240), frame, borderMode=cv2.BORDER_TRANSPARENT)
        frames.append(frame)
    return frames


def darkened(frames):
    """To 17 grey levels, with noise of more than one."""
    return [it[..., 0] for it in noisy([16.5 + frame[..., None] / 15 for frame in frames], 1.2)]


def view_of(frames, seconds=2):
    return subject_view(frames, np.linspace(0, seconds, len(frames)).tolist())


def code_of(frames):
    codes = describe([{"subject": decode_view(encode_view(view_of(frames)))}], FEATURES, {})
    return np.concatenate([row / np.linalg.norm(row.astype(float)) for [row] in codes.values()])


@cache
def examples():
    return {action: code_of(film(action, seed=10)) for action in ACTIONS}


def recognised(frames):
    code = code_of(frames)
    return max(ACTIONS, key=lambda action: cosine(code, examples()[action]))


@pytest.mark.parametrize(
    "filmed",
    [
        pytest.param(lambda it: darkened(film(it)), id="dark"),
        pytest.param(lambda it: film(it, height_px=24, at=(270, 40)), id="small"),
        pytest.param(lambda it: darkened(film(it, height_px=40, at=(70, 180))), id="both"),
        pytest.param(lambda it: film(it, pan_px=50), id="panned"),
        pytest.param(lambda it: [frame[:, ::-1].copy() for frame in film(it)], id="mirrored"),
        pytest.param(lambda it: film(it, rate=12.5), id="another rate"),
        pytest.param(
            lambda it: [
                np.pad(frame[:, 92:-92], [(0, 0), (92, 92)], constant_values=16)
                for frame in darkened(film(it, height_px=50, pan_px=20))
            ],
            id="dark and panned between bars",
        ),
    ],
)
def test_one_bright_close_example_names_an_action_in_another_scene(filmed):
    assert [recognised(filmed(action)) for action in ACTIONS] == list(ACTIONS)


def test_sitting_down_backwards_is_standing_up():
    assert recognised(film("sit")[::-1]) == "stand"
    assert cosine(examples()["sit"], examples()["stand"]) < 0.3


def test_the_order_of_movements_counts():
    down, up = film("sit")[::2], film("stand")[::2]

    squat, hop = code_of(down + up), code_of(up + down)

    again = code_of(film("sit", seed=10)[::2] + film("stand", seed=10)[::2])
    assert cosine(again, squat) > cosine(again, hop) + 0.1


@pytest.mark.parametrize("rate", [4, 10, 25, 60])
def test_speed_and_length_do_not_depend_on_the_frame_rate(rate):
    velocities = to_velocities(view_of(film("walk", rate=rate)))

    assert len(velocities) == 20
    assert velocities[..., 0].max(axis=(1, 2)) == pytest.approx(0.45, abs=0.2)


@pytest.mark.parametrize(
    "disturbed",
    [
        pytest.param(lambda it: it[:1], id="one frame"),
        pytest.param(lambda it: [0 * frame for frame in it], id="black"),
        pytest.param(lambda it: noisy(it, 8), id="noise"),
        pytest.param(lambda it: noisy([frame // 15 for frame in it], 2), id="dark noise"),
        pytest.param(lambda it: noisy(flickering(it, gain=0.06), 4), id="flicker"),
        pytest.param(lambda it: clocked(noisy(it, 2)), id="clock"),
    ],
)
def test_still_footage_is_described_as_still(disturbed):
    code = code_of([cv2.cvtColor(image, cv2.COLOR_RGB2GRAY) for image in disturbed(room(2))])

    assert cosine(code, code_of(film("sit")[:1] * 20)) > 0.95
    assert all(abs(cosine(code, moving)) < 0.1 for moving in examples().values())


def test_velocities_survive_the_view():
    velocities = np.random.default_rng(0).uniform(-1, 1, (3, TILE_PX, TILE_PX, 2)) ** 3

    np.testing.assert_allclose(to_velocities(to_view(velocities)), velocities, atol=0.02)


@given(
    st.lists(st.floats(0.0125, 5), min_size=1, max_size=5),
    st.integers(2, 320),
    st.integers(2, 320),
    st.sampled_from([1, 256]),
)
def test_any_frames_give_a_view_that_no_feature_abstains_on(gaps_s, height_px, width_px, levels):
    size = len(gaps_s), height_px, width_px
    frames = np.random.default_rng(0).integers(levels, size=size, dtype=np.uint8)

    view = subject_view(list(frames), np.cumsum(gaps_s).tolist())

    assert view.shape[1:] == (TILE_PX, 3)
    assert TILE_PX <= len(view) <= 80 * TILE_PX
    assert all(codes.any() for codes in describe([{"subject": view}], FEATURES, {}).values())
