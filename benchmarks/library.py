"""One page of the list of 100,000 videos, sorted and searched, on both databases."""

import random
import tempfile
import timeit
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import sqlalchemy as sa

from benchmarks.measure import print_table
from shotrank import Collection
from shotrank.store import tables
from shotrank.store.sources import source_key
from tests.services import Postgres

NEWEST = {"sort": "ingested", "reverse": True}
WISHES = {
    "Newest first": NEWEST,
    "The same, after 90,000": NEWEST | {"offset": 90_000},
    "By name": {"sort": "name"},
    "One key": NEWEST | {"search": "arc-012345"},
    "A word that all have": NEWEST | {"search": "harbour"},
    "A word with an accent": NEWEST | {"search": "zürich"},
}


def stock(collection: Collection, n: int = 100_000) -> None:
    """Each video has a source, a key, three values and a shot."""
    draw, rows = random.Random(0), []
    for i in range(1, n + 1):
        name = f"/mnt/archive/{1970 + i % 50}/box {i % 700}/Tape-{draw.randrange(10**6)}.mov"
        key = source_key(f"{i}")
        own = {"video_id": key[:24]}
        source = {"id": i, "key": key, "name_key": key, "name": name, "location": name.encode()}
        video = {"id": key[:24], "source_id": i, "width": 720, "height": 576, "views_version": 1}
        at = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(minutes=i)
        shot = {"id": key, "batch_id": i, "draw": i, "position": 0, "start_s": 0, "end_s": 60}
        values = f"Harbour report {i}", draw.choice(["Zürich", "Oslo", "Bergen"]), "cleared"
        rows += [
            (tables.sources, source | own | {"follow_redirects": True}),
            (tables.videos, video | {"duration_s": draw.uniform(1, 60), "ingested_at": at}),
            (tables.catalogue_keys, {"source_id": i, "key": f"ARC-{i:06}"}),
            (tables.shots, shot | own | {"first_frame": 0, "last_frame": 1499}),
            *(
                (tables.metadata_values, own | {"place": p, "key": f"{p}", "value": it, "term": i})
                for p, it in enumerate(values)
            ),
        ]
    with collection.store.write() as db:
        for table in {table for table, _ in rows}:
            db.execute(sa.insert(table), [row for its, row in rows if its is table])
        if db.dialect.name == "postgresql":
            db.exec_driver_sql("ANALYZE")  # As autovacuum would have.


def milliseconds(collection: Collection, wish: dict) -> int:
    page = partial(collection.videos.list, limit=51, **wish)
    return round(1000 * min(timeit.repeat(page, number=1, repeat=5)))


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        Postgres() as server,
        Collection(Path(folder, "a")) as lite,
        Collection(Path(folder, "b"), database_url=server.new_database()) as large,
    ):
        for each in lite, large:
            stock(each)
        print_table(
            ["Wall time, ms", "SQLite", "PostgreSQL"],
            ([it, *(milliseconds(each, WISHES[it]) for each in (lite, large))] for it in WISHES),
        )
