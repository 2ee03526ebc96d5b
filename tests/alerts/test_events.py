import shutil
from dataclasses import asdict

import pytest
import sqlalchemy as sa

from shotrank.flows import Part
from shotrank.store import jobs, moments
from shotrank.store.public import records
from tests.footage import CONCEPTS, make_clip
from tests.live.broadcast import Programme, TcpServer, WebServer
from tests.live.test_streams import follower
from tests.receiver import SECRET
from tests.sql import query


def subscribe(collection, receiver, *events, **options):
    for event in events:
        rule = {"on": event} if event in ("done", "failed") else {"concept": event}
        collection.alerts.add(webhook=receiver.url, secret=SECRET, **rule, **options)


def moments_of(collection, source):
    own = sa.select(moments.moments).filter_by(source=str(source))
    with collection.store.read() as db:
        return in_order(map(asdict, records(db, moments.Moment, own)))


def in_order(found):
    return sorted(found, key=lambda it: (it["start_s"], it["concept"]))


def judge_everything_present(collection):
    with collection.store.write() as db:
        db.execute(sa.text("UPDATE models SET threshold = 0"))


def sources_of(receiver, kind):
    return [data["source"].rpartition("/")[2] for data in receiver.taken(kind)]


@pytest.fixture(scope="module")
def edit(tmp_path_factory):
    return make_clip(tmp_path_factory.mktemp("edit") / "edit.mp4", *CONCEPTS, "snow", seed=77)


def test_new_moments_are_posted_once_whatever_is_done_to_them(trained, receiver, edit, tmp_path):
    subscribe(trained, receiver, *CONCEPTS, "done", "failed")

    trained.ingest(edit, id="A-1")

    expected = moments_of(trained, edit)
    assert in_order(receiver.taken("moment.found")) == expected != []
    video = trained.videos.get(edit)
    added = {"external_ids": ["A-1"], "ingested_at": video.ingested_at.isoformat()}
    assert receiver.taken()[-1] == asdict(video) | added

    trained.ingest([edit, shutil.copy(edit, tmp_path / "copy.mp4")])
    judge_everything_present(trained)
    for video in trained.videos.list():
        if video.source != str(edit):
            trained.videos.remove(video.video_id)
    trained.reindex(everything=True)
    trained.models.export("snow", tmp_path / "snow.model")
    trained.models.import_file(tmp_path / "snow.model")
    trained.models.rollback("snow")
    trained.ingest(edit)

    assert len(receiver.requests) == len(expected) + 2
    assert sources_of(receiver, "video.done") == ["edit.mp4", "copy.mp4"]


def test_without_rules_publishing_asks_one_question(trained, edit):
    statements = []
    sa.event.listen(
        trained.store.engine, "before_cursor_execute", lambda *it: statements.append(it)
    )

    trained.ingest(edit)

    about_alerts = (it[2] for it in statements if "alert_rules" in it[2] or "moments" in it[2])
    assert len([sql for sql in about_alerts if "DISTINCT" not in sql]) == 1  # Less the courier's.


def test_a_video_is_done_or_has_failed_with_no_model(any_collection, receiver, tiny, tmp_path):
    subscribe(any_collection, receiver, "done", "failed")
    (tmp_path / "bad.mp4").write_text("No video.")

    failed = any_collection.ingest([tiny("good.mp4"), tmp_path / "bad.mp4"]).failed

    assert sources_of(receiver, "video.done") == ["good.mp4"]
    [done], [failure] = receiver.taken("video.done"), receiver.taken("video.failed")
    assert {failure["source"]: failure["error"]} == failed
    assert (list(failure), failure["status"]) == (list(done), "failed")


@pytest.mark.parametrize("in_parts", [False, True])
def test_a_video_whose_workers_keep_vanishing_fails_once(any_collection, receiver, tiny, in_parts):
    subscribe(any_collection, receiver, "failed")
    any_collection.ingest(tiny("poison.mp4"), wait=False)
    with any_collection.store.write() as db:
        if in_parts:
            job = jobs.claim_next(db, "ingest", "runner", lease_s=60)
            jobs.advance(db, job, children=[Part(source_id=job.source_id, start_s=0)] * 2)
        while jobs.claim_next(db, "ingest", "runner", lease_s=0):
            jobs.sweep(db)
            db.execute(sa.text("UPDATE jobs SET due_at = 0"))

    any_collection.alerts.retry()

    [failure] = receiver.taken()
    assert failure["error"].startswith("Its worker vanished")


