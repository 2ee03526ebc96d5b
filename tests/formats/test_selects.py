"""What an export holds, by Python, the command line and HTTP; and exports that are jobs."""

import csv
import io
import json
import shutil
import signal
import subprocess
import warnings
import zipfile
from contextlib import ExitStack

import pytest
from fastapi.testclient import TestClient

from shotrank import Collection, Query, ShotrankError
from shotrank.collection import LeftOutWarning, MissingFootageWarning
from shotrank.errors import NotFoundError
from shotrank.exporting import stages
from shotrank.jobs.runner import Runner
from shotrank_workers.web.app import create_app
from tests.formats.editors import frames_of, pictures, read_timeline
from tests.formats.footage import read_numbered, read_tones, write_tape
from tests.services import S3, Service, command_line, environment, eventually, shotrank
from tests.sql import query

TEN_HOURS = 10 * 3600 * 25


@pytest.fixture(scope="module")
def tapes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tapes")
    tags = {"timecode": "10:00:00:00", "reel_name": "R10"}
    return {
        "ten": write_tape(folder / "tape 10.mxf", ["mono"] * 4, seconds=4, **tags),
        "two": write_tape(folder / "tape 2.mov", [], seconds=3),
    }


def pick(collection, tapes):
    for name, start_s, end_s in ("ten", 2, 3.6), ("two", 0.2, 1), ("ten", 1, 1.4):
        collection.bins.add("Cut", collection.videos.shots(tapes[name])[0].shot_id, start_s, end_s)


@pytest.fixture(scope="module")
def picked_home(tmp_path_factory, tapes):
    with Collection(tmp_path_factory.mktemp("picked"), concurrency=0) as collection:
        collection.ingest(tapes["ten"], id="K-10", meta={"place": "Oslo"})
        collection.ingest(tapes["two"])
        pick(collection, tapes)
    return collection.settings.home


@pytest.fixture
def picked(picked_home, open_collection, tmp_path):
    shutil.copytree(picked_home, tmp_path / "picked")
    return open_collection("picked", concurrency=0)


def connect(collection):
    return TestClient(create_app(collection), base_url="http://localhost:8000")


def records(collection, *concepts, **options):
    path = collection.settings.home / "out.json"
    collection.export(*concepts, path=path, **options)
    return json.loads(path.read_text())


def run_export(collection):
    assert Runner(collection.store).run_next(["training"])


def leftovers(collection):
    rows = [query(collection, f"SELECT * FROM {it}") for it in ("exports", "export_parts")]
    return [
        *rows,
        list(collection.store.clip_folder.glob("*")),
        set(collection.store.blobs.names()),
    ]


def test_handles_are_the_same_frames_in_timelines_clips_and_the_reel(picked, tmp_path):
    wanted = [range(37, 100), range(38), range(12, 48)]  # The first two meet their video's ends.
    origins = [TEN_HOURS, 0, TEN_HOURS]

    for suffix in ("edl", "xml", "otio", "zip", "mp4"):
        assert picked.export(bin="cut", path=tmp_path / f"a.{suffix}", handles=0.5) == 3

    for suffix in ("edl", "xml", "otio"):
        timeline = read_timeline(tmp_path / f"a.{suffix}")
        events = [(zero + it.start, len(it)) for zero, it in zip(origins, wanted, strict=True)]
        assert list(map(frames_of, pictures(timeline))) == events
        assert list(map(frames_of, timeline.audio_tracks()[0].find_clips())) == events[::2]
        assert timeline.name == "Cut"
        assert all(text in str(pictures(timeline)[0].metadata) for text in ("K-10", "Oslo"))
    with zipfile.ZipFile(tmp_path / "a.zip") as archive:
        clips = [archive.extract(name, tmp_path) for name in archive.namelist()]
    assert [read_numbered(clip)[0] for clip in clips] == list(map(list, wanted))
    assert read_tones(clips[0]) == [[1], [2], [3], [4]]
    assert read_numbered(tmp_path / "a.mp4")[0] == [n for frames in wanted for n in frames]


def test_a_bin_is_whole_and_in_its_order_unless_told_otherwise(picked):
    def places(**options):
        return [row["rank"] for row in records(picked, bin="Cut", **options)]

    assert (places(), places(n=2), places(source_order=True)) == ([1, 2, 3], [1, 2], [2, 3, 1])
    row = records(picked, bin="Cut", handles=1)[2]
    assert (row["first_frame"], row["last_frame"], row["in_s"], row["out_s"]) == (25, 34, 0, 2.4)
    assert (row["keys"], row["metadata"], row["score"]) == (["K-10"], {"place": "Oslo"}, None)


