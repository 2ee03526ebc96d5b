"""`keep_days`, over days that pass by moving every stored time back."""

import json
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
import sqlalchemy as sa

from shotrank.errors import NotFoundError, ShotrankError
from shotrank.media.replay import Passage
from shotrank.sources.arrivals import FolderArrivals
from shotrank.store import (
    batches,
    concepts,
    expiry,
    rankings,
    shedding,
    sketches,
    streams,
    tables,
    versions,
    videos,
    watches,
    words,
)
from shotrank.store.sources import Request
from shotrank.upkeep.expiring import expire_footage
from shotrank.words.cues import Cue
from shotrank_workers.beat import start_due
from shotrank_workers.watch import Feeder
from tests.live.broadcast import Programme, WebServer, number_of
from tests.live.test_streams import follower
from tests.services import Service, eventually, shotrank
from tests.sql import query
from tests.upkeep.test_removal import blobs, own_copies, upload

SHOT_S, SHOTS_A_DAY = 120, 6
TIMES = {
    "sources": ["held_since"],
    "videos": ["ingested_at"],
    "shots": ["started_at"],
    "gaps": ["started_at", "ended_at"],
    "orphans": ["noticed_at"],
    "jobs": ["created_at", "due_at"],
    "schedules": ["ran_at"],
}


def pass_days(collection, days):
    with collection.store.write() as db:
        for name, columns in TIMES.items():
            for column in (tables.metadata.tables[name].c[it] for it in columns):
                earlier = column - days * 86_400
                if column.type is tables.Moment and db.dialect.name == "sqlite":
                    earlier = sa.func.strftime("%Y-%m-%d %H:%M:%f000", column, f"{-days} days")
                elif column.type is tables.Moment:
                    earlier = column - timedelta(days)
                db.execute(sa.update(column.table).values({column: earlier}))


def watched(collection, folder, keep_days):
    """Takes up what is in a folder, as a watcher does when it starts."""
    with collection.store.write() as db:
        key = watches.declare(db, str(folder), keep_days)
    Feeder(collection, FolderArrivals(str(folder), 0), {"site": "quay"}, key)()
    collection.jobs.wait([job.id for job in collection.jobs.list()])


def names(collection):
    return sorted(video.source.rpartition("/")[2] for video in collection.videos.list())


class Camera:
    """Stores all that a stream would, without any footage."""

    def __init__(self, collection, keep_days=None, url="rtsp://me:secret@camera/main"):
        self.store, self.random, self.n_videos = collection.store, np.random.default_rng(0), 0
        blob = self.store.blobs.put_arrays({})
        with self.store.write("exclusive") as db:
            request = Request(url, watch=watches.declare(db, url, keep_days))
            self.lease = streams.Lease(streams.register(db, request), "test")
            streams.claim(db, self.lease, 0)
            empty = {"blob": blob, "detectors": [], "vocabularies": {}, "method": {}}
            model = versions.add_model(db, concepts.ensure(db, "boat").id, threshold=0.5, **empty)
            versions.nominate(db, model, job_id=1)
            versions.switch(db, model.id, job_id=1, rollback=False)
        self.reconnect()

    def reconnect(self):
        self.n_videos += 1
        self.video_id, self.n_shots, now = f"{self.n_videos:024}", 0, datetime.now(UTC)
        row = {"id": self.video_id, "source_id": self.lease.source_id, "duration_s": 0}
        with self.store.write() as db:
            videos.add(db, row | {"width": 1, "height": 1, "views_version": 1})
            streams.update(db, self.lease, video_id=self.video_id)
            streams.add_gap(db, self.lease, now, now, "The stream ended.")

    def film(self, n_shots=SHOTS_A_DAY):
        for at in range(self.n_shots, self.n_shots + n_shots):
            start_s, blob, segment = at * SHOT_S, *map(self.store.blobs.put, (b"views", b"nut"))
            row = {"spans": [(1, start_s, start_s + SHOT_S)], "blob": blob, "contents": {}}
            with self.store.write("exclusive") as db:
                [batch] = batches.stage(db, [row], None)
                videos.add_shots(db, self.video_id, [batch], at, datetime.now(UTC))
                videos.change(db, self.video_id, duration_s=start_s + SHOT_S)
                streams.add_segment(db, self.video_id, start_s, start_s, segment)
                scored = batch.id, versions.models_in_force(db), self.random.random((1, 1))
                rankings.add_scores(db, rankings.score_rows(*scored))
                rankings.merge(db, [batch.id])
                rankings.trim(db, 1)
                sketches.add(db, [{"space": "s", "batch_id": batch.id, "shots": 1, "codes": b"1"}])
                cue = Cue(start_s + 1, start_s + 2, f"boat {at}")
                words.replace(db, self.video_id, "speech", [cue], start_s)
        self.n_shots += n_shots


