import os
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import pairwise

import pytest
from PIL import Image

from shotrank import ShotrankError
from shotrank.demo import render_shot
from shotrank.evidence import batches, codes
from shotrank.jobs.runner import Runner
from shotrank.learning.scoring import Bank
from shotrank.media.writing import write_video
from tests.footage import CONCEPTS, make_clip
from tests.sql import STATUS, query, results, run_until


@pytest.fixture(scope="module")
def edited(tmp_path_factory):
    return make_clip(tmp_path_factory.mktemp("edited") / "three.mp4", *CONCEPTS, seed=900)


@pytest.fixture
def web_folder(tmp_path):
    """Serves the test's folder, after answering 503 for as many requests as `outages` says."""

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            if server.outages:
                server.outages -= 1
                return self.send_error(503)
            return super().do_GET()

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as server:
        server.outages, server.host = 0, f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def test_shots_tile_their_video_across_batches(any_collection, edited, monkeypatch):
    monkeypatch.setattr(batches, "BATCH_WINDOWS", 2)
    any_collection.ingest(edited, id="reel 7")

    shots = any_collection.videos.shots("reel 7")
    assert [(shot.first_frame, shot.last_frame) for shot in shots] == [(0, 19), (20, 39), (40, 59)]
    assert all(before.end_s == after.start_s for before, after in pairwise(shots))
    assert query(any_collection, STATUS) == [
        (shots[0].video_id, str(edited), "done", None, 320, 180, 3.0, 20.0, None)
    ]


def test_the_same_content_is_stored_once(any_collection, edited, tmp_path):
    copies = [shutil.copy(edited, tmp_path / name) for name in ("b.mp4", "a.mov")]
    any_collection.ingest([*copies, edited, edited])

    [video] = any_collection.videos.list()
    assert video.source == str(copies[0])
    assert sorted(query(any_collection, "SELECT source, video_id, status FROM video_status")) == [
        (path, video.video_id, "done") for path in sorted(map(str, [*copies, edited]))
    ]
    assert len(query(any_collection, "SELECT * FROM video_sources")) == 3
    assert len(query(any_collection, "SELECT * FROM video_shots")) == 3
    assert any_collection.ingest(edited).job_ids == []


def test_copies_in_flight_together_are_stored_once(trained, edited, tmp_path):
    first, second = trained.ingest([edited, shutil.copy(edited, tmp_path)], wait=False).job_ids
    runner = Runner(trained.store)
    for stage in ("segment", "describe", "score"):
        assert runner.run_stage(second, stage)
        assert runner.run_stage(first, stage)

    assert [shot.source for shot in trained.videos.shots(edited)] == [str(edited)] * 3
    assert len(trained.top("snow", 100)) == 30


def test_unreadable_files_fail_alone_with_their_causes(any_collection, edited, tmp_path):
    (tmp_path / "empty.mp4").touch()
    (tmp_path / "text.mp4").write_text("not a video")
    os.mkfifo(tmp_path / "pipe.mp4")
    bad = [str(tmp_path / f"{name}.mp4") for name in ("empty", "missing", "pipe", "text")]

    outcome = any_collection.ingest([*bad, edited])

    assert sorted(outcome.failed) == bad
    assert "No such file" in outcome.failed[bad[1]]
    failed = any_collection.videos.list("failed")
    assert {video.source: video.error for video in failed} == outcome.failed
    assert any_collection.videos.get(edited).status == "done"


def test_a_failed_source_can_be_retried_or_removed(collection, edited, tmp_path):
    late, never = tmp_path / "late.mp4", tmp_path / "never.mp4"
    collection.ingest([late, never])
    shutil.copy(edited, late)

    collection.videos.remove(never)
    assert collection.jobs.wait(collection.jobs.retry()) == []

    assert [(each.source, each.status) for each in collection.videos.list()] == [
        (str(late), "done")
    ]


def test_a_cancelled_job_publishes_nothing_until_it_is_retried(trained, edited):
    [job_id] = trained.ingest(edited, wait=False).job_ids
    run_until(trained, "score")

    trained.jobs.cancel([job_id])
    assert not Runner(trained.store).run_stage(job_id, "score")
    assert trained.status().shots == 27

    trained.jobs.wait(trained.jobs.retry([job_id]))
    assert trained.status().shots == 30


def test_folders_as_people_have_them(collection, edited, tmp_path):
    folder = tmp_path / "footage"
    (folder / ".hidden").mkdir(parents=True)
    (folder / "loop").symlink_to(folder)
    names = ['it\'s "here"; $(x) %s.MP4', "映像.mov", os.fsdecode(b"latin-\xe9.mp4")]
    for name in [*names, "._sidecar.mp4", ".hidden/a.mp4"]:
        shutil.copy(edited, folder / name)

    assert collection.ingest(folder).failed == {}

    sources = {source for (source,) in query(collection, "SELECT source FROM video_sources")}
    assert sources == {str(folder / name) for name in [*names[:2], "latin-\ufffd.mp4"]}


