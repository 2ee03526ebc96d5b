"""How busy the queue and the database keep 64 workers whose heavy stages only sleep.

Each video has five shots, scored and ranked for 100 concepts by the product's own code.
With the arguments `backlog [FILES]`, it measures a queue of a million jobs instead.
"""

import logging
import os
import sys
import tempfile
import threading
import time
from functools import partial
from pathlib import Path

import numpy as np
import psutil

from benchmarks import generated
from benchmarks.bulk import RoomyPostgres
from benchmarks.measure import print_table
from shotrank import Collection
from shotrank.flows import STAGES
from shotrank.jobs.runner import Runner
from shotrank_workers import broker
from shotrank_workers.worker import Worker
from tests.services import Postgres, Redis
from tests.sql import query

WORKERS, SHOTS, CONCEPTS = 64, 5, 100
JOB_SECONDS = (8, 4, 1)
WINDOW_S = 12
BACKLOG = 1_000_000
SCORE = list(STAGES).index("score")

_consume = broker.consume_from_redis


def sleepy_consumer(runner, queues):
    logging.getLogger().handlers[0].setStream(Path(os.devnull).open("w"))  # noqa: SIM115
    generated.stand_in()
    _consume(runner, queues)


def _cpu_seconds(process):
    """Of a process and its children."""
    return sum(sum(each.cpu_times()[:4]) for each in [process, *process.children(recursive=True)])


def _measure(collection, folder, job_s, servers):
    """Busy is the share of a window that the workers spend asleep.

    Sleeps vary by half either way, as videos do. Were they equal, all 64 workers would wake at
    once and queue for this machine's cores.
    """
    n_videos = int(WORKERS * (3 + WINDOW_S / job_s))
    lengths_s = np.random.default_rng(0).uniform(0.5, 1.5, n_videos) * job_s
    paths = [generated.write_video(folder, SHOTS, length_s) for length_s in lengths_s]
    collection.ingest(paths, wait=False)
    time.sleep(1 + job_s)

    before, start = [_cpu_seconds(each) for each in servers], time.time()
    psutil.cpu_percent()
    time.sleep(WINDOW_S)
    end, load = time.time(), psutil.cpu_percent()
    used_s = [_cpu_seconds(each) - was for each, was in zip(servers, before, strict=True)]
    ended = f"SELECT count(*) FROM jobs WHERE state = 'done' AND due_at BETWEEN {start} AND {end}"
    [(n_done,)] = query(collection, ended)
    collection.jobs.cancel()
    time.sleep(1.5 * job_s + 1)

    marks = (path.with_suffix(".began") for path in paths)
    began = np.array([mark.stat().st_mtime if mark.exists() else end for mark in marks])
    asleep_s = (np.clip(began + lengths_s, start, end) - np.clip(began, start, end)).sum()
    busy = asleep_s / WORKERS / (end - start)
    per_video_ms = (1000 * seconds / n_done for seconds in used_s)
    return job_s, f"{busy:.1%}", n_done / (end - start), f"{load:.0f}%", *per_video_ms


def _with_a_backlog(collection, folder, n_jobs):
    """The files are empty, but their jobs are real, and are claimed and failed as any are."""
    for number in range(n_jobs):
        if number % 1000 == 0:
            (shelf := folder / str(number)).mkdir(parents=True)
        os.close(os.open(f"{shelf}/{number}.mp4", os.O_CREAT))

    def ms(work, repeats):
        start = time.perf_counter()
        for _ in range(repeats):
            work()
        return round(1000 * (time.perf_counter() - start) / repeats, 1)

    queued_s = ms(lambda: collection.ingest(folder, wait=False), 1) / 1000
    status_ms = ms(collection.status, 1)
    app = broker.make_app(collection.settings.broker_url)
    top_up = partial(broker.Dispatcher(collection.store, app).top_up, "ingest")
    dispatch_ms = ms(top_up, 100)
    claim_ms = ms(partial(Runner(collection.store).run_next, ["ingest"]), 200)
    return f"{n_jobs:,}", round(queued_s, 1), status_ms, dispatch_ms, top_up(), claim_ms


def backlog(most=BACKLOG):
    def measure(n_jobs):
        with (
            tempfile.TemporaryDirectory() as scratch,
            RoomyPostgres() as postgres,
            Redis() as redis,
        ):
            urls = {"database_url": postgres.url(), "broker_url": redis.url}
            with Collection(Path(scratch, "home"), **urls) as collection:
                return _with_a_backlog(collection, Path(scratch, "backlog"), n_jobs)

    logging.disable()
    print_table(
        [
            "Files",
            "Listed and queued in, s",
            "`status`, ms",
            "A turn of the dispatcher, ms",
            "Messages in Redis",
            "Claiming and ending a job, ms",
        ],
        map(measure, (1000, int(most))),
    )


def main():
    from benchmarks import saturation  # Worker processes find it by this name, not `__main__`.

    broker.consume_from_redis = saturation.sleepy_consumer
    with tempfile.TemporaryDirectory() as scratch, Postgres() as postgres, Redis() as redis:
        urls = {"database_url": postgres.url(), "broker_url": redis.url}
        collection = Collection(scratch, concurrency=WORKERS, **urls)
        generated.add_concepts(collection.store, CONCEPTS)
        worker, stop = Worker(collection.store, ["ingest"]), threading.Event()
        (thread := threading.Thread(target=worker.run, args=[stop])).start()
        try:
            while sum(slot.process.vitals.done[SCORE] > 0 for slot in worker.slots) < WORKERS:
                warm = [generated.write_video(Path(scratch), SHOTS, 0.5) for _ in range(WORKERS)]
                collection.ingest(warm)
            servers = [psutil.Process(server.process.pid) for server in (postgres, redis)]
            print_table(
                [
                    "Sleep, s",
                    "Busy",
                    "Videos/s",
                    "Host CPU",
                    "PostgreSQL ms/video",
                    "Redis ms/video",
                ],
                (_measure(collection, Path(scratch), job_s, servers) for job_s in JOB_SECONDS),
            )
        finally:
            stop.set()
            thread.join()


if __name__ == "__main__":
    backlog(*sys.argv[2:]) if sys.argv[1:2] == ["backlog"] else main()
