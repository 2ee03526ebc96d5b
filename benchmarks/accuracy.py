"""Mean AP on the `test` rows of the labelled sets, through `shotrank run` in a new collection.

Usage: python -m benchmarks.accuracy [DATA_SET [OPTION...]]
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.measure import DATA, print_table
from tests.services import command_line, environment, shotrank

RUNS = [
    "workout --detectors A13 --selection none",
    "workout --detectors A25",
    "workout",
    "workout --detectors neural",
    "dark",
    "dark --detectors neural",
    "sounds",
    "photos --detectors imageclef",
    "photos",
    "photos --detectors neural",
]


def measure(run):
    name, *options = run.split()
    command = command_line("run", DATA / name, "--labels", DATA / name / "labels.csv", *options)
    with tempfile.TemporaryDirectory() as home:
        start, peak = time.perf_counter(), 0
        with psutil.Popen(command, env=environment(home=home), stdout=subprocess.DEVNULL) as main:
            while main.poll() is None:
                with suppress(psutil.Error):
                    peak = max(peak, *(each.memory_info().rss for each in [main, *main.children()]))
                time.sleep(0.2)
        elapsed_s = round(time.perf_counter() - start)
        concepts = json.loads(shotrank("evaluate", "--format", "json", home=home).stdout)
        n_shots = json.loads(shotrank("status", "--format", "json", home=home).stdout)["shots"]
        n_bytes = sum(path.stat().st_size for path in Path(home).rglob("*") if path.is_file())
    ap, size = (statistics.fmean(each[key] for each in concepts) for key in ("ap", "detectors"))
    return f"`{run}`", f"{ap:.3f}", size, elapsed_s, peak / 1e9, round(n_bytes / n_shots / 1000)


def main(runs=RUNS):
    header = ["Run", "Mean AP", "Detectors", "Wall time, s", "Largest process, GB", "KB a shot"]
    print_table(header, map(measure, runs))


if __name__ == "__main__":
    main([" ".join(sys.argv[1:])] if sys.argv[1:] else RUNS)
