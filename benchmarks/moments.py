"""How well models trained on `workout` find a 3 s exercise in a long take.

    python -m benchmarks.moments train|test [--home FOLDER]

A moment matches an event of its concept if they share half of their union.
"""

import statistics
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks import takes, workout
from benchmarks.measure import print_table
from shotrank.learning.measures import average_precision
from tests.footage import read_rows

EVERYTHING = 10**6


def measure(collection, events):
    """`events` are by the name of their take."""
    aps, hits, beside, n_moments = [], 0, 0, 0
    for concept in (it.name for it in collection.concepts.list()):
        best = defaultdict(float)
        for shot in collection.top(concept, EVERYTHING):
            best[Path(shot.source).name] = max(best[Path(shot.source).name], shot.score)
        positive = np.array([event["concept"] == concept for event in events.values()])
        if positive.any():
            aps.append(average_precision(positive, np.array([best[name] for name in events])))
        for moment in collection.moments(concept, EVERYTHING):
            if event := events.get(Path(moment.source).name):
                starts, ends = (
                    (moment.start_s, float(event["start"])),
                    (moment.end_s, float(event["end"])),
                )
                shared = (min(ends) - max(starts)) / (max(ends) - min(starts))
                n_moments += 1
                hits += event["concept"] == concept and shared >= 0.5
                beside += moment.end_s - moment.start_s > 6 or shared <= 0
    f1 = 2 * hits / (n_moments + len(events))
    return statistics.fmean(aps), hits / max(n_moments, 1), hits / len(events), f1, beside


def rows(home, split):
    for kind, folder in (("still", takes.still_takes(split)), ("busy", takes.busy_takes(split))):
        listed = read_rows(folder / "events.csv")
        events = {it["path"]: it for it in listed if workout.is_measured(it["group"], split)}
        with workout.copy_of(home) as collection:
            collection.ingest([folder / name for name in events])
            yield f"{len(events)} {kind}", "after training", *measure(collection, events)
            workout.train_afresh(collection)
            yield f"{len(events)} {kind}", "before training", *measure(collection, events)


def main():
    arguments = workout.parse_arguments(__doc__.splitlines()[0])
    header = ["Takes", "Ingested", "Mean AP", "Precision", "Recall", "F1", "Moments beside events"]
    with workout.trained_home(arguments.split, arguments.home) as home:
        print_table(header, rows(home, arguments.split))


if __name__ == "__main__":
    main()