def test_an_overwritten_file_replaces_its_video(trained, edited, tmp_path):
    path = shutil.copy(edited, tmp_path / "latest.mp4")
    trained.ingest(path)

    trained.ingest(make_clip(path, "snow", seed=901))

    assert len(trained.videos.shots(path)) == 1
    assert len(trained.top("snow", 100)) == 28


def test_a_moved_file_is_shown_where_it_now_is(collection, edited, tmp_path):
    before = shutil.copy(edited, tmp_path / "before.mp4")
    collection.ingest(before)

    collection.ingest(after := before.rename(tmp_path / "after.mp4"))

    assert [video.source for video in collection.videos.list()] == [str(after)]


def test_later_videos_and_photos_are_ranked_with_no_further_command(trained, edited, tmp_path):
    Image.fromarray(next(render_shot("sailboat", 902))).save(photo := tmp_path / "boat.png")

    trained.ingest([edited, photo])

    for concept, shot in zip(CONCEPTS, trained.videos.shots(edited), strict=True):
        assert trained.videos.scores(shot.shot_id)[0].concept == concept
    assert str(photo) in {shot.source for shot in trained.top("sailboat", 29)}


def test_ingest_computes_and_evaluates_only_what_was_selected(trained, edited, monkeypatch):
    trained.train(detectors="A25", keep=2, force=True)
    selected = [name for each in CONCEPTS for name in trained.models.show(each).detectors]
    computed, products = [], []

    def encode(shots, fitted, real=codes.encode):
        computed.extend(encoder.feature for encoder, _ in fitted.values())
        return real(shots, fitted)

    def stream(bank, values, real=Bank.stream):
        for margins in real(bank, values):
            products.append(margins)
            yield margins

    monkeypatch.setattr(codes, "encode", encode)
    monkeypatch.setattr(Bank, "stream", stream)
    trained.ingest(edited)

    assert sorted(computed) == sorted(set(selected))
    assert [each.shape for each in products] == [(3, len(selected))]
    assert len(selected) <= 9


def test_nothing_is_described_before_the_first_training(collection, edited):
    collection.ingest(edited)

    assert query(collection, "SELECT * FROM feature_packs") == []


def test_a_video_shared_by_time_range_gives_the_shots_of_one_pass(open_collection, tmp_path):
    frames = (
        frame[::3, ::3][:, :106].copy()
        for seed in range(50)
        for frame in render_shot(CONCEPTS[seed % 3], seed, 1.5)
    )
    write_video(path := tmp_path / "long.mp4", frames, 10)
    whole, shared = open_collection("whole"), open_collection("shared", part_s=40)

    whole.ingest(path)
    shared.ingest(path)

    assert len(query(shared, "SELECT id FROM jobs WHERE kind = 'part'")) > 2
    assert results(shared) == results(whole)


def test_reindex_keeps_labels_and_rankings_throughout(trained):
    before = results(trained)

    job_ids = trained.reindex(everything=True, wait=False).job_ids
    run_until(trained, "score")
    assert results(trained)["ranked_shots"] == before["ranked_shots"]
    trained.jobs.wait(job_ids)

    assert len(job_ids) == 27
    assert results(trained) == before
    assert trained.reindex().job_ids == []


def test_reindex_takes_up_videos_with_older_views(trained, clips):
    video_id = trained.videos.get(clips / "snow-0.mp4").video_id
    with trained.store.write() as db:
        db.exec_driver_sql("UPDATE videos SET views_version = 0 WHERE id = ?", (video_id,))

    assert trained.status().outdated_videos == len(trained.reindex().job_ids) == 1
    assert trained.status().outdated_videos == 0


def test_urls_are_retried_and_shown_without_credentials(collection, edited, tmp_path, web_folder):
    shutil.copy(edited, tmp_path / "a.mp4")
    web_folder.outages = 1
    base = f"http://me:hunter2@{web_folder.host}"

    outcome = collection.ingest([f"{base}/a.mp4?token=hunter2", f"{base}/b.mp4"])

    assert list(outcome.failed.values()) == ["The server answered 404 File not found."]
    assert len(collection.videos.shots(f"http://{web_folder.host}/a.mp4?token=")) == 3
    assert "hunter2" not in repr([results(collection), collection.jobs.list("done")])


@pytest.mark.parametrize(
    ("source", "cause"), [("ftp://host/a.mp4", "URLs start with"), ("", "empty")]
)
def test_sources_that_cannot_be_meant_are_refused_at_once(collection, source, cause):
    with pytest.raises(ShotrankError, match=cause):
        collection.ingest(source)
