"""Moments, thresholds, and the parts of long shots, over HTTP."""

import io
from dataclasses import asdict

import av
import pytest
from PIL import Image

from tests.live.broadcast import FRAME_RATE, Programme, WebServer, number_of
from tests.live.test_streams import follower
from tests.shelf import Shelf


def frames_of(response):
    with av.open(io.BytesIO(response.raise_for_status().content)) as clip:
        return [frame.to_ndarray(format="rgb24") for frame in clip.decode(video=0)]


def in_order(collection, take):
    return sorted(collection.moments("ball", video=take), key=lambda it: it.start_s)


def test_moments_are_the_collections_own(connect, yard, take):
    get = connect(yard).get

    for query in ({}, {"concept": "BALL", "n": 2, "offset": 1}, {"video": str(take)}):
        assert get("/api/moments", params=query).json() == [*map(asdict, yard.moments(**query))]
    assert get("/api/moments?concept=nothing").status_code == 404
    assert get("/api/moments?video=nothing").status_code == 404


def test_a_moment_plays_across_a_split_and_its_clip_goes_with_its_video(connect, yard, take):
    client, moment = connect(yard), in_order(yard, take)[-1]
    path, times = f"/api/shots/{moment.shot_id}", {"start_s": 58.5, "end_s": 61.5}
    assert moment.start_s < yard.videos.shots(take)[1].start_s < moment.end_s

    frames = frames_of(client.get(f"{path}/clip", params=times))

    assert len(frames) == 30
    assert all(((it[..., 0] > 230) & (it[..., 1] < 80)).any() for it in frames)  # The ball.
    assert client.get(path, params=times).json()["parts"] == 1
    assert len(frames_of(client.get(f"{path}/clip?start_s=69&end_s=500"))) == 10
    for refused in ("start_s=5&end_s=5", "start_s=70&end_s=71", "start_s=nan", "end_s=-1"):
        assert client.get(f"{path}/clip?{refused}").status_code in (400, 422)
    assert list(yard.store.clip_folder.glob("*.mp4"))
    yard.videos.remove(take)
    assert not list(yard.store.clip_folder.glob("*.mp4"))


def test_a_view_is_that_of_the_window_at_a_time(connect, yard, take):
    path = f"/api/shots/{yard.videos.shots(take)[0].shot_id}/views/keyframe"

    def has_ball(at_s):
        image = Image.open(io.BytesIO(connect(yard).get(path, params={"at_s": at_s}).content))
        return any(red > 230 and green < 80 for _, (red, green, _) in image.getcolors(2**20))

    assert [has_ball(at_s) for at_s in (5, 13.5, 20, 31.5)] == [False, True, False, True]


def test_a_stretch_of_a_live_recording_may_span_its_shots(connect, collection, monkeypatch):
    monkeypatch.setattr("shotrank.media.recording.SEGMENT_S", 0.5)
    with WebServer() as web:
        follower(collection, url := web.add_playlist(Programme([2, 2, 2]))).to_the_end()
    path = f"/api/shots/{collection.videos.shots(url)[1].shot_id}/clip?start_s=0.5&end_s=5.5"

    numbers = [*map(number_of, frames_of(connect(collection).get(path)))]

    assert numbers == list(range(FRAME_RATE // 2, FRAME_RATE * 11 // 2))


def test_a_stretch_has_its_own_verdict_within_its_shot(connect, any_collection):
    (shelf := Shelf(any_collection)).add("a", 2)
    shelf.label(("a", "cat", True, 10, 13))
    client = connect(any_collection)
    first, second = "a0@10-13", "a0@40-43"

    def label(positive, **times):
        given = {"concept": "cat", "shot_id": "a0", "positive": positive} | times
        return client.post("/api/labels", json=given).raise_for_status().json()["label_id"]

    def said():
        return client.get("/api/labels", params={"concept": "cat", "shot": [first, second]}).json()

    assert said() == {"a0": True, first: True}
    label(False, start_s=40, end_s=43)
    assert said() == {"a0": True, first: True, second: False}
    whole = label(False)
    assert said() == {"a0": False, first: False, second: False}
    label(True, start_s=41, end_s=42)
    assert said() == {"a0": True, first: False, second: True}
    client.delete(f"/api/labels/{whole}")
    assert said() == {"a0": True, first: True, second: True}

    listed = client.get("/api/videos/a/labels").json()
    shown = [(it["start_s"], it["end_s"], it["positive"]) for it in listed]
    assert shown == [(10, 13, True), (40, 43, False), (41, 42, True)]
    backwards = {"concept": "dog", "shot_id": "a0", "positive": True, "start_s": 9, "end_s": 8}
    assert "from 9 s to 8 s" in client.post("/api/labels", json=backwards).json()["detail"]
    assert [concept.name for concept in any_collection.concepts.list()] == ["cat"]


def test_an_implied_no_holds_for_every_stretch(collection):
    shelf = Shelf(collection)
    for name in "ab":
        shelf.add(name)
    shelf.label(("a", "cat", True), ("b", "dog", True), exhaustive=True)

    said = collection.browse.verdicts("cat", ["a0@5-8", "b0@5-8", "gone@5-8"])

    assert said == {"a0": True, "a0@5-8": True, "b0": False, "b0@5-8": False}


def test_a_threshold_is_tried_set_and_put_back(client, trained):
    ranking, default = trained.top("snow", 100), trained.concepts.get("snow").threshold
    score = ranking[4].score

    def set_to(**wish):
        return client.post("/api/concepts/set", json={"concept": "snow"} | wish)

    tried = client.get("/api/borderline", params={"concept": "snow", "score": score, "n": 2}).json()
    assert tried["reaching"] == 5
    shown = [(it["shot_id"], it["present"]) for it in tried["matches"]]
    assert shown == [(it.shot_id, it.rank <= 5) for it in ranking[3:7]]
    assert trained.concepts.get("snow").threshold == default

    assert set_to(threshold=score).json()["threshold"] == score
    assert len(trained.moments("snow")) == 5
    assert set_to(precision=0.9).json()["asked_precision"] == 0.9
    assert set_to(precision=0.9, threshold=0.5).status_code == 400
    assert set_to(treshold=0.5).status_code == 422
    assert set_to().json()["threshold"] == pytest.approx(default)


def test_a_timeline_has_the_concept_that_is_asked_for(yard, take):
    *_, lowest = yard.browse.timeline(str(take)).tracks

    assert yard.browse.timeline(str(take), 1, lowest.concept).tracks[1:] == [lowest]
    assert len(yard.browse.timeline(str(take), 1, "unknown").tracks) == 1
