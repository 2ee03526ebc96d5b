import shutil
from contextlib import nullcontext

import pytest
from fastapi.testclient import TestClient

from shotrank import ShotrankError
from shotrank.jobs.runner import Runner
from shotrank.transcribing import extra as transcribing
from shotrank_workers.web.app import create_app
from tests.live.broadcast import WebServer
from tests.services import shotrank
from tests.sql import query, run_until
from tests.transcribing.talks import AS_SAID, AS_SHOWN, HEARING, plain, rounded, rows, write_talk
from tests.words.films import subtitled

SRT = "1\n00:00:00,000 --> 00:00:01,000\n{}\n"


@pytest.fixture
def here(open_collection):
    return open_collection(concurrency=0)


def kinds_of_jobs(collection):
    return [kind for (kind,) in query(collection, "SELECT kind FROM jobs ORDER BY id")]


def test_ingest_ranks_first_and_returns_with_the_words_whole_across_parts(
    open_collection, talk, tiny
):
    collection = open_collection(concurrency=0, transcribe=True, part_s=6, **HEARING)
    stages = []
    collection.jobs.display = lambda: nullcontext(
        lambda now: now.current and stages.append((now.current.kind, now.current.source))
    )

    assert collection.ingest([talk, tiny("mute.mp4")]).failed == {}

    assert plain(rows(collection, "speech")) == AS_SAID
    assert rounded(rows(collection, "screen")) == AS_SHOWN
    assert [kind == "ingest" for kind, _ in stages] == sorted(
        (kind == "ingest" for kind, _ in stages), reverse=True
    )
    assert ("speech", str(talk)) in stages
    assert collection.ingest(talk).job_ids == []


def test_it_is_done_once_unless_asked_again(extra, open_collection, database_url, tmp_path):
    collection = open_collection(concurrency=0, database_url=database_url, retention_days=0)
    collection.ingest(clip := write_talk(tmp_path / "a.mp4", None, length_s=2))

    queued = collection.transcribe(wait=False).job_ids
    assert collection.status().queues[2].queued == 2
    assert collection.transcribe(clip).job_ids == queued
    collection.cleanup()
    assert collection.transcribe().job_ids == []
    assert len(collection.transcribe(only="screen", again=True).job_ids) == 1

    assert rounded(rows(collection, "screen")) == [(1, 2, "Harbour festival")]
    assert rows(collection, "speech") == []


@pytest.mark.parametrize("erase", [False, True])
def test_a_video_that_goes_takes_its_jobs_and_their_words(open_collection, talk, erase):
    collection = open_collection(concurrency=0, part_s=4)
    collection.ingest(talk)
    collection.transcribe(only="screen", wait=False)
    run_until(collection, "transcribe_part")
    Runner(collection.store).run_next(["words"])
    assert "Harbour" in str(query(collection, "SELECT payload FROM jobs"))

    collection.videos.remove(talk, erase=erase)

    assert kinds_of_jobs(collection) == query(collection, "SELECT * FROM transcriptions") == []
    assert not erase or b"Harbour" not in (collection.settings.home / "shotrank.db").read_bytes()


def test_a_source_that_is_gone_fails_by_name_and_keeps_its_words(extra, here, tmp_path):
    here.ingest(clip := write_talk(tmp_path / "a.mp4", None, length_s=2))
    here.transcribe(only="screen")
    shutil.copy(clip, tmp_path / "b.mp4")
    clip.write_bytes(b"other")

    assert "has changed" in here.transcribe(only="screen", again=True).failed[str(clip)]
    assert len(rows(here, "screen")) == 1
    (tmp_path / "b.mp4").replace(clip)
    assert here.transcribe(only="screen").failed == {}
    assert here.jobs.list("failed") == []


