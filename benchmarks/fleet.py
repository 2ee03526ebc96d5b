"""What a second worker gains, and whether a worker's memory grows with a video's length."""

import multiprocessing
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import psutil

from benchmarks import footage
from benchmarks.chain import prepare
from benchmarks.measure import print_table
from benchmarks.segment import bare_decode
from shotrank import Collection
from shotrank.jobs.supervisor import RunnerSlot, Supervisor
from tests.services import Postgres, Redis, Service

N_VIDEOS = 24


def distinct_copies(source, folder, count):
    """Each ends with an empty box of its own, which changes its identity but not its frames."""
    folder.mkdir()
    for number in range(count):
        box = (40).to_bytes(4) + b"free" + f"{folder.name} {number}".encode().ljust(32)
        (folder / f"{number}.mp4").write_bytes(source.read_bytes() + box)
    return sorted(folder.iterdir())


def decode_seconds(paths, n_processes):
    with multiprocessing.get_context("spawn").Pool(n_processes) as pool:
        pool.map(bare_decode, paths[:4], chunksize=1)
        start = time.perf_counter()
        pool.map(bare_decode, paths, chunksize=1)
        return time.perf_counter() - start


def second_worker(folder):
    """Wall time through Redis and PostgreSQL, which share the same cores."""
    source = footage.edited(720)
    with ExitStack() as stack:
        postgres, redis = stack.enter_context(Postgres()), stack.enter_context(Redis())
        prepare(folder, database_url=postgres.url()).close()
        settings = {
            "home": folder / "home",
            "database_url": postgres.url(),
            "broker_url": redis.url,
        }
        collection = stack.enter_context(Collection(**settings))
        ours_s, bare_s = [], []
        for count in (1, 2):
            command = "worker", "--concurrency", 1, "--queue", "ingest"
            stack.enter_context(Service(folder / "log", *command, **settings))
            collection.ingest(distinct_copies(source, folder / f"warm {count}", 12))
            paths = distinct_copies(source, folder / f"timed {count}", N_VIDEOS)
            start = time.perf_counter()
            collection.ingest(paths)
            ours_s.append(time.perf_counter() - start)
            bare_s.append(decode_seconds(paths, count))
    gains = ours_s[0] / ours_s[1], bare_s[0] / bare_s[1]
    return *ours_s, *gains, f"{gains[0] / gains[1]:.0%}"


def peak_memory(collection, minutes):
    path = footage.repeated(footage.edited(240, n_shots=15), minutes)
    slot, peak = RunnerSlot(["ingest"]), 0
    job_ids = collection.ingest(path, wait=False).job_ids
    with Supervisor(collection.store, ["ingest"]) as supervisor:
        supervisor.add(slot)
        for _ in collection.jobs.follow(job_ids):
            peak = max(peak, psutil.Process(slot.process.pid).memory_info().rss)
            time.sleep(0.02)
    return minutes, len(collection.videos.shots(path)), round(peak / 1e6)


def main():
    with tempfile.TemporaryDirectory() as scratch:
        print_table(
            ["One worker, s", "Two, s", "Gain", "Gain of bare decoding", "Share of it"],
            [second_worker(Path(scratch, "fleet"))],
        )
        # In one part, so that one process decodes the whole video.
        with prepare(Path(scratch, "local"), part_s=10_000) as collection:
            rows = (peak_memory(collection, minutes) for minutes in (6, 60))
            print_table(["Minutes", "Shots", "A worker's peak, MB"], rows)


if __name__ == "__main__":
    main()
