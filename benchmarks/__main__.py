"""Run every benchmark behind the docs' figures, each in a process of its own."""

import os
import subprocess
import sys

PROBED = ["workout", "dark", "photos"]
BENCHMARKS = [
    "accuracy",
    *(f"probes {task} {name} --test" for task in ("all", "curves") for name in PROBED),
    "probes groups workout --test",
    "few_labels test",
    "texts test",
    "texts crossing",
    "moments test",
    "decisions test",
    "boundaries",
    "segment",
    "skimming",
    "chain --siglip",
    "remote",
    "windows",
    "sounds",
    "sift",
    "describe",
    "robustness",
    "vocabulary",
    "neural speed",
    "selection",
    "learning",
    "libraries",
    "labels",
    "catalogue",
    "exports",
    "library",
    "storage",
    "scale",
    "query sqlite",
    "query postgresql",
    "search --shots 400000",
    "search",
    "refining",
    "duplicates",
    "neural search",
    "words scale",
    "words scale --database postgresql",
    "words things",
    "web",
    "fleet",
    "saturation",
    "saturation backlog",
    "campaign",
    "live latency",
    "live moments",
    "live memory --speed 6",
    "live folder",
    "alerts",
    "speech",
    "screen",
]

one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
failed = []
for benchmark in BENCHMARKS:
    print(f"\n## {benchmark}", flush=True)
    command = [sys.executable, "-m", *f"benchmarks.{benchmark}".split()]
    if subprocess.run(command, env=one_thread).returncode:
        failed.append(benchmark)
sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
