import csv
import io
import re
import shutil

import av
import httpx
import numpy as np
import pytest
from openpyxl import Workbook
from PIL import Image
from pydantic import TypeAdapter

from shotrank.api.results import TopShot
from shotrank.formats.exports import EXPORTS
from shotrank_workers.web import playback
from tests.serving import served

HOSTILE = '=1+1/../<b>"雪"; x'


def finish(collection, response):
    collection.jobs.finish(response.raise_for_status().json()["job_id"])


def brightness_of_frames(mp4):
    with av.open(io.BytesIO(mp4)) as clip:
        assert clip.streams.video[0].codec_context.name == "h264"
        return [frame.to_ndarray(format="rgb24").mean() for frame in clip.decode(video=0)]


def test_a_ranking_is_the_collections_own(client, trained):
    ranking = client.get("/api/ranking", params={"concept": "SNOW", "n": 5, "offset": 2}).json()

    assert TypeAdapter(list[TopShot]).validate_python(ranking) == trained.top("snow", 5, offset=2)


def test_undoing_a_label_restores_what_it_overruled(client, trained, clips):
    [shot] = trained.videos.shots(clips / "snow-0.mp4")
    verdict = {"concept": "snow", "shot": shot.shot_id}

    label = {"concept": "snow", "shot_id": shot.shot_id, "positive": False}
    label_id = client.post("/api/labels", json=label).json()["label_id"]
    assert client.get("/api/labels", params=verdict).json() == {shot.shot_id: False}

    client.delete(f"/api/labels/{label_id}")
    assert client.get("/api/labels", params=verdict).json() == {shot.shot_id: True}


def test_models_are_trained_rolled_back_and_promoted(client, trained):
    def states():
        return [model["state"] for model in client.get("/api/models?concept=snow").json()]

    finish(trained, client.post("/api/training", json={"concepts": ["snow"]}))
    assert states() == ["inactive", "active"]
    finish(trained, client.post("/api/models/rollback", json={"concept": "snow"}))
    assert states() == ["active", "inactive"]
    finish(trained, client.post("/api/models/promote", json={"concept": "snow", "version": 2}))
    assert states() == ["inactive", "active"]


def test_similar_shots_come_once_their_job_is_done(client, trained):
    path = f"/api/shots/{trained.top('sailboat', 1)[0].shot_id}/similar?n=3"

    finish(trained, client.get(path))
    found = client.get(path).json()

    assert found["job_id"] is None
    assert ["sailboat" in match["source"] for match in found["matches"]] == [True] * 3


def test_a_shot_without_a_track_has_nothing_to_match_by_sound(client, trained):
    path = f"/api/shots/{trained.top('sailboat', 1)[0].shot_id}/similar?in="

    assert "no sound track" in client.get(path + "sound").text
    assert client.get(path + "smell").is_client_error


def test_text_without_the_extra_says_how_to_get_it(client):
    for response in (
        client.get("/api/search?text=snow"),
        client.post("/api/concepts", json={"concept": "cold", "text": "snow"}),
    ):
        assert response.status_code == 400
        assert "neural" in response.json()["detail"]


def test_a_failed_upload_can_be_retried_and_dismissed(connect, collection):
    client = connect(collection)
    [job_id] = client.post("/api/uploads?name=notes.mp4", content=b"notes").json()["job_ids"]
    assert client.delete(f"/api/jobs/{job_id}").status_code == 404

    for _ in range(2):
        assert client.get(f"/api/jobs/{job_id}").json()["state"] == "queued"
        assert collection.jobs.wait([job_id])
        client.post(f"/api/jobs/{job_id}/retry").raise_for_status()
    client.post(f"/api/jobs/{job_id}/cancel").raise_for_status()
    client.delete(f"/api/jobs/{job_id}").raise_for_status()

    assert client.get("/api/videos").json() == []


@pytest.mark.parametrize("format", EXPORTS)
def test_a_hostile_name_stays_text_in_every_download(client, trained, format):
    trained.concepts.rename("snow", HOSTILE)

    response = client.get("/api/export", params={"concept": HOSTILE, "format": format, "n": 1})

    assert response.headers["Content-Type"].startswith(EXPORTS[format].media_type)
    name = rf"attachment; filename\*=utf-8''[\w%.-]+{EXPORTS[format].suffix}"
    assert re.fullmatch(name, response.headers["Content-Disposition"])
    assert response.content
    if format == "csv":
        assert next(csv.DictReader(io.StringIO(response.text)))["concept"] == f"'{HOSTILE}"


