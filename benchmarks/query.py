"""The time of filtered queries, beside plain SQL over the views that gives the same shots.

    python -m benchmarks.query [sqlite|postgresql] [SHOTS]

Scores, sketches and words are generated. A third of the shots pass `meta`, and one video `video`.
"""

import sys
import tempfile
import time
from contextlib import ExitStack
from functools import partial

import numpy as np

from benchmarks.measure import print_table
from shotrank import Collection, Query
from shotrank.search.nearest import Index
from tests.query import archive
from tests.services import Postgres
from tests.sql import query

_BEST = "SELECT shot_id FROM shot_scores JOIN video_shots USING (shot_id) WHERE concept = 'goal'"
_ABSENT = "shot_id IN (SELECT shot_id FROM shot_scores WHERE concept = '{}' AND score < 0.5)"
_META = "video_id IN (SELECT video_id FROM video_metadata WHERE key = '{}' AND value = '{}')"
CASES = {
    "None": ({}, "TRUE"),
    "`meta`": ({"meta": {"series": "news"}}, _META.format("series", "news")),
    "`video`": (
        {"video": "K-3"},
        "video_id IN (SELECT video_id FROM video_sources WHERE external_id = 'K-3')",
    ),
    "`without`": ({"without": "rain"}, _ABSENT.format("rain")),
    "Three that pass 0.3%": (
        {"longer": 10, "without": "rain", "meta": {"reel": "7"}},
        f"end_s - start_s > 10 AND {_ABSENT.format('rain')} AND {_META.format('reel', '7')}",
    ),
    "`without` the concept itself": ({"without": "goal"}, "score < 0.5"),
}


def milliseconds(work):
    times = []
    for _ in range(3):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return round(1000 * min(times))


def rows(collection):
    index = Index(collection.store, archive.SPACE)
    index.update()
    example = {"made-up": np.ones((1, 768), np.int8)}
    for title, (filters, condition) in CASES.items():
        plain = f"{_BEST} AND {condition} ORDER BY score DESC, shot_id LIMIT 100"
        ours = partial(collection.top, "goal", 100, **filters)
        assert [(it.shot_id,) for it in ours()] == query(collection, plain)
        with collection.store.read() as db:
            chosen = Query(**filters).selection(db)
        works = [
            ours,
            partial(query, collection, plain),
            partial(collection.browse.shots, **filters),
            partial(index.most_like, example, chosen, 100),
            partial(collection.search, "harbour", 100, in_="speech", **filters),
        ]
        yield title, *map(milliseconds, works)
    each = partial(collection.top, "goal", 100, one_per_video=True)
    yield "`one_per_video`", milliseconds(each), "", "", "", ""


def main(database="sqlite", shots="100000"):
    with ExitStack() as stack:
        url = stack.enter_context(Postgres()).new_database() if database != "sqlite" else None
        home = stack.enter_context(tempfile.TemporaryDirectory())
        collection = stack.enter_context(Collection(home, database_url=url))
        archive.build(collection.store, int(shots) // 100, size=768, levels=10**6)
        with collection.store.write() as db:
            db.exec_driver_sql("ANALYZE")
        header = ["`top`", "Plain SQL", "Browsing", "Nearest pictures", "Words"]
        print_table([f"Filter, {collection.status().shots:,} shots; ms", *header], rows(collection))


if __name__ == "__main__":
    main(*sys.argv[1:])