def sizes(collection):
    """The rows of each table, and the blobs. Rankings vary, and each file leaves a tombstone."""
    counts = {
        name: query(collection, f"SELECT count(*) FROM {name}")[0][0]
        for name in tables.metadata.tables
        if name not in ("rankings", "tombstones")
    }
    return counts | {"blobs": len(blobs(collection))}


@pytest.fixture(autouse=True)
def _small_steps(monkeypatch):
    monkeypatch.setattr(shedding, "SHOTS_AT_ONCE", 4)
    monkeypatch.setattr(expiry, "SOURCES_AT_ONCE", 2)


def test_storage_levels_off(open_collection, database_url, monkeypatch):
    monkeypatch.setattr(rankings, "DEPTH", 5)
    monkeypatch.setattr(rankings, "KEPT", 6)
    settings = {"database_url": database_url, "retention_days": 0.5, "recording_hours": 1e6}
    collection = open_collection(**settings)
    camera, history = Camera(collection, keep_days=2.5), []
    for day in range(16):
        if day % 4 == 3:
            camera.reconnect()
        camera.film()
        pass_days(collection, 1)
        collection.cleanup()
        history.append(sizes(collection))

        best = query(collection, "SELECT shot_id FROM shot_scores ORDER BY score DESC LIMIT 5")
        ranked = query(collection, "SELECT shot_id FROM ranked_shots ORDER BY rank LIMIT 5")
        assert ranked == best

    for later, earlier in zip(history[-4:], history[-8:-4], strict=True):
        assert later == earlier
    assert (history[-1]["shots"], history[-1]["cues"]) == (2 * SHOTS_A_DAY,) * 2
    [kept] = (status := collection.status()).keeping
    assert (kept.source, kept.expired_shots) == ("rtsp://camera/main", 14 * SHOTS_A_DAY)
    assert status.hours == pytest.approx(2 * SHOTS_A_DAY * SHOT_S / 3600)
    causes = [cause for (cause,) in query(collection, "SELECT cause FROM stream_gaps")]
    assert causes.count(expiry.EXPIRED) == 1


def test_a_folder_levels_off_and_its_files_stay_but_do_not_return(
    open_collection, database_url, tiny, tmp_path
):
    collection = open_collection(database_url=database_url, retention_days=0.5)
    history = []
    for day in range(6):
        tiny(f"in/{day}.mp4", seed=day)
        watched(collection, tmp_path / "in", keep_days=2.5)
        pass_days(collection, 1)
        expire_footage(collection.store)
        history.append(sizes(collection))

    assert history[-1] == history[-2] == history[-3]
    assert names(collection) == ["4.mp4", "5.mp4"]
    assert len(list((tmp_path / "in").iterdir())) == 6
    collection.ingest(tmp_path / "in/0.mp4")
    expire_footage(collection.store)
    assert names(collection) == ["0.mp4", "4.mp4", "5.mp4"]


