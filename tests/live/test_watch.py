"""The commands, as real processes."""

import itertools
import json
import os
import shutil
import signal

import psutil
import pytest
import sqlalchemy as sa

from shotrank.store.sources import Request
from shotrank_workers.watch_stream import StreamSlot
from tests.footage import make_clip
from tests.live.broadcast import Camera, paced
from tests.services import Postgres, Service, eventually, free_port, shotrank

# With a broker, `watch` runs no jobs, and never talks to the broker.
NO_JOBS = {"broker_url": "redis://127.0.0.1:1/0"}


def column(collection, query):
    with collection.store.read() as db:
        return db.scalars(sa.text(query)).all()


def endless(web, programme):
    web.routes["/live"] = lambda: paced(itertools.cycle(programme.pieces), every_s=0.02)
    return web.url("/live")


def test_watch_alone_ranks_arrivals_and_does_not_bring_back_the_removed(trained, tmp_path):
    folder = tmp_path / "in"
    removed = make_clip(folder / "removed.mp4", "snow", seed=90)
    (folder / "broken.mp4").write_bytes(b"not a video")
    trained.ingest(folder)
    trained.videos.remove(removed)
    [failed] = trained.jobs.list("failed")
    missed = make_clip(folder / "missed.mp4", "snow", seed=91)
    new = make_clip(tmp_path / "new.mp4", "snow", seed=92)

    def ranked():
        return {shot.source for shot in trained.top("snow", 100) if str(folder) in shot.source}

    settings = {"home": trained.settings.home, "settle_s": 0.2, "concurrency": 1}
    words = "watch", folder, tmp_path / "not yet", "--meta", "site=quay"
    with Service(tmp_path / "log", *words, **settings) as watcher:
        eventually(ranked)
        (tmp_path / "not yet").mkdir()
        shutil.copy(new, tmp_path / "not yet")
        eventually(lambda: any("not yet" in shot.source for shot in trained.top("snow", 100)))

    assert watcher.process.returncode == 0
    assert ranked() == {str(missed)}
    assert column(trained, "SELECT value FROM video_metadata") == ["quay"] * 2
    assert trained.jobs.list("failed") == [failed]
    assert json.loads(watcher.log.read_text().splitlines()[-1])["message"] == "watcher stopped"


def test_crash_hang_and_downtime_cost_a_gap_each(programme, web, collection, tmp_path):
    def grows(n_videos):
        statuses = [video.status for video in collection.videos.list()]
        return sorted(statuses) == ["done"] * (n_videos - 1) + ["running"]

    settings = {"home": collection.settings.home, "lease_s": 1, "stall_s": 5, **NO_JOBS}
    words = "watch", endless(web, programme), "--meta", "site=quay"
    with Service(tmp_path / "log", *words, **settings) as watcher:
        eventually(lambda: grows(1))
        os.kill(*watcher.workers(), signal.SIGSEGV)
        eventually(lambda: grows(2))
        os.kill(*watcher.workers(), signal.SIGSTOP)
        eventually(lambda: grows(3))
        orphan = psutil.Process(*watcher.workers())
        watcher.kill()
        eventually(lambda: not orphan.is_running() or orphan.status() == psutil.STATUS_ZOMBIE)
        watcher.start()
        eventually(lambda: grows(4))
        for video in collection.videos.list():
            entry, shots = collection.metadata.show(video.video_id), collection.videos.shots
            assert entry.metadata == {"site": "quay"}
            assert entry.recorded_at == shots(video.video_id)[0].started_at

    assert watcher.process.returncode == 0
    assert set(column(collection, "SELECT cause FROM stream_gaps")) == {
        "Its worker crashed: Segmentation fault.",
        "Decoding made no progress for 5 s.",
        "The watcher was not running.",
        "The watcher was stopped.",
    }


def test_stream_has_one_watcher_at_a_time(any_collection):
    request = Request("rtsp://127.0.0.1/main")
    first, second = (StreamSlot(any_collection.store, request) for _ in range(2))
    assert [first.claim(), second.claim(), first.claim()] == [True, False, True]

    with any_collection.store.write() as db:
        db.execute(sa.text("UPDATE streams SET due_at = due_at - 60"))
    assert [second.claim(), first.claim()] == [True, False]


def test_database_restart_loses_no_frame(programme, web, open_collection, tmp_path):
    with Postgres() as server:
        collection = open_collection(database_url=server.url())
        settings = {"home": collection.settings.home, "database_url": server.url(), **NO_JOBS}
        with Service(tmp_path / "log", "watch", url := endless(web, programme), **settings):
            eventually(lambda: collection.status().shots)
            server.restart(away_s=2)
            eventually(lambda: collection.status().shots > 8)
        starts = [shot.first_frame for shot in collection.videos.shots(url)]

    twice = [lap * programme.frames + first for lap in (0, 1) for first in programme.first_frames]
    assert starts[:8] == twice
    assert web.requests == ["/live"]


def test_ingest_follows_streams_to_their_ends(programme, web, collection):
    web.routes["/channel"] = lambda: programme.pieces
    urls = web.add_playlist(programme), web.url("/channel")
    shotrank("ingest", *urls, home=collection.settings.home)

    assert [len(collection.videos.shots(url)) for url in urls] == [4, 4]


def test_passwords_reach_no_log_view_or_error(programme, collection, tmp_path):
    with Camera(programme) as camera:
        wrong = camera.url.replace("s3cret", "s3cret2") + "/user=a_password=s3cret3?token=s3cret4"
        settings = {"home": collection.settings.home, **NO_JOBS}
        with Service(tmp_path / "log", "watch", camera.url, wrong, **settings) as watcher:
            eventually(lambda: collection.status().shots)
            eventually(lambda: "401" in watcher.log.read_text())

    views = ("video_status", "video_sources", "video_shots", "stream_gaps")
    with collection.store.read() as db:
        shown = [db.execute(sa.text(f"SELECT * FROM {view}")).all() for view in views]
    assert all(shown)
    assert "s3cret" not in f"{shown}{watcher.log.read_text()}"


@pytest.mark.parametrize(
    ("command", "source", "message"),
    [
        ("ingest", "rtsp://a:s3cret@127.0.0.1:{port}/main", "Connection refused"),
        ("watch", "rtsp://a:s3cret/x@127.0.0.1:{port}/main", "write / as %2F"),
        ("watch", __file__, "use `shotrank ingest`"),
    ],
)
def test_bad_source_is_named_with_its_cause(command, source, message, collection):
    source = source.format(port=free_port())
    done = shotrank(command, source, check=False, home=collection.settings.home)

    assert done.returncode == 1
    assert message in done.stderr
    assert "s3cret" not in done.stderr
