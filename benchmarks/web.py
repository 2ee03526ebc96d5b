"""The web app over HTTP: a new user's first concept, and how fast its reads answer.

A script stands in for the user. It starts from unlabelled `train` clips of `workout`, gives three
examples, and then answers for the suggested shots from the data set's own labels.

    python -m benchmarks.web [CONCEPT...] [--clips-a-group N]
    python -m benchmarks.web --reads HOME
"""

import argparse
import csv
import os
import statistics
import tempfile
import time
from collections import Counter
from pathlib import Path

import httpx
import numpy as np

from benchmarks.measure import DATA, print_table
from shotrank.evaluation.measures import average_precision
from tests.services import eventually
from tests.serving import served

EXAMPLES = 3
LABELS = 50
SECONDS_A_LABEL = 2
"""Allowed for a person to look at a shot and press a key. It is added, not measured."""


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
    """Yields a row for each step. Quality is judged on groups in which nothing was labelled."""
    seen_groups = set()

    def is_right(shot):
        return clips[shot["source"]]["concept"] == concept

    def quality():
        ranking = api.get("ranking", concept=concept, n=2000)
        top = sum(map(is_right, ranking[:10]))
        unseen = [shot for shot in ranking if clips[shot["source"]]["group"] not in seen_groups]
        truth = np.array([is_right(shot) for shot in unseen])
        scores = np.array([shot["score"] for shot in unseen])
        return top, int(truth.sum()), average_precision(truth, scores) if truth.any() else "-"

    right = filter(is_right, api.get("shots", n=2000))
    examples = list({clips[shot["source"]]["group"]: shot for shot in right}.values())[:EXAMPLES]
    seen_groups |= {clips[shot["source"]]["group"] for shot in examples}
    start = time.perf_counter()
    api.finish(api.post("concepts", concept=concept, examples=[it["shot_id"] for it in examples]))
    yield concept, f"start from {EXAMPLES} examples", time.perf_counter() - start, *quality()

    start = time.perf_counter()
    for shot in api.get("labels/suggestions", concept=concept, n=LABELS):
        api.post("labels", concept=concept, shot_id=shot["shot_id"], positive=is_right(shot))
        seen_groups.add(clips[shot["source"]]["group"])
    labelling_s = time.perf_counter() - start + LABELS * SECONDS_A_LABEL
    yield concept, f"{LABELS} labels, at {SECONDS_A_LABEL} s each", labelling_s, "", "", ""

    start = time.perf_counter()
    api.get("evaluation", concept=concept)  # As the page does.
    api.finish(api.post("training", concepts=[concept]))
    api.get("ranking", concept=concept)
    yield concept, "retrain, to the new ranking", time.perf_counter() - start, *quality()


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
            response = api.client.get(path, params=query)
            times_ms.append(1000 * (time.perf_counter() - start))
        if response.is_success:  # Generated collections have no footage to play.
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
    parser.add_argument("--reads", type=Path, metavar="HOME", help="only time reads of this one")
    options = parser.parse_args()
    if options.reads:
        with served(options.reads.absolute()) as url:
            print_reads(Api(url))
        return

    clips = training_clips(options.clips_a_group)
    with (
        tempfile.TemporaryDirectory() as scratch,
        served(Path(scratch, "home"), ingest_folders=DATA.resolve()) as url,
    ):
        api, start = Api(url), time.perf_counter()
        ingest(api, clips)
        print(f"Ingested {len(clips)} clips in {time.perf_counter() - start:.0f} s")
        header = ["Concept", "Step", "Seconds", "Right in top 10", "Unseen positives", "AP on them"]
        print_table(
            header, (row for it in options.concepts for row in first_concept(api, clips, it))
        )
        print_reads(api)


if __name__ == "__main__":
    main()
