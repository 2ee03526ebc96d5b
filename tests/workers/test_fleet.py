import json
import shutil
import subprocess
from contextlib import ExitStack

import celery
import httpx
import pytest

from shotrank.sources.arrivals import PrefixArrivals
from shotrank_workers.broker import SENT_AT_ONCE, Dispatcher, make_app
from tests.footage import CONCEPTS, make_clip, read_rows, write_rows
from tests.services import S3, Service, eventually, find_program, free_port, shotrank
from tests.sql import query, results


@pytest.fixture
def fleet(tmp_path, postgres, redis_server):
    return {
        "home": tmp_path / "home",
        "database_url": postgres.new_database(),
        "broker_url": redis_server.url,
    }


def connect(open_collection, fleet):
    return open_collection(database_url=fleet["database_url"], broker_url=fleet["broker_url"])


def test_celery_and_postgresql_give_the_rankings_of_the_local_runner(
    fleet, open_collection, trained, clips, tmp_path
):
    port, late = free_port(), make_clip(tmp_path / "late.mp4", *CONCEPTS, seed=960)
    trained.ingest(late)
    collection = connect(open_collection, fleet)
    options = ("--concurrency", 2, "--metrics-port", port)
    others = dict.fromkeys(
        ["CELERY_BROKER_URL", "CELERY_BROKER_READ_URL", "CELERY_BROKER_WRITE_URL"], "memory://"
    )

    with Service(tmp_path / "log", "worker", *options, variables=others, **fleet) as worker:
        shotrank("run", clips, "--labels", clips / "labels.csv", **fleet)
        with celery.Celery(broker=fleet["broker_url"]) as other_program:
            order = [str(late), "key 1"], {"meta": {"reel": 7}}
            other_program.send_task("shotrank.ingest", *order, queue="shotrank")
        eventually(lambda: query(collection, "SELECT 1 FROM video_sources WHERE external_id > ''"))
        metrics = httpx.get(f"http://127.0.0.1:{port}/metrics").text
        health = httpx.get(f"http://127.0.0.1:{port}/health")
        with collection.store.write() as db:
            db.exec_driver_sql("UPDATE schedules SET ran_at = 0")  # A night passes, with no beat.
        eventually(lambda: "cleanup" in {job.kind for job in collection.jobs.list("done")})

    assert results(collection) == results(trained)
    assert collection.metadata.show("key 1").metadata == {"reel": "7"}
    assert worker.process.returncode == 0
    assert health.status_code == 200
    assert 'shotrank_stage_seconds_count{stage="segment"} 28.0' in metrics
    assert 'shotrank_concept_ap{concept="snow"}' in metrics
    assert 'shotrank_queue_age_seconds{queue="ingest"} 0.0' in metrics
    entries = [json.loads(line) for line in worker.log.read_text().splitlines()]
    assert {entry["level"] for entry in entries if "shotrank" in entry["logger"]} == {"info"}


def test_a_backlog_stays_in_sql_and_is_queued_while_redis_is_down(
    fleet, open_collection, redis_server
):
    collection = connect(open_collection, fleet)
    redis_server.stop()
    collection.ingest([f"/backlog/{number}.mp4" for number in range(2500)], wait=False)
    redis_server.start()
    dispatcher = Dispatcher(collection.store, make_app(fleet["broker_url"]))

    waiting = [dispatcher.top_up("ingest") for _ in range(4)]

    assert waiting == [0, *[SENT_AT_ONCE] * 3]
    assert collection.status().queues[0].queued == 2500


