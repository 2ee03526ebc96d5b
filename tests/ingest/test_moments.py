import io
import json
import zipfile

import av
import pytest

from shotrank import ShotrankError
from shotrank.media.segment import Segmenter
from shotrank.media.shots import Span, Window
from tests.live.broadcast import WebServer
from tests.live.test_streams import follower
from tests.media.cameras import RATE, crossed, filmed, noisy, room
from tests.services import shotrank
from tests.sql import query

EVENTS = [(9, 12), (58.5, 61.5)]


@pytest.fixture(scope="module")
def take(tmp_path_factory):
    images = room(66)
    for event in EVENTS:
        images = crossed(images, *event)
    (path := tmp_path_factory.mktemp("take") / "take.mp4").write_bytes(filmed(noisy(images, 2)))
    return path


def found(collection, video):
    return sorted((it.start_s, it.end_s) for it in collection.moments(video=video))


def assert_near(stretches, expected):
    assert stretches == [pytest.approx(each, abs=0.55) for each in expected]


def test_brief_events_are_ranked_found_and_exported(crossings, take, tmp_path):
    annotated = crossings.annotate(take)
    crossings.ingest(take)

    assert [shot.end_s for shot in crossings.videos.shots(take)] == pytest.approx([60, 66])
    assert_near(found(crossings, take), EVENTS)
    stored = sorted(crossings.moments(video=take), key=lambda it: it.start_s)
    assert [(it.start_s, it.end_s, it.score, it.present) for it in annotated] == [
        (it.start_s, it.end_s, it.score, True) for it in stored
    ]
    ranked = crossings.top("crossing", 100)
    [last] = [shot for shot in ranked if shot.start_s == 60]
    assert last.present is True
    assert_near([(last.peak_start_s, last.peak_end_s)], [(60, 61.5)])

    crossings.export(["crossing"], "clips", tmp_path / "clips.zip", keep_wrong=True)
    crossings.export(["crossing"], "json", tmp_path / "shots.json", keep_wrong=True)
    with zipfile.ZipFile(tmp_path / "clips.zip") as archive:
        clip = av.open(io.BytesIO(archive.read(archive.namelist()[last.rank - 1])))
    record = json.loads((tmp_path / "shots.json").read_text())[last.rank - 1]
    assert clip.streams.video[0].frames == round((last.peak_end_s - 60) * RATE)
    assert (record["end_s"], record["peak_end_s"]) == (last.end_s, last.peak_end_s)
    listed = shotrank("moments", "--video", take, "--format", "json", home=crossings.settings.home)
    assert json.loads(listed.stdout) == [vars(it) for it in crossings.moments(video=take)]

    crossings.videos.remove(take)
    assert not query(crossings, "SELECT 1 FROM windows WHERE end_s > 4")


def test_annotating_a_missing_file_gives_the_cause_that_ingest_does(crossings, tmp_path):
    with pytest.raises(ShotrankError, match="Cannot read it: No such file"):
        crossings.annotate(tmp_path / "missing.mp4")


def test_stored_shots_gain_windows_by_reindex(crossings, take, monkeypatch):
    def whole_shots(segmenter, *_, **__):
        for shot in segmenter.shots():
            yield Window(Span.of((shot.frames, shot.start_s, shot.end_s)), shot.views)

    with monkeypatch.context() as earlier:
        earlier.setattr(Segmenter, "windows", whole_shots)
        earlier.setattr("shotrank.ingest.files.WINDOWS_VERSION", 0)
        crossings.ingest(take)
    shots = crossings.videos.shots(take)
    assert all(start_s == 60 for start_s, _ in found(crossings, take))  # A minute hides its event.
    assert crossings.status().outdated_videos == 1

    assert not crossings.reindex().failed

    assert crossings.videos.shots(take) == shots
    assert_near(found(crossings, take), EVENTS)
    assert (crossings.reindex().job_ids, crossings.status().outdated_videos) == ([], 0)
    assert not query(crossings, "SELECT 1 FROM videos WHERE first_frames IS NOT NULL")


def test_a_live_take_is_published_when_a_moment_comes(crossings):
    data = filmed(noisy(crossed(room(24), *EVENTS[0]), 2), "mpegts")
    with WebServer() as web:
        web.routes["/live"] = lambda: [data]
        follower(crossings, url := web.url("/live")).to_the_end()

    shots = crossings.videos.shots(url)
    assert_near([(shot.start_s, shot.end_s) for shot in shots], [(0, 12), (12, 24)])
    assert_near(found(crossings, url), EVENTS[:1])
    assert crossings.moments(video=url)[0].shot_id == shots[0].shot_id