def test_what_is_labelled_or_picked_stays_until_it_is_not(open_collection, database_url, tiny):
    collection = open_collection(database_url=database_url, keep_days=1, recording_hours=1e6)
    collection.ingest(paths := [tiny(f"{name}.mp4", seed) for seed, name in enumerate("abcd")])
    (camera := Camera(collection)).film(14)
    live = collection.videos.shots(camera.video_id)
    a, b = (collection.videos.shots(path)[0] for path in paths[:2])
    for labelled, picked in (a, b), (live[2], live[9]):
        collection.labels.add(labelled.shot_id, "boat", False)
        collection.bins.add("reel", picked.shot_id)
    pass_days(collection, 2)

    for _ in range(2):
        collection.cleanup()

    assert names(collection) == ["a.mp4", "b.mp4", "main"]
    assert collection.videos.shots(camera.video_id) == [
        collection.videos.shot(live[at].shot_id) for at in (2, 9)
    ]
    assert [it.text for it in collection.transcript(camera.video_id).cues] == ["boat 2", "boat 9"]
    with collection.store.read() as db:
        spans = ((at * SHOT_S, (at + 1) * SHOT_S) for at in (2, 5, 9))
        assert [len(streams.segments_of(db, camera.video_id, *it)) for it in spans] == [3, 0, 3]

    collection.bins.remove("reel")
    collection.cleanup()
    assert names(collection) == ["a.mp4", "main"]
    assert [it.shot_id for it in collection.videos.shots(camera.video_id)] == [live[2].shot_id]


def test_each_source_has_its_own_term(open_collection, tiny, tmp_path):
    collection, folders = open_collection(keep_days=5), {"short": 1, "plain": None, "ever": np.inf}
    for seed, (name, keep_days) in enumerate(folders.items()):
        tiny(f"{name}/{name}.mp4", seed)
        watched(collection, tmp_path / name, keep_days)
    tiny("short/copy.mp4", seed=2)
    tiny("short/rotated.mp4", seed=3)
    watched(collection, tmp_path / "short", 1)
    (tmp_path / "short/rotated.mp4").unlink()
    watched(collection, tmp_path / "short", 3)
    upload(collection, tiny("sent.mp4", 4).read_bytes(), "sent.mp4")
    left = []
    for _ in range(3):
        pass_days(collection, 2)
        collection.cleanup()
        left.append(" ".join(name.removesuffix(".mp4") for name in names(collection)))

    assert left == ["ever plain rotated sent short", "ever plain sent", "ever"]
    assert own_copies(collection) == []


def test_an_expired_video_can_still_be_erased(open_collection, tiny):
    collection = open_collection(keep_days=1)
    collection.ingest(path := tiny("a.mp4"))
    video_id = collection.videos.get(path).video_id
    pass_days(collection, 2)
    collection.cleanup()
    assert (names(collection), len(blobs(collection))) == ([], 1)

    collection.videos.remove(video_id, erase=True)

    assert blobs(collection) == set()


def test_nothing_expires_unless_asked(collection, tiny, tmp_path):
    tiny("in/a.mp4")
    watched(collection, tmp_path / "in", None)
    pass_days(collection, 9000)

    assert start_due(collection.store, {"expire": "* * * * *"}) == []
    collection.cleanup()
    assert (names(collection), collection.status().keeping) == (["a.mp4"], [])


def test_age_counts_from_the_ingest_and_not_from_the_recording(open_collection, tiny):
    collection = open_collection(keep_days=30)
    collection.ingest(path := tiny("tape.mp4"), meta={"recorded_at": "1990-05-01"})
    pass_days(collection, 29)
    collection.cleanup()

    assert collection.videos.get(path).recorded_at.year == 1990


@pytest.mark.parametrize("days", [0, -1, float("nan")])
def test_a_term_is_positive(open_collection, days):
    with pytest.raises(ShotrankError, match="keep_days"):
        open_collection(keep_days=days)
    with pytest.raises(ShotrankError, match="Give over 0"):
        watches.check_days(days)


