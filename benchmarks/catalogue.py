"""Importing a catalogue sheet of 100,000 tapes, each with eight values.

    python -m benchmarks.catalogue [DATABASE_URL]

A database that is given must be empty.
"""

import os
import resource
import sys
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path

import sqlalchemy as sa

from benchmarks.measure import held_up
from shotrank import Collection
from shotrank.store import sources, tables
from shotrank.store.database import chunks
from tests.footage import write_rows

TAPES = int(os.environ.get("TAPES", 100_000))


def shelve(collection):
    """Videos without shots, which an import does not read."""
    size = {"width": 1, "height": 1, "duration_s": 1, "views_version": 0}
    with collection.store.write() as db:
        for some in chunks(range(1, TAPES + 1)):
            sources.register(db, [sources.Request(f"/tapes/{n}/master.mov") for n in some])
            rows = [size | {"id": f"{n * 7**40 % 16**24:024x}", "source_id": n} for n in some]
            db.execute(sa.insert(tables.videos), rows)
        db.exec_driver_sql(
            "UPDATE sources SET video_id = videos.id FROM videos WHERE source_id = sources.id"
        )


def row(n, edition):
    return {
        "File": f"{n}/master.mov",
        "Title": f"Tape {n}, edition {edition if n % 100 == 0 else 1}",
        "Recorded": f"{date(1970, 1, 1) + timedelta(n % 15_000):%d/%m/%Y}",
        "Notes": f"What is seen on tape {n}. " * 5,
    } | {key: f"{key} {n % 50}" for key in ("Place", "Donor", "Rights", "Format", "Shelf")}


def main():
    with (
        tempfile.TemporaryDirectory() as home,
        Collection(home, database_url=next(iter(sys.argv[1:]), None)) as collection,
    ):
        shelve(collection)
        metadata, path = collection.metadata, Path(home, "catalogue.csv")
        print("work | wall (s) | holding up ingest (s) | CPU of this process (s)")
        for name, edition, work in [
            ("import", 1, lambda: metadata.import_file(path)),
            ("again, unchanged", 1, lambda: metadata.import_file(path)),
            ("a hundredth changed", 2, lambda: metadata.import_file(path)),
            ("keys in use", 2, metadata.list),
            ("remove", 2, lambda: metadata.remove_file(path)),
        ]:
            write_rows(path, [row(n, edition) for n in range(1, TAPES + 1)])
            cpu = time.process_time()
            wall_s, held_s = held_up(collection.store, work)
            print(f"{name} | {wall_s:.1f} | {held_s:.2f} | {time.process_time() - cpu:.1f}")
        print(f"peak memory | {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10} MiB")


if __name__ == "__main__":
    main()
