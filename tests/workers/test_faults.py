import os
import signal
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from shotrank import Collection
from shotrank.jobs.supervisor import RunnerSlot, Supervisor
from shotrank_workers import worker
from tests.services import Service, command_line, environment, eventually, lacking, shotrank
from tests.sql import query, results
from tests.transcribing.talks import AS_SHOWN, rounded, rows, write_talk


@pytest.mark.skipif(sys.platform != "linux", reason="limits other processes' file sizes")
@pytest.mark.soak
def test_a_fleet_under_faults_ends_as_an_undisturbed_run_does(tmp_path):
    from tests.campaign import Footage, disturbed, undisturbed

    footage = Footage(tmp_path / "footage", n_videos=90)

    found, faults, owed, told, _ = disturbed(footage, tmp_path / "fleet", 15, seed=1, hurry=True)

    assert len(faults) == 15
    assert told == owed
    assert owed.total() > 90
    assert found == undisturbed(footage, tmp_path / "calm")
    assert len(found["ranked_shots"]) == 3 * len(found["video_shots"]) > 3 * 90


def test_a_local_run_that_is_killed_ends_alike_when_run_again(collection, trained, clips):
    run = ("run", clips, "--labels", clips / "labels.csv")
    settings = {"home": collection.settings.home, "lease_s": 2}
    for moment in ("videos", "jobs WHERE stage = 'backfill_features' AND state = 'running'"):
        with subprocess.Popen(command_line(*run), env=environment(**settings)) as process:
            eventually(lambda moment=moment: query(collection, f"SELECT 1 FROM {moment}"))
            process.kill()

    shotrank(*run, **settings)

    def without_versions(of):
        found = results(of)
        for view in ("ranked_shots", "moments"):
            found[view] = [(*row[:7], *row[8:]) for row in found[view]]
        return found

    assert without_versions(collection) == without_versions(trained)


@pytest.mark.parametrize(
    ("fault", "cause"), [(signal.SIGSEGV, "Segmentation fault"), (signal.SIGSTOP, "no progress")]
)
def test_a_source_that_crashes_or_hangs_its_worker_fails_alone(
    open_collection, clips, fault, cause
):
    collection, slot, requests = open_collection(stall_s=2), RunnerSlot(["ingest"]), []

    class Poison(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            os.kill(slot.process.pid, fault)

    with ThreadingHTTPServer(("127.0.0.1", 0), Poison) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        sources = [f"http://127.0.0.1:{server.server_port}/poison.mp4", clips / "snow-0.mp4"]
        collection.ingest(sources, wait=False)
        with Supervisor(collection.store, ["ingest"]) as supervisor:
            supervisor.add(slot)
            unfinished = "SELECT 1 FROM video_status WHERE status IN ('queued', 'running')"
            eventually(lambda: supervisor.tend() or not query(collection, unfinished))
        server.shutdown()

    good, bad = collection.videos.list()
    assert (good.status, bad.status, len(requests)) == ("done", "failed", 3)
    assert cause in bad.error


def test_a_worker_that_takes_no_messages_is_replaced_but_not_while_it_starts(
    open_collection, redis_server, clips, monkeypatch
):
    monkeypatch.setattr(worker, "DEAF_AFTER_S", 5)
    collection = open_collection(broker_url=redis_server.url, concurrency=1)
    service, stop = worker.Worker(collection.store, ["ingest"]), threading.Event()
    (thread := threading.Thread(target=service.run, args=[stop])).start()
    try:
        [slot] = eventually(lambda: service.slots)
        first = slot.process
        os.kill(first.pid, signal.SIGSTOP)
        job_ids = collection.ingest(clips / "snow-0.mp4", wait=False).job_ids
        stop.wait(6)
        assert slot.process is first
        os.kill(first.pid, signal.SIGCONT)
        collection.jobs.wait(job_ids)

        eventually(lambda: slot.process.vitals.idle_since)
        os.kill(first.pid, signal.SIGSTOP)
        collection.ingest([clips / f"snow-{number}.mp4" for number in (1, 2, 3)])
    finally:
        stop.set()
        thread.join()

    assert slot.process is not first
    assert collection.status().videos == 4


def test_words_outlast_a_worker_without_the_extra_and_one_that_is_killed(
    open_collection, postgres, redis_server, tmp_path
):
    pytest.importorskip("rapidocr")
    urls = {"database_url": postgres.new_database(), "broker_url": redis_server.url}
    settings = {"home": tmp_path / "home", "lease_s": 2, "part_s": 4, **urls}
    with Collection(**settings | {"broker_url": None, "concurrency": 0}) as alone:
        alone.ingest(write_talk(tmp_path / "talk.mp4", None))
    collection = open_collection(**urls)
    job_ids = collection.transcribe(only="screen", wait=False).job_ids
    command = tmp_path / "log", "worker", "--concurrency", 1, "--queue", "words"

    with Service(*command, variables=lacking("rapidocr", tmp_path / "lack"), **settings):
        eventually(lambda: collection.status().unfit_workers)
        with Service(*command, **settings) as fit:
            parts = "SELECT 1 FROM jobs WHERE kind = 'words' AND state = 'done'"
            eventually(lambda: query(collection, parts) or rows(collection, "screen"))
            fit.kill()
            fit.start()
            assert collection.jobs.wait(job_ids) == []

    assert rounded(rows(collection, "screen")) == AS_SHOWN
