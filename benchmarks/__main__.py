"""Run the benchmarks behind the docs' figures, each in a process of its own.

    python -m benchmarks [NAME...]

With names, such as `probes` or `live`, only those are run, in all of their forms.
"""

import os
import subprocess
import sys
import tempfile
import time

PROBES = [
    "all workout",
    "curves workout",
    "groups workout",
    "all dark",
    "curves dark",
    "all photos",
]
BENCHMARKS = [
    "accuracy",
    *(f"probes {it} --test --cache {{kept}}/probes" for it in PROBES),
    "few_labels test",
    "texts test",
    "texts crossing",
    "moments test --home {kept}/workout",
    "decisions test --home {kept}/workout",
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
    "neural",
    "selection",
    "learning",
    "libraries",
    "labels",
    "catalogue",
    "exports",
    "library",
    "storage",
    "scale",
    "query",
    "search --shots 400000 --cache {kept}/search",
    "search --cache {kept}/search",
    "refining",
    "duplicates",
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


def passes(benchmark, kept):
    """What is costly to prepare, and is not timed, is `kept` in a folder for the others."""
    print(f"\n## {benchmark}", flush=True)
    words = [word.format(kept=kept) for word in f"benchmarks.{benchmark}".split()]
    one_thread = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    start = time.monotonic()
    code = subprocess.run([sys.executable, "-m", *words], env=one_thread).returncode
    print(
        f"\nIt {'failed after' if code else 'took'} {time.monotonic() - start:.0f} s.", flush=True
    )
    return not code


names = dict.fromkeys(it.split()[0] for it in BENCHMARKS)
if unknown := set(sys.argv[1:]).difference(names):
    sys.exit(f"Unknown: {', '.join(sorted(unknown))}. Choose from {', '.join(names)}.")
chosen = [it for name in sys.argv[1:] or names for it in BENCHMARKS if it.split()[0] == name]
with tempfile.TemporaryDirectory() as kept:
    failed = [it for it in chosen if not passes(it, kept)]
sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)