def test_a_stream_is_transcribed_from_its_recording(here, talk, tmp_path):
    with WebServer() as web:
        web.routes["/talk.ts"] = write_talk(tmp_path / "talk.ts").read_bytes()
        web.routes["/talk.m3u8"] = (
            b"#EXTM3U\n#EXT-X-TARGETDURATION:12\n#EXTINF:12,\ntalk.ts\n#EXT-X-ENDLIST\n"
        )
        settings = {"transcribe": True, "part_s": 7, "concurrency": 1, **HEARING}
        shotrank("ingest", web.url("/talk.m3u8"), home=here.settings.home, **settings)

    assert plain(rows(here, "speech")) == AS_SAID
    assert rounded(rows(here, "screen")) == AS_SHOWN
    assert here.transcribe().job_ids == []


def test_only_footage_with_subtitles_gets_a_job_for_them(any_collection, tiny, tmp_path):
    any_collection.ingest(plain := tiny("in/plain.mp4"))
    assert kinds_of_jobs(any_collection) == ["ingest"]
    subtitled(tmp_path / "in/film.mkv", "subrip", [(1, 2, "Within")])
    plain.with_suffix(".srt").write_text(SRT.format("Came later"))

    any_collection.ingest(tmp_path / "in")

    assert rows(any_collection, "subtitle") == [(0, 1, "Came later"), (1, 2, "Within")]
    assert any_collection.ingest(tmp_path / "in").job_ids == []


def test_subtitles_follow_their_file_and_a_broken_one_is_named(here, tiny):
    here.jobs.say = (said := []).append
    (sidecar := tiny("a.mp4").with_suffix(".srt")).write_text(SRT.format("First"))
    sidecar.with_suffix(".de.srt").write_bytes(bytes(range(256)))

    assert here.ingest(sidecar.parent).failed == {}
    assert "a.de.srt" in said[0]
    sidecar.write_text(SRT.format("Corrected"))
    here.transcribe(only="subtitle")
    assert rows(here, "subtitle") == [(0, 1, "Corrected")]
    sidecar.unlink()
    here.transcribe(only="subtitle")
    assert rows(here, "subtitle") == []


def test_without_the_extra_subtitles_are_read_and_the_rest_is_explained(
    open_collection, tiny, monkeypatch
):
    monkeypatch.setattr(transcribing, "is_installed", lambda: False)
    (collection := open_collection()).ingest(clip := tiny("a.mp4"))
    clip.with_suffix(".srt").write_text(SRT.format("Hello"))

    with pytest.raises(ShotrankError, match=r"pip install '\.\[transcribe\]'"):
        collection.transcribe()
    assert (rows(collection, "subtitle"), collection.jobs.list()) == ([(0, 1, "Hello")], [])

    eager = open_collection(transcribe="screen")
    assert "`transcribe` extra" in eager.ingest(other := tiny("b.mp4", seed=1)).failed[str(other)]
    assert eager.videos.get(other).status == "done"


def test_http_queues_the_same_jobs(here, tiny):
    here.ingest(clip := tiny("a.mp4"))
    client = TestClient(create_app(here), base_url="http://localhost:8000")

    def post(**body):
        return client.post("/api/transcribe", json=body)

    [job_id] = post(videos=[str(clip)], only="screen").json()["job_ids"]
    job = client.get(f"/api/jobs/{job_id}").json()
    assert (job["kind"], job["source"]) == ("screen", str(clip))
    assert (post(videos=["unknown"]).status_code, post(only="smell").status_code) == (404, 422)


def test_no_link_leads_subtitles_in_from_outside_the_allowed_folders(open_collection, tiny):
    videos = [tiny(f"allowed/{name}.mp4", seed) for seed, name in enumerate(["a", "b"])]
    folder = videos[0].parent
    for video, target in zip(videos, [folder / "kept.txt", folder.parent / "x.srt"], strict=True):
        target.write_text(f"1\n00:00:00,100 --> 00:00:01,000\n{target.name}\n")
        video.with_suffix(".srt").symlink_to(target)
    collection = open_collection(concurrency=0, ingest_folders=str(folder))

    collection.ingest(videos)

    assert query(collection, "SELECT text FROM video_text") == [("kept.txt",)]
