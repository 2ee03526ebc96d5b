"""Timing and reporting shared by the benchmarks."""

import os
import time
from collections.abc import Callable, Iterable, Sequence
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


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print Markdown, row by row as it is measured."""
    print("\n| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")
    for row in rows:
        cells = (f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in row)
        print("| " + " | ".join(cells) + " |", flush=True)
