"""Only a file's own fault fails its job for good."""

import logging
import os
import shutil
import sqlite3
import subprocess
import sys
import threading
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import celery
import pytest
import sqlalchemy as sa

from shotrank import ShotrankError
from shotrank.jobs.runner import Runner
from shotrank.store import jobs, tables, workers
from shotrank.store.database import OUTAGES, DatabaseFullError, explain
from shotrank_workers.broker import BROKER_OUTAGES, Dispatcher, make_app
from tests.services import (
    Redis,
    Service,
    command_line,
    environment,
    eventually,
    find_program,
    free_port,
    lacking,
    shotrank,
    unmounted,
)
from tests.sql import query


@pytest.fixture
def disk(tmp_path, clips):
    """A folder of three clips."""
    (folder := tmp_path / "disk").mkdir()
    for number in range(3):
        shutil.copy(clips / f"snow-{number}.mp4", folder)
    return folder


def try_often(collection, rounds=20):
    """Run every job so many times, without the pauses."""
    runner = Runner(collection.store)
    for _ in range(rounds):
        with collection.store.write() as db:
            db.execute(sa.update(tables.jobs).values(due_at=0))
        while runner.run_next(jobs.QUEUES):
            pass
    return [(video.status, video.error) for video in collection.videos.list()]


def test_a_lost_mount_is_waited_for_but_a_deleted_file_is_not(collection, disk):
    collection.ingest(disk, wait=False)
    with unmounted(disk):
        cause = f"Cannot read it: {disk} is missing or empty. Is it mounted?"
        assert try_often(collection) == [("queued", cause)] * 3
    (disk / "snow-1.mp4").unlink()

    assert [status for status, _ in try_often(collection)] == ["done", "failed", "done"]


def test_an_object_store_that_stops_is_waited_for(collection, monkeypatch):
    s3fs = pytest.importorskip("s3fs")
    from shotrank.sources import opening
    from shotrank.store.sources import Request

    nowhere = s3fs.S3FileSystem(
        anon=True,
        endpoint_url=f"http://127.0.0.1:{free_port()}",
        config_kwargs={"retries": {"max_attempts": 0}},
    )
    nowhere.retries = 1
    monkeypatch.setattr(opening, "remote_filesystem", lambda url: nowhere)
    collection.enqueue([Request("s3://footage/a.mp4")])

    [(status, error)] = try_often(collection, 7)

    assert (status, "Could not connect" in error) == ("queued", True)


@pytest.mark.parametrize("asked", ["90", "Mon, 04 Jan 2027 12:01:30 GMT"])
def test_a_server_gets_the_pause_that_it_asks_for(collection, asked):
    class Busy(BaseHTTPRequestHandler):
        def date_time_string(self):
            return "Mon, 04 Jan 2027 12:00:00 GMT"

        def do_GET(self):
            self.send_response(429)
            self.send_header("Retry-After", asked)
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Busy) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        collection.ingest(f"http://127.0.0.1:{server.server_port}/a.mp4", wait=False)
        try_often(collection, 1)
        server.shutdown()

    assert query(collection, "SELECT state, wait_s FROM jobs") == [("queued", 90)]


@pytest.mark.parametrize(("has_workers", "status"), [(False, "failed"), (True, "queued")])
def test_a_wait_for_a_dead_url_ends_and_says_why(open_collection, caplog, has_workers, status):
    collection, url = open_collection(source_tries=2), f"http://127.0.0.1:{free_port()}/a.mp4"
    if has_workers:
        with collection.store.write() as db:
            workers.check_in(db, "elsewhere", ["training"], 600, is_service=True)

    with caplog.at_level(logging.WARNING):
        outcome = collection.ingest(url)

    assert "The download failed" in outcome.failed[url]
    assert f"Will try again: {url}" in caplog.text
    assert [video.status for video in collection.videos.list()] == [status]


def test_a_lone_machine_that_lacks_a_library_says_so_and_ends(collection, disk, tmp_path):
    job_ids = collection.ingest(disk / "snow-0.mp4", wait=False).job_ids
    collection.jobs.cancel(job_ids)
    variables = environment(home=collection.settings.home) | lacking("av", tmp_path / "lack")

    done = subprocess.run(command_line("jobs", "retry"), env=variables, capture_output=True)

    assert (done.returncode, b"No module named av" in done.stderr) == (1, True)
    assert collection.jobs.wait(collection.jobs.retry()) == []


@pytest.mark.skipif(sys.platform != "linux", reason="needs a path that differs between processes")
def test_a_worker_without_the_mount_leaves_its_jobs_to_another(
    open_collection, redis_server, disk, tmp_path, monkeypatch
):
    collection = open_collection(broker_url=redis_server.url)
    settings = {"home": collection.settings.home, "broker_url": redis_server.url}
    command = "worker", "--concurrency", 1, "--queue", "ingest"
    monkeypatch.chdir(tmp_path)
    (elsewhere := tmp_path / "elsewhere").mkdir()
    mount = "/proc/self/cwd/disk"

    with ExitStack() as stack, celery.Celery(broker=redis_server.url) as other_program:
        unfit, _ = (
            stack.enter_context(Service(tmp_path / "log", *command, cwd=folder, **settings))
            for folder in (elsewhere, tmp_path)
        )
        eventually(lambda: len(query(collection, "SELECT 1 FROM workers")) == 2)
        while not collection.status().unfit_workers:  # Until the unfit one has had its turn.
            for clip in disk.iterdir():
                os.utime(clip)
            assert collection.ingest(mount).failed == {}
        shutil.copytree(disk, disk / "copies")
        for source in (f"{mount}/copies", f"{mount}/mistyped.mp4", "ftp://host/a.mp4"):
            other_program.send_task("shotrank.ingest", [source], queue="shotrank")
        eventually(lambda: len(collection.videos.list("failed")) == 2)
        eventually(lambda: len(query(collection, "SELECT 1 FROM video_sources")) == 6)
        remarks = shotrank("status", **settings).stderr.splitlines()

    [named] = (line for line in remarks if line.startswith("Unfit worker"))
    assert f":{unfit.process.pid}:" in named