def test_a_header_that_was_not_stored_is_read_once_or_else_assumed(picked, tapes, tmp_path):
    picked.export(bin="Cut", path=(known := tmp_path / "known.edl"))
    picked.ingest(gone := write_tape(tmp_path / "gone.mov", [], seconds=1))
    gone.unlink()
    with picked.store.write() as db:
        db.exec_driver_sql("UPDATE videos SET header = NULL")

    picked.export(bin="Cut", path=(learnt := tmp_path / "learnt.edl"))
    with pytest.warns(MissingFootageWarning, match="gone.mov is gone"):
        picked.export(order="recent", video=gone, path=(assumed := tmp_path / "assumed.edl"))

    assert learnt.read_text() == known.read_text()
    assert "001  R10      AA/V" in known.read_text()
    assert "001  GONE     AA/V" in assumed.read_text()
    assert query(picked, "SELECT count(*) FROM videos WHERE header IS NULL") == [(1,)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bin": "none"}, "no bin 'none'"),
        ({"bin": "Cut", "longer": 0}, "Leave out longer"),
        ({"bin": "Cut", "handles": -1}, "0 to 3,600 seconds, not -1"),
        ({"bin": "Cut", "handles": float("nan")}, "not nan"),
        ({"search": "a", "order": "mixed"}, "a search"),
        ({"order": "mixed", "longer": 60}, "No shot answers"),
        ({}, "no ranking"),
    ],
)
def test_what_cannot_be_exported_is_refused_by_name(picked, options, message):
    with pytest.raises(ShotrankError, match=message):
        records(picked, **options)


def test_a_pick_of_a_removed_video_is_named(picked, tapes):
    picked.videos.remove(tapes["two"])

    with pytest.raises(NotFoundError, match=r"Pick 2 of 'Cut' is from .*tape 2.mov"):
        records(picked, bin="Cut")


def test_no_export_replaces_a_source_or_the_database(picked, tiny, tmp_path):
    (link := tmp_path / "link.mp4").symlink_to(real := tiny("real.mp4"))
    picked.ingest(link)
    (tmp_path / "hard.mp4").hardlink_to(real)
    home, before = picked.settings.home, real.read_bytes()
    blob = next(path for path in (home / "blobs").rglob("??/*") if path.is_file())

    for path in (
        link,
        real,
        tmp_path / "hard.mp4",
        home / "shotrank.db",
        home / "shotrank.db-wal",
        blob,
    ):
        with pytest.raises(ShotrankError, match="Write to another file"):
            picked.export(bin="Cut", format="csv", path=path)

    assert real.read_bytes() == before
    assert picked.export(bin="Cut", format="csv", path=shutil.copy2(real, tmp_path / "copy")) == 3


def test_what_is_marked_wrong_is_left_out_and_told_of(trained):
    ranked = [shot.shot_id for shot in trained.top("snow", 5)]
    for shot_id in ranked[:3]:
        trained.bins.add("b", shot_id, concept="snow")
    trained.labels.add(ranked[1], "snow", False)

    with pytest.warns(LeftOutWarning, match="Left out 1 shot that is"):
        rows = records(trained, ["snow"], n=3)
    assert [(it["rank"], it["shot_id"]) for it in rows] == [(n + 1, ranked[n]) for n in (0, 2, 3)]
    for options in ({"bin": "b"}, {"concepts": "snow", "n": 2, "one_per_video": True}):
        with pytest.warns(LeftOutWarning):
            assert [it["shot_id"] for it in records(trained, **options)] == ranked[:3:2]
    for options in ({"bin": "b"}, {"concepts": Query(concept="snow"), "n": 3}):
        with warnings.catch_warnings(action="error"):
            rows = records(trained, **options, keep_wrong=True)
        assert [it["wrong"] for it in rows] == [False, True, False]
    answer = connect(trained).get("/api/export", params={"bin": "b"})
    assert json.loads(answer.headers["Shotrank-Notes"]) == ["Left out 1 shot that is marked wrong."]


def test_python_the_command_and_http_export_the_same_query(trained, clips, tmp_path):
    example = trained.top("snow", 1)[0].shot_id
    found = trained.similar(example, 4, without="snow", one_per_video=True)
    options = {"similar": example, "n": 4, "without": "snow", "one_per_video": True}
    flags = ["--similar", example, "-n", 4, "--without", "snow", "--one-per-video"]

    rows = records(trained, **options, source_order=True)
    shotrank(
        "export", *flags, "--source-order", "-o", tmp_path / "a.json", home=trained.settings.home
    )
    client, params = connect(trained), options | {"format": "json", "source_order": True}
    started = client.post("/api/exports", params=params).json()

    assert [it["shot_id"] for it in rows] == [
        it.shot_id for it in sorted(found, key=lambda it: it.source)
    ]
    assert json.loads((tmp_path / "a.json").read_text()) == rows
    assert client.get("/api/export", params=params).json() == rows
    assert started["state"] == "done"  # A table waits for no worker.
    assert client.get(f"/api/exports/{started['id']}/file").json() == rows
    assert client.post("/api/exports", json={"concept": "snow"}).status_code == 400


