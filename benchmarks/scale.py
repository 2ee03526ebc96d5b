"""Rankings, moments and promotion among 4 million shots and 50 concepts, and a tenth as many.

    python -m benchmarks.scale [sqlite|postgresql SHOTS]

The collection is generated in bulk (see `bulk`), and all that is timed goes through the product's
own code, in wall time. Each query is asked of five concepts in turn, from the rarest to the
commonest. PostgreSQL has the `shared_buffers` of docker-compose.yml.

Batches share 1,000 blobs of features. So rescoring reads them from the operating system's cache,
as it would read distinct ones that fit in memory, and no disk is measured.
"""

import multiprocessing
import resource
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from datetime import timedelta
from functools import partial
from pathlib import Path

import httpx
import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import bulk, generated, upkeep
from benchmarks.measure import held_up, print_table
from shotrank import Collection
from shotrank.formats.labels import Label, LabelFile
from shotrank.store import rankings
from tests.services import Service, eventually, free_port, shotrank
from tests.sql import query, run_until

CONCEPTS = 50
RUNS = (("sqlite", 40_000), ("postgresql", 400_000), ("postgresql", 4_000_000))
MOST_RESCORED = 400_000
"""Rescoring and retraining are timed up to this size."""

_MIDDLE = bulk.EPOCH + timedelta(bulk.DAYS // 2)
# The concepts that filter are others than the five that are ranked.
FILTERS = {
    "None": {},
    "`meta`, 33% of the videos": {"meta": {"series": "1"}},
    "`meta`, 2%": {"meta": {"reel": "1"}},
    "`meta`, 0.1%": {"meta": {"tape": "1"}},
    "`video`, one": {"video": bulk.source(7)},
    "`video`, a folder of 1%": {"video": "/generated/7"},
    "One day of 1,000": {"since": _MIDDLE, "until": _MIDDLE + timedelta(1)},
    "30 days": {"since": _MIDDLE, "until": _MIDDLE + timedelta(30)},
    "`longer` than 8 s": {"longer": 8},
    "`longer` than 20 s": {"longer": 20},
    "`with` a concept of 0.1%": {"with_": "concept 10"},
    "`with` one of 1%": {"with_": "concept 12"},
    "`with` two, of 3% and 10%": {"with_": ["concept 13", "concept 14"]},
    "`without` one of 10%": {"without": "concept 14"},
    "`meta` of 2%, `longer` and `without`": {
        "meta": {"reel": "1"},
        "longer": 4,
        "without": "concept 14",
    },
    "Four filters that each pass many": {
        "meta": {"series": "1"},
        "longer": 4,
        "since": _MIDDLE,
        "with_": "concept 14",
    },
    "`one_per_video`": {"one_per_video": True},
}


def times_ms(work, repeats=5):
    """Wall times, since part of the work is the database server's."""
    times = []
    for number in range(repeats):
        start = time.perf_counter()
        work(number)
        times.append(1000 * (time.perf_counter() - start))
    return times


def median_ms(work, repeats=5):
    return statistics.median(times_ms(work, repeats))


def first_and_again(work):
    first, again = times_ms(work), times_ms(work)
    return [round(it, 1) for it in (statistics.median(first), statistics.median(again), max(again))]


def queries(collection):
    found = query(collection, "SELECT id, video_id FROM shots ORDER BY draw LIMIT 5")
    for title, sql in {
        "Top 100": "ranked_shots WHERE concept = :concept ORDER BY rank LIMIT 100",
        "One shot's scores": "shot_scores WHERE shot_id = :shot",
        "One video's moments": "moments WHERE video_id = :video",
        "One source's moments": "moments WHERE source = :source",
    }.items():

        def ask(n, sql=sql):
            named = {"concept": f"concept {n}", "source": bulk.source(n + 1)}
            query(collection, f"SELECT * FROM {sql}", shot=found[n][0], video=found[n][1], **named)

        yield f"{title}, by SQL", *first_and_again(ask)
    for title, filters in [*FILTERS.items(), ("`without` the concept itself", None)]:

        def top(n, filters=filters):
            name = f"concept {n}"
            collection.top(name, 100, **{"without": name} if filters is None else filters)

        yield f"`top`: {title}", *first_and_again(top)


def changes(collection, n_shots, scored_version):
    store, models = collection.store, collection.models

    def refill():
        """As a removal does that takes the reserve of a ranking, and a shot more."""
        count = rankings.KEPT - rankings.DEPTH + 1
        with store.write("exclusive") as db:
            rankings.withdraw(db, best[:count])

    works = {
        "Promoting a version that has its scores": lambda: models.promote(
            "concept 2", scored_version
        ),
        "Rolling back": lambda: models.rollback("concept 2"),
        "Setting a threshold": lambda: collection.concepts.set("concept 2", threshold=0.6),
        "Removing a video": lambda: collection.videos.remove(bulk.source(n_shots // bulk.SHOTS)),
        "Refilling a ranking": refill,
    }
    best = [shot.shot_id for shot in collection.top("concept 5", rankings.DEPTH)]
    yield from ((title, *held_up(store, work)) for title, work in works.items())
    if n_shots > MOST_RESCORED:
        return
    for processes in 0, 2:
        version = generated.add_model(store, "concept 0", np.random.default_rng(1)).version
        settings = {"database_url": store.settings.database_url, "concurrency": processes}
        with Collection(store.settings.home, **settings) as own:
            times_s = held_up(store, partial(own.models.promote, "concept 0", version))
        yield f"Rescoring a concept and switching; processes: {processes or 1}", *times_s


def retrain(settings, n_labels):
    """Runs in a process of its own, so that the peak memory is training's."""
    threadpool_limits(1)
    generated.stand_in()
    collection = Collection(**settings)
    labels = [
        Label(shot.source, "planted", is_marked, shot.start_s, shot.end_s, None, "train")
        for number in range(1, n_labels // bulk.SHOTS + 1)
        for at, shot in enumerate(collection.videos.shots(bulk.source(number)))
        for is_marked in [(number * bulk.SHOTS + at) % bulk.POSITIVE_ONE_IN == 0]
    ]
    collection.labels.import_labels(LabelFile(labels, exhaustive=False))
    job_id, start = collection.train("planted", wait=False).job_id, time.process_time()
    run_until(collection, "rescore")
    seconds = time.process_time() - start
    [model] = collection.training(job_id).models
    collection.jobs.cancel([job_id])
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return f"{seconds:.0f} s, {peak_gb:.1f} GB ({n_labels:,} labels, AP {model.validation_ap:.2f})"


def the_rest(collection, settings, n_shots):
    folder, port = settings["home"], free_port()
    shot_ids = [key for (key,) in query(collection, "SELECT id FROM shots ORDER BY draw LIMIT 5")]
    with (
        Service(folder / "log", "serve", "--port", port, **settings | {"concurrency": 1}),
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60) as client,
    ):
        eventually(lambda: client.get("/health").is_success, ignoring=httpx.TransportError)
        time.sleep(3)  # Until its workers have started.
        for title, path in {
            "Top 100": lambda n: f"/api/ranking?concept=concept {n}&n=100",
            "One shot's scores": lambda n: f"/api/shots/{shot_ids[n]}",
        }.items():
            ms = median_ms(lambda n, path=path: client.get(path(n)).raise_for_status())
            yield f"{title} over HTTP, ms", ms
    for words in (["--help"], ["top", "concept 1"], ["status"]):
        ms = median_ms(lambda _, words=words: shotrank(*words, **settings), 3)
        yield f"`shotrank {words[0]}`, ms", round(ms)

    paths = [generated.write_video(folder, bulk.SHOTS) for _ in range(21)]
    ms = median_ms(lambda number: collection.ingest(paths[number]), len(paths))
    yield "Ingesting a video of 20 shots, less decoding and describing, ms", ms
    if n_shots <= MOST_RESCORED:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as apart:
            yield "Retraining a concept", apart.submit(retrain, settings, n_shots // 20).result()
    if settings["database_url"]:
        [(n_bytes,)] = query(collection, "SELECT pg_database_size(current_database())")
    else:
        n_bytes = (folder / "shotrank.db").stat().st_size
    yield "Database, KB a shot", n_bytes / n_shots / 1000


def measure(name, settings, n_shots):
    with Collection(**settings) as collection:
        store = collection.store
        generated.add_vocabularies(store)
        generated.add_concepts(store, CONCEPTS)
        spare = generated.add_model(store, "concept 2", np.random.default_rng(1))
        bulk.fill(store, n_shots)
        print_table(
            [f"{name}; ms", "First, median", "Again, median", "Again, worst"], queries(collection)
        )
        print_table(
            [f"{name}; s", "In all", "Holding up ingest"],
            changes(collection, n_shots, spare.version),
        )
        print_table([name, ""], the_rest(collection, settings, n_shots))
        if settings["database_url"] and n_shots >= upkeep.FEWEST_SHOTS:
            works = upkeep.works(collection).items()
            print_table(
                [f"{name}; s", "In all", "Holding up ingest"],
                ((title, *held_up(store, work)) for title, work in works),
            )


def main(runs=RUNS):
    threadpool_limits(1)
    generated.stand_in()
    for database, n_shots in runs:
        with ExitStack() as stack:
            folder, url = Path(stack.enter_context(tempfile.TemporaryDirectory())), None
            if database == "postgresql":
                url = stack.enter_context(bulk.RoomyPostgres()).url()
            settings = {"home": folder, "database_url": url, "concurrency": 0}
            measure(f"{database}, {n_shots:,} shots", settings, n_shots)


if __name__ == "__main__":
    main([(sys.argv[1], int(sys.argv[2]))] if sys.argv[1:] else RUNS)
