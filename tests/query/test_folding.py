import cv2
import numpy as np
import pytest

from benchmarks.treatments import boxed, darkened
from shotrank import Collection
from shotrank.demo import render_shot
from shotrank.media.writing import write_video

SCENE = cv2.resize(next(render_shot("sailboat", 7)), (160, 120))


def crossing(height_px):
    """A small thing crosses a fixed camera."""
    return [cv2.circle(SCENE.copy(), (8 * at, height_px), 7, (9, 9, 9), -1) for at in range(20)]


@pytest.fixture(scope="module")
def copies(tmp_path_factory):
    folder = tmp_path_factory.mktemp("copies")
    clips = {
        "high": crossing(30),
        "high-proxy": [darkened(cv2.resize(it, (80, 60)), 0.8) for it in crossing(30)],
        "high-boxed": [boxed(it, (160, 120), (224, 120)) for it in crossing(30)],
        "low": crossing(90),
        "still": [SCENE] * 20,
        "still-longer": [SCENE] * 30,
        "upturned": [np.ascontiguousarray(SCENE[::-1])] * 20,
    }
    for name, frames in clips.items():
        write_video(folder / f"{name}.mp4", frames, 10)
    with Collection(folder / "home", concurrency=0) as collection:
        collection.ingest(sorted(folder.glob("*.mp4")))
        yield collection


def kind(shot):
    return shot.source.rpartition("/")[2].removesuffix(".mp4").partition("-")[0]


def test_copies_are_folded_but_not_other_events_before_the_same_camera(copies):
    folded = copies.browse.shots(fold=True)

    assert {kind(it): it.folded for it in folded} == {
        "high": 2,
        "low": 0,
        "still": 1,
        "upturned": 0,
    }
    firsts = {kind(it): it.shot_id for it in reversed(copies.browse.shots())}
    assert {it.shot_id for it in folded} == set(firsts.values())


def test_a_later_page_does_not_repeat_an_earlier_one(copies):
    found = []
    while page := copies.browse.shots(n=1, fold=True, after=found[-1].cursor if found else None):
        found += page

    assert found == copies.browse.shots(fold=True)