def test_a_job_is_downloaded_in_pieces_until_it_expires(picked, monkeypatch, tmp_path):
    monkeypatch.setattr(stages, "_PART_BYTES", 10_000)
    client, before = connect(picked), leftovers(picked)
    picked.export(bin="Cut", path=tmp_path / "a.mp4", n=1)

    started = client.post("/api/exports", params={"bin": "Cut", "format": "reel", "n": 1}).json()
    address = f"/api/exports/{started['id']}"
    assert "not done yet" in client.get(f"{address}/file").json()["detail"]
    run_export(picked)
    picked.cleanup()

    file, status = client.get(f"{address}/file"), client.get(address).json()
    assert file.content == (tmp_path / "a.mp4").read_bytes()
    assert (status["state"], status["progress"], status["size"]) == ("done", 1, len(file.content))
    assert file.headers["Content-Disposition"].endswith("Cut.mp4")
    assert len(list(picked.exports.read(started["id"]))) > 1
    with picked.store.write() as db:
        db.exec_driver_sql("UPDATE jobs SET due_at = due_at - 25 * 3600")
    picked.cleanup()
    assert client.get(address).status_code == 404
    assert leftovers(picked) == before


@pytest.mark.parametrize("at_share", [0.3, 0.96], ids=["encoding", "storing"])
def test_cancelling_stops_the_work_and_leaves_nothing(picked, monkeypatch, at_share):
    monkeypatch.setattr(stages, "_REPORT_EVERY_S", -1)
    monkeypatch.setattr(stages, "_PART_BYTES", 20_000)
    before, export_id = leftovers(picked), picked.exports.start(bin="Cut", format="clips").id
    write, since = picked.store.write, []

    def cancelling(*lock):
        if since:
            since.append(lock)
        elif picked.exports.get(export_id).progress > at_share:
            since.append(lock)
            picked.exports.cancel(export_id)
        return write(*lock)

    monkeypatch.setattr(picked.store, "write", cancelling)
    run_export(picked)

    assert 0 < len(since) < 8  # Each frame or piece would be one more.
    assert leftovers(picked) == before
    assert not picked.jobs.list()


def test_a_job_whose_source_is_gone_fails_at_once_and_says_why(picked, tiny):
    picked.ingest(gone := tiny("gone.mp4"))
    export_id = picked.exports.start(order="recent", format="reel").id
    gone.unlink()

    run_export(picked)

    assert picked.exports.get(export_id).state == "failed"
    with pytest.raises(ShotrankError, match=r"failed.*gone.mp4 is gone"):
        picked.exports.read(export_id)


def test_erasing_a_video_erases_the_exports_that_hold_it(picked, tapes):
    spared = picked.exports.start(bin="Cut", n=1)
    done, queued = (picked.exports.start(bin="Cut", format=it) for it in ("edl", "reel"))
    [(blob,)] = query(picked, "SELECT blob FROM export_parts WHERE job_id = :id", id=done.id)

    picked.videos.remove(tapes["two"], erase=True)

    assert query(picked, "SELECT job_id FROM exports") == [(spared.id,)]
    assert queued.id not in [job.id for job in picked.jobs.list()]
    assert blob not in set(picked.store.blobs.names())
    assert (
        len(list(csv.DictReader(io.StringIO(b"".join(picked.exports.read(spared.id)).decode()))))
        == 1
    )


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_command_leaves_no_file(picked, tmp_path, number):
    (folder := tmp_path / "out").mkdir()
    for step in range(100):
        picked.bins.add("Cut", picked.bins.picks("Cut")[0].shot_id, step / 100, 4)
    command = command_line("export", "--bin", "Cut", "-o", folder / "a.mp4")

    with subprocess.Popen(command, env=environment(home=picked.settings.home)) as process:
        eventually(lambda: list(folder.glob("*/a.mp4")))
        process.send_signal(number)

    assert process.returncode == 128 + number
    assert not list(folder.iterdir())


def test_a_fleet_exports_from_s3_into_s3(
    tapes, postgres, redis_server, open_collection, tmp_path, monkeypatch
):
    pytest.importorskip("s3fs")
    with ExitStack() as stack:
        server = stack.enter_context(S3())
        for name, value in server.variables.items():
            monkeypatch.setenv(name, value)
        sources = {"ten": "s3://footage/Take #3 50%41.mxf", "two": "s3://footage/b.mov"}
        for name, source in sources.items():
            server.filesystem().pipe_file(source, tapes[name].read_bytes())
        settings = {"database_url": postgres.new_database(), "storage_url": "s3://footage/blobs"}
        open_collection("alone", **settings).ingest(sources.values())
        settings["broker_url"] = redis_server.url
        collection = open_collection(**settings)
        pick(collection, sources)
        before = leftovers(collection)
        worker = ["worker", "--concurrency", 1, "--queue", "training"]
        stack.enter_context(Service(tmp_path / "log", *worker, home=tmp_path / "far", **settings))

        export_id = collection.exports.start(bin="Cut", format="clips").id
        collection.jobs.finish(export_id)

        content = connect(collection).get(f"/api/exports/{export_id}/file").content
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            clip = archive.extract("Cut_0003_Take-3-50-41.mp4", tmp_path)
        assert read_numbered(clip)[0] == list(range(25, 35))
        collection.exports.cancel(export_id)
        assert leftovers(collection) == before