def test_a_script_without_a_guard_uses_processes_and_outlives_their_crashes(disk, tmp_path):
    (script := tmp_path / "script.py").write_text(f"""
import os, signal, threading, psutil
from http.server import BaseHTTPRequestHandler, HTTPServer
from shotrank import Collection

class Poison(BaseHTTPRequestHandler):
    def do_GET(self):
        for child in psutil.Process().children():
            if any(each.laddr.port == self.client_address[1] for each in child.net_connections()):
                child.send_signal(signal.SIGSEGV)

server = HTTPServer(("127.0.0.1", 0), Poison)
threading.Thread(target=server.serve_forever, daemon=True).start()
collection = Collection({str(tmp_path / "home")!r}, concurrency=2)
outcome = collection.ingest([{str(disk)!r}, f"http://127.0.0.1:{{server.server_port}}/a.mp4"])
print(collection.status().videos, *outcome.failed.values(), os.environ.get("NUMBA_NUM_THREADS"))
""")

    output = subprocess.check_output([sys.executable, script], env=environment(), text=True)

    assert output == "3 Its worker crashed: Segmentation fault. None\n"


def test_a_stage_that_hangs_outside_decoding_is_ended(trained, open_collection, disk, tmp_path):
    collection = open_collection("trained", stall_s=1, concurrency=1)
    blobs = {path: path.read_bytes() for path in collection.settings.home.glob("blobs/*/*/*")}
    for path in blobs:
        path.unlink()
        os.mkfifo(path)
    job_id, said = collection.train("snow", keep=2, wait=False).job_id, []

    def cancel(news):
        said.append(news)
        collection.jobs.cancel()

    collection.jobs.say = cancel
    collection.jobs.wait([job_id])

    assert "made no progress" in said[0]


def test_a_read_only_database_is_an_outage(postgres, open_collection):
    collection = open_collection(database_url=postgres.new_database())

    with postgres.read_only():
        eventually(lambda: query(collection, "SHOW transaction_read_only") == [("on",)])
        with pytest.raises(OUTAGES, match="read-only"):
            collection.cleanup(wait=False)

    assert eventually(lambda: collection.cleanup(wait=False), ignoring=OUTAGES)


def test_a_value_that_is_too_large_is_no_outage(postgres, open_collection):
    store = open_collection(database_url=postgres.new_database()).store

    with pytest.raises(ShotrankError, match="index row size"), store.write() as db:
        db.execute(sa.insert(tables.schedules), {"name": os.urandom(2000).hex(), "ran_at": 0})


def test_a_full_sqlite_file_is_called_full(collection):
    with collection.store.write() as db:
        db.exec_driver_sql("PRAGMA max_page_count = 1")

    with pytest.raises(DatabaseFullError) as caught:
        collection.ingest([f"/backlog/{number}.mp4" for number in range(500)], wait=False)

    assert explain(caught.value).endswith(f"The disk of {collection.settings.home} is full.")


def test_too_old_an_sqlite_is_named(open_collection, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))

    with pytest.raises(ShotrankError, match=r"SQLite 3\.34\.1, and shotrank needs 3\.35"):
        open_collection()


class TlsRedis(Redis):
    """With a certificate for `localhost` that it signed itself."""

    def command(self):
        request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=localhost"
        files = "-keyout key.pem -out cert.pem -addext subjectAltName=DNS:localhost"
        openssl = [find_program("openssl"), *request.split(), *files.split()]
        subprocess.run(openssl, cwd=self.folder, check=True, capture_output=True)
        self.tls_port = free_port()
        tls = "--tls-cert-file cert.pem --tls-key-file key.pem --tls-auth-clients no --tls-port"
        return [*super().command(), *tls.split(), str(self.tls_port)]


@pytest.mark.parametrize(
    ("host", "options", "trusted"),
    [
        ("localhost", "", False),
        ("127.0.0.1", "?ssl_ca_certs={}", False),
        ("localhost", "?ssl_ca_certs={}", True),
        ("localhost", "?ssl_ca_certs={}&ssl_cert_reqs=CERT_REQUIRED", True),
    ],
)
def test_celery_and_the_dispatcher_check_the_brokers_certificate(
    collection, host, options, trusted
):
    def connects(client):
        try:
            client()
        except BROKER_OUTAGES as error:
            assert "certificate" in str(error).lower()  # noqa: PT017
            return False
        return True

    with TlsRedis() as server:
        url = f"rediss://{host}:{server.tls_port}/0{options.format(server.folder / 'cert.pem')}"
        with make_app(url) as app, app.connection_for_read() as connection:
            assert connects(lambda: connection.ensure_connection(max_retries=0)) == trusted
            assert connects(lambda: Dispatcher(collection.store, app).top_up("ingest")) == trusted