def test_with_only_workers_and_beat_better_labels_win_and_scrambled_ones_do_not(
    open_collection, redis_server, clips, tmp_path
):
    settings = {"broker_url": redis_server.url, "reselect_cron": "off", "cleanup_cron": "off"}
    collection = open_collection(**settings)
    rows = read_rows(clips / "labels.csv")

    def import_and_await_beat(training_concept):
        """Test rows are always right; `training_concept` says what the others are called."""
        labels = [
            {**row, "concept": name, "label": name == said}
            for at, row in enumerate(rows)
            for said in [row["concept"] if row["split"] == "test" else training_concept(at)]
            for name in CONCEPTS
        ]
        before = len(collection.models.list())
        collection.labels.import_file(write_rows(tmp_path / "labels.csv", labels))
        with collection.store.write() as db:
            db.exec_driver_sql("UPDATE schedules SET ran_at = 0")  # The next quarter of an hour.
        eventually(
            lambda: len(collection.models.list()) == before + 3 and not collection.jobs.list()
        )
        return sum(result.ap for result in collection.evaluate()) / 3

    with ExitStack() as stack:
        for command in (["worker", "--concurrency", 1], ["beat"]):
            home = collection.settings.home
            stack.enter_context(Service(tmp_path / "log", *command, home=home, **settings))
        collection.ingest(clips)
        poor = import_and_await_beat(lambda at: CONCEPTS[(at + 1) % 3])
        better = import_and_await_beat(lambda at: rows[at]["concept"])
        ranking = results(collection)["ranked_shots"]
        import_and_await_beat(lambda at: CONCEPTS[(at + 2) % 3])

    assert better > poor + 0.3
    assert results(collection)["ranked_shots"] == ranking


def test_sources_and_blobs_on_s3_give_the_same_scores(
    trained, open_collection, clips, tmp_path, monkeypatch
):
    pytest.importorskip("s3fs")
    with S3() as server:
        for name, value in server.variables.items():
            monkeypatch.setenv(name, value)
        server.filesystem().put(f"{clips}/", "footage/clips/", recursive=True)
        rows = read_rows(clips / "labels.csv")
        rows = [
            row | {"path": row["path"].replace(str(clips), "s3://footage/clips")} for row in rows
        ]
        labels = write_rows(tmp_path / "labels.csv", rows)
        settings = {"home": tmp_path / "home", "storage_url": "s3://footage/blobs"}
        settings["concurrency"] = "0"

        shotrank("run", "s3://footage/clips", "--labels", labels, **settings | {"concurrency": 1})
        arrivals = PrefixArrivals("s3://footage/clips")
        arrivals.taken(arrivals.ready())
        server.filesystem().pipe_file("footage/clips/new.mp4", b"new")
        assert list(arrivals.ready()) == ["s3://footage/clips/new.mp4"]
        shotrank("export", "snow", "-n", 2, "-o", tmp_path / "reel.mp4", **settings)
        shotrank("videos", "remove", "s3://footage/clips/snow-2.mp4", **settings)
        n_blobs = len(server.filesystem().find("footage/blobs"))
        for _ in range(2):
            shotrank("cleanup", retention_days="0", **settings)
        assert len(server.filesystem().find("footage/blobs")) < n_blobs
        missing = shotrank("ingest", "s3://footage/gone.mp4", check=False, **settings)

    trained.videos.remove(clips / "snow-2.mp4")
    assert results(open_collection())["shot_scores"] == results(trained)["shot_scores"]
    assert not (tmp_path / "home" / "blobs").exists()
    assert "No such file" in missing.stderr


def test_a_backup_restores_a_working_collection(postgres, open_collection, clips, tmp_path):
    urls = postgres.new_database(), postgres.new_database()
    original = open_collection("original", database_url=urls[0], concurrency=0)
    original.ingest(clips)
    original.labels.import_file(clips / "labels.csv")
    original.train("snow")
    dump = tmp_path / "database.dump"

    for program, *options in (
        ("pg_dump", "--format", "custom", "--file", dump, urls[0]),
        ("pg_restore", "--no-owner", "--dbname", urls[1], dump),
    ):
        subprocess.run([find_program(program), *options], check=True)
    shutil.copytree(tmp_path / "original/blobs", tmp_path / "restored/blobs")

    restored = open_collection("restored", database_url=urls[1], concurrency=0)
    for collection in (original, restored):
        collection.ingest(make_clip(tmp_path / "late.mp4", "snow", seed=961))
        collection.train("snow", keep=2, force=True)
    assert results(restored) == results(original)
