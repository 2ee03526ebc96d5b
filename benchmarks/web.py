"""The web app over HTTP: a new user's first concept, and how fast its reads answer.

A script stands in for the user. It starts from unlabelled `train` clips of `workout`, gives three
examples, and then answers for the suggested shots from the data set's own labels.

    python -m benchmarks.web [CONCEPT...] [--clips-a-group N]
"""

import argparse
import csv
import os
import resource
import statistics
import tempfile
import time
from collections import Counter
from pathlib import Path

import httpx
import numpy as np

from benchmarks.measure import DATA, print_table
from shotrank.learning.measures import average_precision
from tests.services import eventually
from tests.serving import served

EXAMPLES = 3
LABELS = 50
HEADER = [
    "Concept",
    f"First ranking from {EXAMPLES} examples, s",
    "Right in its top 20",
    f"Retrain after {LABELS} labels, s",
    "AP on all shots",
    "AP on unlabelled groups",
]


class Api:
    def __init__(self, url):
        self.client = httpx.Client(base_url=f"{url}/api", timeout=600, trust_env=False)

    def get(self, path, **query):
        return self.client.get(path, params=query).raise_for_status().json()

    def post(self, path, **body):
        return self.client.post(path, json=body).raise_for_status().json()

    def finish(self, started):
        def state():
            now = self.get(f"jobs/{started['job_id']}")
            assert now["state"] != "failed", now["error"]
            return now["state"]

        eventually(lambda: state() == "done", timeout_s=1800)


def training_clips(clips_a_group):
    """The row of each chosen clip, by its path."""
    taken, chosen = Counter(), {}
    with (DATA / "workout/labels.csv").open(newline="") as file:
        for row in csv.DictReader(file):
            taken[row["group"]] += 1
            if row["split"] == "train" and taken[row["group"]] <= clips_a_group:
                chosen[str((DATA / "workout" / row["path"]).resolve())] = row
    return chosen


def ingest(api, clips):
    started = [api.post("ingest", source=path)["job_ids"][0] for path in clips]
    for job_id in started:
        api.finish({"job_id": job_id})


def first_concept(api, clips, concept):
    """A row of `HEADER`. Each AP is given before and after the labels, on the same shots."""

    def row(shot):
        return clips[shot["source"]]

    def is_right(shot):
        return row(shot)["concept"] == concept

    def ranking_after(path, **body):
        start = time.perf_counter()
        api.finish(api.post(path, **body))
        return api.get("ranking", concept=concept, n=2000), time.perf_counter() - start

    def change_in_ap(left_out):
        figures = []
        for ranking in (first, second):
            shots = [shot for shot in ranking if row(shot)["group"] not in left_out]
            truth = np.array([is_right(shot) for shot in shots])
            figures.append(average_precision(truth, np.array([shot["score"] for shot in shots])))
        return f"{figures[0]:.2f} to {figures[1]:.2f} ({truth.sum()} positives)"

    right = filter(is_right, api.get("shots", n=2000))
    examples = list({row(shot)["group"]: shot for shot in right}.values())[:EXAMPLES]
    shot_ids = [shot["shot_id"] for shot in examples]
    first, start_s = ranking_after("concepts", concept=concept, examples=shot_ids)
    suggested = api.get("labels/suggestions", concept=concept, n=LABELS)
    for shot in suggested:
        api.post("labels", concept=concept, shot_id=shot["shot_id"], positive=is_right(shot))
    second, retrain_s = ranking_after("training", concepts=[concept])
    labelled = {row(shot)["group"] for shot in examples + suggested}
    top = sum(map(is_right, first[:20]))
    return concept, start_s, top, retrain_s, change_in_ap(set()), change_in_ap(labelled)


def reads(api, repeats=100):
    concept = next(it["name"] for it in api.get("concepts") if it["model_version"])
    shot_ids = [shot["shot_id"] for shot in api.get("ranking", concept=concept)]
    shot = f"shots/{shot_ids[0]}"
    requests = {
        f"top {len(shot_ids)}": ("ranking", {"concept": concept}),
        "their labels": ("labels", {"concept": concept, "shot": shot_ids}),
        "a keyframe": (f"{shot}/views/keyframe", {}),
        "a shot's scores": (shot, {}),
        "its detectors": (f"{shot}/detectors", {"concept": concept}),
        "its clip": (f"{shot}/clip", {}),
        "all concepts": ("concepts", {}),
    }
    for name, (path, query) in requests.items():
        times_ms = []
        for _ in range(repeats):
            start = time.perf_counter()
            api.client.get(path, params=query).raise_for_status()
            times_ms.append(1000 * (time.perf_counter() - start))
        slow_ms = statistics.quantiles(times_ms, n=20)[-1]
        yield name, times_ms[0], statistics.median(times_ms), slow_ms


def print_reads(api):
    print(f"\n{api.get('status')['shots']:,} shots")
    print_table(["Request", "First, ms", "Median, ms", "95th percentile, ms"], reads(api))
    print(f"\nLoad average {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("concepts", nargs="*", default=["PullUps", "JumpRope", "Lunges"])
    parser.add_argument("--clips-a-group", type=int, default=100)
    options = parser.parse_args()
    clips = training_clips(options.clips_a_group)
    with (
        tempfile.TemporaryDirectory() as scratch,
        served(Path(scratch, "home"), ingest_folders=DATA.resolve()) as url,
    ):
        api, start = Api(url), time.perf_counter()
        ingest(api, clips)
        print(f"Ingested {len(clips)} clips in {time.perf_counter() - start:.0f} s")
        print_table(HEADER, (first_concept(api, clips, name) for name in options.concepts))
        print_reads(api)
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    print(f"The server and its workers took {usage.ru_utime + usage.ru_stime:.0f} CPU seconds")


if __name__ == "__main__":
    main()
