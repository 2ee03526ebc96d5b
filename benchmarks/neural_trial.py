"""One step of `benchmarks.neural`, which this version and the released one both can run.

python neural_trial.py train|dearest|ingest HOME LABELS
"""

import csv
import json
import sys
import time
from pathlib import Path

import cv2

from shotrank import Collection


def train(collection, labels, paths):
    collection.ingest(paths)
    collection.labels.import_file(labels)
    collection.train(detectors="neural")


def dearest(collection, labels, paths):
    collection.train(collection.concepts.list()[0].name, selection="none", force=True)


def ingest(collection, labels, paths):
    """Returns the CPU time of a clip in ms, and the features in use."""
    collection.ingest(paths[0])  # Loading the networks is not timed.
    start_s = time.process_time()
    collection.ingest(paths[1:])
    ms = 1000 * (time.process_time() - start_s) / (len(paths) - 1)
    models = [collection.models.show(concept.name) for concept in collection.concepts.list()]
    return ms, sorted({name for model in models for name in model.detectors})


if __name__ == "__main__":
    step, home, labels = sys.argv[1:]
    cv2.setNumThreads(1)
    with Path(labels).open(newline="") as file:
        paths = [row["path"] for row in csv.DictReader(file)]
    run = {"train": train, "dearest": dearest, "ingest": ingest}[step]
    with Collection(home) as collection:
        print(json.dumps(run(collection, labels, paths)))
