"""How busy the queue and the database keep 64 workers whose heavy stages only sleep.

Each video has five shots, scored and ranked for 100 concepts by the product's own code.
With the argument `backlog`, it measures a queue of a million jobs instead.
"""

import logging
import os
import sys
import tempfile
import threading
import time
from pathlib import Path

import psutil

from benchmarks import generated
from benchmarks.measure import print_table
from shotrank import Collection
from shotrank.pipeline.runner import STAGES, Runner
from shotrank.store.videos import Request
from shotrank_workers import broker
from shotrank_workers.worker import Worker
from tests.services import Postgres, Redis, eventually
from tests.sql import query

WORKERS, SHOTS, CONCEPTS = 64, 5, 100
JOB_SECONDS = (8, 4, 1)
WINDOW_S = 16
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
    """Each worker's cycle is one sleep plus the overhead, so busy = sleep / cycle."""
    n_videos = int(WORKERS * (3 + (WINDOW_S + 4) / max(job_s, 0.5)))
    paths = [generated.write_video(folder, SHOTS, job_s) for _ in range(n_videos)]
    [(first,)] = query(collection, "SELECT coalesce(max(id), 0) FROM jobs")
    ended = f"SELECT due_at FROM jobs WHERE state = 'done' AND id > {first} ORDER BY due_at"
    collection.ingest(paths, wait=False)
    eventually(lambda: len(query(collection, ended)) >= WORKERS)

    before, start = [_cpu_seconds(each) for each in servers], time.monotonic()
    psutil.cpu_percent()
    time.sleep(WINDOW_S + job_s / 2)
    elapsed_s, load = time.monotonic() - start, psutil.cpu_percent()
    used = [
        (_cpu_seconds(each) - was) / elapsed_s for each, was in zip(servers, before, strict=True)
    ]
    times = [when for (when,) in query(collection, ended)]
    collection.jobs.cancel()
    time.sleep(job_s + 1)

    # Whole rounds only, since the workers start together and so tend to end together.
    rounds = len(times) // WORKERS - 1
    cycle_s = (sum(times[rounds * WORKERS :][:WORKERS]) - sum(times[:WORKERS])) / WORKERS / rounds
    rate = WORKERS / cycle_s
    per_video_ms = (1000 * cores / rate for cores in used)
    return job_s, f"{job_s / cycle_s:.1%}", rate, f"{load:.0f}%", *per_video_ms


def _with_a_backlog(collection):
    """The files do not exist, but their jobs are real, and are claimed and failed as any are."""
    start = time.perf_counter()
    collection.enqueue([Request(f"/backlog/{number}.mp4") for number in range(BACKLOG)])
    queued_s = time.perf_counter() - start
    dispatcher = broker.Dispatcher(
        collection.store, broker.make_app(collection.settings.broker_url)
    )
    messages = max(dispatcher.top_up("ingest") for _ in range(100))
    runner, start = Runner(collection.store), time.perf_counter()
    for _ in range(200):
        runner.run_next(["ingest"])
    job_ms, start = (time.perf_counter() - start) * 5, time.perf_counter()
    collection.status()
    return f"{BACKLOG:,}", round(queued_s), messages, job_ms, 1000 * (time.perf_counter() - start)


def backlog():
    logging.disable()
    with tempfile.TemporaryDirectory() as scratch, Postgres() as postgres, Redis() as redis:
        collection = Collection(scratch, database_url=postgres.url(), broker_url=redis.url)
        print_table(
            [
                "Jobs",
                "Queued in, s",
                "Messages in Redis",
                "Claiming and ending one, ms",
                "`status`, ms",
            ],
            [_with_a_backlog(collection)],
        )


def main():
    broker.consume_from_redis = sleepy_consumer
    with tempfile.TemporaryDirectory() as scratch, Postgres() as postgres, Redis() as redis:
        urls = {"database_url": postgres.url(), "broker_url": redis.url}
        collection = Collection(scratch, concurrency=WORKERS, **urls)
        generated.add_concepts(collection.store, CONCEPTS)
        worker, stop = Worker(collection.store, ["ingest"]), threading.Event()
        (thread := threading.Thread(target=worker.run, args=[stop])).start()
        try:
            while not all(slot.vitals.tallies["done"][SCORE] for slot in worker.slots):  # Warm up.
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
    backlog() if sys.argv[1:] == ["backlog"] else main()