def test_a_spared_shot_of_a_real_stream_still_plays(open_collection, monkeypatch):
    monkeypatch.setattr("shotrank.evidence.merging.BATCH_WINDOWS", 1)  # A batch is spared whole.
    collection, programme = open_collection(keep_days=1), Programme([3.3, 1.9, 2.8])
    with WebServer() as web:
        follower(collection, url := web.add_playlist(programme)).to_the_end()
    first, picked, _ = collection.videos.shots(url)
    collection.bins.add("reel", picked.shot_id)
    pass_days(collection, 2)
    collection.cleanup()

    with collection.videos.open(picked.shot_id) as (file, zero_s):
        passage = Passage(file, picked.start_s - zero_s, picked.end_s - zero_s)
        numbers = [number_of(image) for image, _ in passage.pictures(160)]
    assert numbers == list(range(picked.first_frame, picked.last_frame + 1))
    with pytest.raises(NotFoundError):
        collection.videos.shot(first.shot_id)


def test_merged_shots_expire_together_with_every_blob(open_collection):
    collection = open_collection(keep_days=1, retention_days=0)
    with WebServer() as web:
        follower(collection, web.add_playlist(Programme([2.3, 1.9]))).to_the_end()
    assert query(collection, "SELECT count(*) FROM batches") == [(1,)]
    expire_footage(collection.store)
    assert collection.videos.view(collection.videos.list()[0].shot_id)

    pass_days(collection, 2)
    expire_footage(collection.store)

    assert (names(collection), blobs(collection)) == ([], set())


@pytest.mark.parametrize("erase", [False, True])
def test_a_long_live_video_is_removed_in_steps(collection, erase):
    (camera := Camera(collection)).film(20)
    locks = []
    sa.event.listen(collection.store.engine, "commit", lambda _: locks.append(1))

    collection.videos.remove(camera.video_id, erase=erase)

    left = sizes(collection)
    assert len(locks) > 3
    assert not any(left[name] for name in ("shots", "cues", "scores", "sketches", "videos"))
    assert left["former_shots"] == (0 if erase else 20)


def test_rankings_are_deepened_before_the_removal_that_would_leave_them_short(
    any_collection, monkeypatch
):
    monkeypatch.setattr(rankings, "DEPTH", 3)
    monkeypatch.setattr(rankings, "KEPT", 4)
    (camera := Camera(any_collection)).film(8)
    camera.reconnect()
    camera.film(8)
    assert len(query(any_collection, "SELECT * FROM ranked_shots")) == 4

    shedding.prepare_removal(any_collection.store, camera.video_id)

    ranked = query(any_collection, "SELECT shot_id FROM ranked_shots ORDER BY rank")
    best = query(any_collection, "SELECT shot_id FROM shot_scores ORDER BY score DESC")
    assert ranked == best[: len(ranked)]
    assert sum(camera.video_id not in shot_id for (shot_id,) in ranked) >= 3


def test_watch_alone_expires_and_says_so(collection, tiny, tmp_path):
    tiny("in/a.mp4")
    watched(collection, tmp_path / "in", 2)
    start_due(collection.store, {"expire": "0 * * * *"}, eager=False)
    pass_days(collection, 3)
    settings = {"home": collection.settings.home, "concurrency": 1, "cleanup_cron": "off"}

    with Service(log := tmp_path / "log", "watch", tmp_path / "in", "--keep-days", 2, **settings):
        eventually(lambda: "footage expired" in log.read_text())

    lines = [json.loads(line) for line in log.read_text().splitlines()]
    assert [it["source"] for it in lines if it["message"] == "footage expired"] == [
        str(tmp_path / "in/a.mp4")
    ]
    assert "after 2 days. Gone so far: 1 videos" in shotrank("status", **settings).stderr
