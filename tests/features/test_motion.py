import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shotrank.media.motion import SLICE_ROWS, motion_views
from tests.features.pictures import cosine, texture

FRAMES = 30
ACTOR_ROW, ACTOR_COLUMN = 45, 115


def film(pan_px=0.0, zoom=0.0, bounce_px=10):
    """Two seconds of a red actor bouncing off centre, before a scene that holds no red."""
    scene, actor = texture(0, 300, 400), texture(1, 28, 28)
    scene[..., 0], actor[..., 0] = 30, 250
    frames = []
    for time in range(FRAMES):
        scale = 1 + zoom * time
        camera = np.array(
            [[scale, 0, 80 - scale * (160 + pan_px * time)], [0, scale, 60 - scale * 150]]
        )
        frame = cv2.warpAffine(scene, camera, (160, 120))
        if bounce_px:
            top = ACTOR_ROW - 14 + round(bounce_px * np.sin(time / 3))
            frame[top : top + 28, ACTOR_COLUMN - 14 : ACTOR_COLUMN + 14] = actor
        frames.append(frame)
    return np.array(frames)


@pytest.mark.parametrize("camera", [{}, {"pan_px": 2.5}, {"zoom": 0.02}])
def test_views_follow_the_actor_whatever_the_camera_does(camera):
    views = motion_views(film(**camera), 2)

    vertical = views["energy"][..., 1].astype(float) ** 2
    near = vertical[ACTOR_ROW - 30 : ACTOR_ROW + 30, ACTOR_COLUMN - 22 : ACTOR_COLUMN + 22]
    assert near.sum() > 0.7 * vertical.sum()
    for name in ("mh", "mv"):
        middle_slice = views[name][SLICE_ROWS : 2 * SLICE_ROWS]
        assert (middle_slice[..., 0] > 200).any(axis=1).mean() > 0.7
    still_camera = motion_views(film(), 2)
    assert cosine(views["flow"][..., 1] - 128.0, still_camera["flow"][..., 1] - 128.0) > 0.75


def test_a_pan_over_a_still_scene_shows_little_motion():
    panned = motion_views(film(pan_px=2.5, bounce_px=0), 2)

    assert np.abs(panned["flow"] - 128.0).mean() < 5
    assert panned["energy"][..., :2].mean() < 64


def test_flow_keeps_its_direction():
    downwards = motion_views(film()[:4], 0.3)["flow"][..., 1] - 128.0

    assert downwards.max() > 50
    assert downwards.min() > -25


@pytest.mark.parametrize("bars", [((20, 20), (0, 0)), ((0, 0), (100, 100))])
def test_black_bars_change_nothing(bars):
    cube = film(pan_px=2.5)
    boxed = np.pad(cube, ((0, 0), *bars, (0, 0)), constant_values=8)

    np.testing.assert_equal(motion_views(boxed, 2), motion_views(cube, 2))


def test_a_still_shot_shows_no_motion():
    views = motion_views(film()[:1], 0.04)

    assert not views["energy"].any()
    assert (views["flow"] == 128).all()


@given(st.integers(1, 5), st.integers(1, 160), st.integers(1, 160), st.sampled_from([1, 256]))
def test_any_cube_gives_four_images(n_frames, height_px, width_px, levels):
    cube = np.random.default_rng(0).integers(levels, size=(n_frames, height_px, width_px, 3))

    views = motion_views(cube.astype(np.uint8), n_frames / 15)

    assert sorted(views) == ["energy", "flow", "mh", "mv"]
    assert all(
        view.dtype == np.uint8 and view.size and view.shape[2] == 3 for view in views.values()
    )
