"""The share of other footage's shots that get a moment of any `workout` concept.

    python -m benchmarks.decisions train|test [--home FOLDER]

Precision and recall are pooled over the concepts, on `workout`'s hold-out shots.
"""

import statistics

from benchmarks import workout
from benchmarks.measure import DATA, print_table
from shotrank.flows import Train
from shotrank.store import jobs
from tests.sql import query

OTHERS = ("photos", "cuts", "dark")


def measure(collection):
    marked = {
        shot_id
        for (shot_id,) in query(collection, "SELECT shot_id FROM ranked_shots WHERE present")
    }
    shots = query(collection, "SELECT shot_id, source FROM video_shots")
    shares = []
    for name in OTHERS:
        own = {shot_id for shot_id, source in shots if f"/{name}/" in source}
        shares.append(f"{len(own & marked) / len(own):.1%} of {len(own):,}" if own else "-")
    results = collection.evaluate()
    hits, present, positives = (
        sum(getattr(it, name) for it in results) for name in ("hits", "present", "positives")
    )
    return *shares, hits / present, hits / positives, statistics.fmean(it.ap for it in results)


def rows(collection):
    yield "absent", *measure(collection)
    collection.ingest([DATA / name for name in OTHERS])
    yield "arrives after training", *measure(collection)
    with collection.store.write() as db:
        job_id = jobs.enqueue(db, Train(mode="retrain"))
    collection.jobs.finish(job_id)
    yield "and the schedule has run", *measure(collection)
    workout.train_afresh(collection)
    yield "there before training", *measure(collection)


def main():
    arguments = workout.parse_arguments(__doc__.splitlines()[0])
    header = ["The other footage", *OTHERS, "Precision", "Recall", "Mean AP"]
    with (
        workout.trained_home(arguments.split, arguments.home) as home,
        workout.copy_of(home) as collection,
    ):
        print_table(header, rows(collection))


if __name__ == "__main__":
    main()