def test_a_reindex_that_fails_is_no_failed_video(collection, receiver, tiny):
    collection.ingest(tiny("a.mp4"))
    subscribe(collection, receiver, "failed")

    collection.jobs.cancel(collection.reindex(everything=True, wait=False).job_ids)

    assert collection.status().waiting_alerts == 0


def test_a_rule_keeps_to_its_file_or_folder(collection, receiver, tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for source in ("door", "yard/b.mp4"):
        subscribe(collection, receiver, "done", source=source)
    names = ["door/deep/a.mp4", "door-2/x.mp4", "yard/b.mp4", "yard/b.mp4.mp4"]

    collection.ingest([tiny(name, seed) for seed, name in enumerate(names)])

    assert sources_of(receiver, "video.done") == ["a.mp4", "b.mp4"]


def test_a_rule_tells_apart_urls_that_are_shown_alike(collection, receiver, tiny):
    with WebServer() as web:
        web.routes["/a.mp4"] = tiny("a.mp4").read_bytes()
        subscribe(collection, receiver, "done", source=web.url("/a.mp4?key=hunter1"))
        for key in ("hunter1", "hunter2"):
            collection.ingest(f"http://me:hunter3@{web.address}/a.mp4?key={key}", id=key[-1])

    assert [data["external_ids"] for data in receiver.taken()] == [["1"]]
    assert "hunter" not in repr([collection.alerts.list(), receiver.requests])


def test_a_quiet_time_drops_alerts_and_counts_them(any_collection, receiver, tiny):
    subscribe(any_collection, receiver, "done", quiet_s=3600)
    any_collection.ingest([tiny(f"{seed}.mp4", seed) for seed in range(3)])
    with any_collection.store.write() as db:
        db.execute(sa.text("UPDATE alert_rules SET quiet_until = quiet_until - 3600"))

    any_collection.ingest(tiny("3.mp4", 3))

    assert sources_of(receiver, "video.done") == ["0.mp4", "3.mp4"]
    assert any_collection.alerts.list()[0].quieted == 2


def test_erasing_leaves_no_alert_of_a_video(trained, receiver, edit, tmp_path):
    subscribe(trained, receiver, *CONCEPTS, "done", "failed")
    receiver.answer = lambda request: 410
    (private := tmp_path / "private.mp4").write_text("Not yet a video.")
    (bad := tmp_path / "never.mp4").write_text("No video.")
    trained.ingest([private, bad])
    trained.ingest(shutil.copy(edit, private))
    assert len({failure.type for failure in trained.alerts.failures()}) == 3

    video_id = trained.videos.remove(private, erase=True).video_id
    trained.videos.remove(bad, erase=True)

    assert not query(trained, "SELECT * FROM alerts")
    stored = b"".join(path.read_bytes() for path in trained.settings.home.glob("shotrank.db*"))
    assert not any(trace.encode() in stored for trace in (video_id, "private.mp4", "never.mp4"))


def test_a_live_moment_fires_once_however_it_grows(trained, receiver, monkeypatch):
    monkeypatch.setattr("shotrank.evidence.merging.BATCH_WINDOWS", 2)  # Also across a merging.
    judge_everything_present(trained)
    programme = Programme([12.0, 1.5])
    with TcpServer(lambda: programme.pieces) as tcp:
        subscribe(trained, receiver, "snow", source=tcp.url)
        follower(trained, tcp.url).to_the_end()

    trained.alerts.retry()

    whole = [it for it in moments_of(trained, tcp.url) if it["concept"] == "snow"]
    assert [it["start_s"] for it in receiver.taken()] == [it["start_s"] for it in whole] == [0, 12]
    assert receiver.taken()[0]["end_s"] < whole[0]["end_s"]
    assert receiver.taken()[1] == whole[1]


def test_a_finished_playlist_that_is_read_again_repeats_no_moment(trained, receiver):
    judge_everything_present(trained)
    subscribe(trained, receiver, "snow", "done")
    with WebServer() as web:
        url = web.add_playlist(Programme([1.0, 1.0]))
        for _ in range(2):
            follower(trained, url).to_the_end()

    trained.alerts.retry()

    assert [len(receiver.taken(kind)) for kind in ("moment.found", "video.done")] == [2, 2]
