"""Importing, counting, reading and exporting labels, at the usual size and at ten times that.

    python -m benchmarks.labels [DATABASE_URL]

A database that is given must be empty.
"""

import io
import random
import sys
import tempfile
import time
from pathlib import Path

import sqlalchemy as sa

from shotrank import Collection
from shotrank.store import concepts, tables
from shotrank.training.judgements import Judgements
from tests.footage import write_rows
from tests.shelf import Shelf

CONCEPTS = 20


def timed(work):
    start = time.perf_counter()
    work()
    return f"{time.perf_counter() - start:.3f}"


def whole_clips(shelf, n_labels):
    for at in range(n_labels):
        shelf.add(f"v{at}")
    return [{"path": f"/nowhere/v{at}", "concept": f"c{at % CONCEPTS}"} for at in range(n_labels)]


def ranges_of_one_take(shelf, n_labels):
    shelf.add("v", n_labels)
    rng = random.Random(0)
    return [
        {"path": "/nowhere/v", "concept": f"c{at % CONCEPTS}", "label": rng.random() < 0.3}
        | {"start": (start := rng.uniform(0, 100 * n_labels)), "end": start + rng.uniform(10, 300)}
        for at in range(n_labels)
    ]


def measure(collection, path):
    def examples():
        with collection.store.read() as db:
            judgements = Judgements(db)
            return [judgements.examples(concept.id) for concept in concepts.every(db)]

    page = [shot.shot_id for shot in collection.browse.shots()]
    return [
        timed(lambda: collection.labels.import_file(path)),
        timed(lambda: collection.labels.import_file(path)),
        timed(collection.concepts.list),
        timed(lambda: collection.concepts.get("c1")),
        timed(lambda: collection.browse.verdicts("c1", page)),
        timed(examples),
        timed(lambda: collection.labels.export(io.StringIO())),
    ]


def main():
    print("labels | import | again | all counts | one count | a page | all examples | export (s)")
    for make in whole_clips, ranges_of_one_take:
        for n_labels in 1000, 10_000:
            with (
                tempfile.TemporaryDirectory() as home,
                Collection(home, database_url=next(iter(sys.argv[1:]), None)) as collection,
            ):
                path = write_rows(Path(home, "labels.csv"), make(Shelf(collection), n_labels))
                print(f"{n_labels:,} {make.__name__}", *measure(collection, path), sep=" | ")
                with collection.store.write() as db:
                    for table in set(tables.metadata.sorted_tables) - {tables.collection}:
                        db.execute(sa.delete(table))


if __name__ == "__main__":
    main()
