"""Timing and reporting shared by the benchmarks."""

import os
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

DATA = Path(os.environ.get("SHOTRANK_BENCHMARK_DATA", Path(__file__).parents[2] / "shared/data"))


def cpu_seconds(work: Callable[[], object], repeats: int = 3) -> float:
    """The least CPU time of several runs, which leaves out compiling and cold caches."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def held_up(store, work: Callable[[], object]) -> tuple[float, float]:
    """The seconds that some work takes, and the longest that a publisher waits meanwhile."""
    done, waits_s = threading.Event(), [0.0]

    def publish():
        while not done.wait(0.02):
            asked = time.perf_counter()
            with store.write("shared"):
                waits_s.append(time.perf_counter() - asked)

    with ThreadPoolExecutor(1) as thread:
        publisher, start = thread.submit(publish), time.perf_counter()
        try:
            work()
            work_s = time.perf_counter() - start
        finally:
            done.set()
        publisher.result()
    return work_s, max(waits_s)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print Markdown, row by row as it is measured."""
    print("\n| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")
    for row in rows:
        cells = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row)
        print("| " + " | ".join(cells) + " |", flush=True)