def test_downloaded_labels_can_be_uploaded_again(client, trained):
    trained.concepts.rename("snow", HOSTILE)

    imported = client.post("/api/labels/file", content=client.get("/api/labels/file").content)

    assert [imported.json()[count] for count in ("labels", "concepts", "added")] == [27, 3, 0]
    assert HOSTILE in [concept.name for concept in trained.concepts.list()]


def test_a_workbook_of_labels_can_be_uploaded(client):
    book, file = Workbook(), io.BytesIO()
    book.active.append(["path", "concept"])
    book.active.append(["snow-0.mp4", "cold"])
    book.save(file)

    assert client.post("/api/labels/file", content=file.getvalue()).json()["labels"] == 1


@pytest.fixture
def dark_then_light(collection, tmp_path):
    """The shots of an MPEG-2 file, which browsers cannot play: 25 dark frames and 50 light."""
    with av.open(tmp_path / "old.mpg", "w") as file:
        stream = file.add_stream("mpeg2video", 25, width=160, height=120)
        for level in [30] * 25 + [220] * 50:
            file.mux(
                stream.encode(av.VideoFrame.from_ndarray(np.full((120, 160, 3), level, np.uint8)))
            )
        file.mux(stream.encode())
    collection.ingest(tmp_path / "old.mpg")
    return collection.videos.shots(tmp_path / "old.mpg")


def test_a_shot_plays_its_own_frames_with_ranges(connect, collection, dark_then_light):
    client, path = connect(collection), f"/api/shots/{dark_then_light[1].shot_id}/clip"

    whole, part = client.get(path), client.get(path, headers={"Range": "bytes=10-19"})

    assert brightness_of_frames(whole.content) == pytest.approx([220] * 50, abs=5)
    assert (part.status_code, part.content) == (206, whole.content[10:20])
    assert part.headers["ETag"] == whole.headers["ETag"]


def test_a_long_shot_plays_in_parts(connect, collection, dark_then_light, monkeypatch):
    monkeypatch.setattr(playback, "PART_S", 0.6)
    client, path = connect(collection), f"/api/shots/{dark_then_light[1].shot_id}"

    parts = [client.get(f"{path}/clip?part={at}") for at in range(client.get(path).json()["parts"])]

    assert [len(brightness_of_frames(part.content)) for part in parts] == [15, 15, 20]
    assert client.get(f"{path}/clip?part=3").status_code == 404


def test_the_least_recently_played_clips_are_evicted(connect, open_collection, clips):
    collection = open_collection(clip_cache_mb=1)
    collection.ingest([clips / f"snow-{number}.mp4" for number in range(3)])
    client, cache = connect(collection), collection.settings.home / "clip-cache"
    first, second, third = (shot.shot_id for shot in collection.browse.shots())

    for shot_id in (first, second, first):
        client.get(f"/api/shots/{shot_id}/clip")
        with (cache / f"{shot_id}-0.mp4").open("ab") as clip:
            clip.truncate(2**19)
    client.get(f"/api/shots/{third}/clip")

    assert {path.stem for path in cache.glob("*.mp4")} == {f"{first}-0", f"{third}-0"}


def test_a_source_that_has_gone_says_so(connect, collection, dark_then_light, tmp_path):
    shutil.move(tmp_path / "old.mpg", tmp_path / "new.mpg")

    response = connect(collection).get(f"/api/shots/{dark_then_light[0].shot_id}/clip")

    assert "old.mpg is gone" in response.json()["detail"]


def test_a_photo_has_a_keyframe_and_nothing_to_play(client, trained, tmp_path):
    Image.effect_noise((80, 60), 60).save(tmp_path / "still.png")
    trained.ingest(tmp_path / "still.png")
    path = f"/api/shots/{trained.browse.shots('recent', 1)[0].shot_id}"

    assert client.get(path).json()["parts"] == 0
    assert Image.open(io.BytesIO(client.get(f"{path}/views/keyframe").content)).format == "JPEG"
    assert client.get(f"{path}/views/ch").status_code == 404
    assert client.get(f"{path}/clip").status_code == 404
    shares = client.get(f"{path}/detectors?concept=snow").json()
    assert sum(each["share"] for each in shares if each["score"] is not None) == pytest.approx(1)


def test_with_a_broker_the_server_leaves_jobs_to_the_workers(collection, clips, redis_server):
    [job_id] = collection.ingest(clips / "snow-0.mp4", wait=False).job_ids

    with served(collection.settings.home, broker_url=redis_server.url) as url:
        job = httpx.get(f"{url}/api/jobs/{job_id}", trust_env=False).json()

    assert job["state"] == "queued"
    assert "worker started" not in (collection.settings.home.parent / "serve.log").read_text()
