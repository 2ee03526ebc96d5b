"""The papers' full scale: 400,000 shots in videos of 20, and 346 concepts of ten detectors.

The collection is filled in bulk with generated features and scores. All that is timed then goes
through the product's own code. Usage: python -m benchmarks.scale [sqlite|postgresql SHOTS]
"""

import multiprocessing
import resource
import statistics
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import httpx
import numpy as np
import sqlalchemy as sa
from threadpoolctl import threadpool_limits

from benchmarks import generated
from benchmarks.measure import print_table
from shotrank import Collection
from shotrank.features.catalogue import encoder_of
from shotrank.formats.labels import Label, LabelFile
from shotrank.media.shots import CUTS_VERSION, WINDOWS_VERSION
from shotrank.store import rankings, sources, tables, videos
from shotrank.store.database import chunks
from tests.services import Postgres, Service, eventually, free_port, shotrank
from tests.sql import query, run_until

CONCEPTS, SHOTS_A_VIDEO = 346, 20
RUNS = (("sqlite", 4_000), ("sqlite", 40_000), ("postgresql", 40_000), ("postgresql", 400_000))
CURRENT = {"views_version": CUTS_VERSION, "windows_version": WINDOWS_VERSION}
SPANS = [(100, 4.0 * at, 4.0 * at + 4) for at in range(SHOTS_A_VIDEO)]
POSITIVE_ONE_IN = 50


def median_ms(work, repeats=15):
    """Wall time, since part of the work is the database server's."""
    times = []
    for number in range(repeats):
        start = time.perf_counter()
        work(number)
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times)


def fill(store, n_shots):
    """Every 50th shot has a faint pattern in its features, for retraining to find."""
    rng = np.random.default_rng(0)
    patterns = {
        name: rng.integers(-2, 3, encoder_of(name).size, np.int8) for name in generated.KEYS
    }
    for numbers in chunks(range(1, n_shots // SHOTS_A_VIDEO + 1), 500):
        rows = {name: [] for name in ("videos", "batches", "shots", "windows", "feature_packs")}
        requests = [sources.Request(f"/generated/{number}.mp4") for number in numbers]
        for number in numbers:
            video_id, parts = rng.bytes(12).hex(), {}
            marked = (number * SHOTS_A_VIDEO + np.arange(SHOTS_A_VIDEO)) % POSITIVE_ONE_IN == 0
            for name, key in generated.KEYS.items():
                values = generated.random_codes(SHOTS_A_VIDEO, name, rng) >> 1
                values[marked] += patterns[name]
                parts[key] = values.tobytes()
            blob, contents = store.blobs.put_pack(parts)
            video = {"id": video_id, "source_id": number, "duration_s": SPANS[-1][2]}
            rows["videos"].append(dict(video, width=1, height=1, **CURRENT))
            rows["batches"].append(
                {"video_id": video_id, "spans": SPANS, "blob": blob, "contents": {}}
            )
            rows["shots"] += (own := videos.shot_rows(video_id, number, SPANS, 0))
            rows["windows"] += videos.window_rows(own, SPANS)
            pack = {"batch_id": number, "blob": blob, "contents": contents}
            rows["feature_packs"].append(pack | {"positions": list(range(SHOTS_A_VIDEO))})
        with store.write() as db:
            sources.register(db, requests)
            for name, values in rows.items():
                db.execute(sa.insert(tables.metadata.tables[name]), values)
    _fill_scores(store, rng)


def _fill_scores(store, rng):
    """Each row of scores is a window on one long string of random digits."""
    digits = "".join(map(str, rng.integers(0, 10, 1_000_000)))
    with store.write() as db:
        db.exec_driver_sql(
            "UPDATE sources SET video_id = videos.id FROM videos WHERE source_id = sources.id"
        )
        start = (tables.batches.c.id * 7919 + tables.models.c.id * 104_729) % 999_000 + 1
        text = sa.literal(digits.encode(), sa.LargeBinary)  # Bytes are found without a scan.
        window = sa.func.substr(text, sa.cast(start, sa.Integer), 9 * SHOTS_A_VIDEO)
        on_sqlite = db.dialect.name == "sqlite"
        window = sa.cast(window, sa.Text) if on_sqlite else sa.func.encode(window, "escape")
        every = sa.select(tables.batches.c.id, tables.models.c.id, window).join_from(
            tables.batches, tables.models, sa.true()
        )
        names = ["batch_id", "model_id", "digits"]
        db.execute(sa.insert(tables.scores).from_select(names, every.order_by(tables.batches.c.id)))
        if not on_sqlite:  # As its autovacuum would have.
            db.exec_driver_sql("ANALYZE")
    for concept_id in range(1, CONCEPTS + 1):
        with store.write("exclusive") as db:
            rankings.rebuild(db, concept_id)


def ingest_ms(collection, folder):
    """One video of 20 shots, less its decoding and description."""
    paths = [generated.write_video(folder, SHOTS_A_VIDEO) for _ in range(21)]
    return median_ms(lambda number: collection.ingest(paths[number]), len(paths))


def retrain(settings, n_labels):
    """Runs in a process of its own, so that the peak memory is training's."""
    threadpool_limits(1)
    collection = Collection(**settings)
    labels = [
        Label(
            f"/generated/{number}.mp4",
            "planted",
            at % POSITIVE_ONE_IN == 0,
            start_s,
            end_s,
            None,
            "train",
        )
        for at in range(SHOTS_A_VIDEO, SHOTS_A_VIDEO + n_labels)
        for number, position in [divmod(at, SHOTS_A_VIDEO)]
        for _, start_s, end_s in [SPANS[position]]
    ]
    collection.labels.import_labels(LabelFile(labels, exhaustive=False))
    job_id, start = collection.train("planted", wait=False).job_id, time.process_time()
    run_until(collection, "rescore")
    seconds = time.process_time() - start
    [model] = collection.training(job_id).models
    collection.jobs.cancel([job_id])
    peak_gb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return f"{seconds:.0f} s, {peak_gb:.1f} GB ({n_labels:,} labels, AP {model.validation_ap:.2f})"


def measure(folder, database_url, n_shots):
    settings = {"home": folder, "database_url": database_url, "concurrency": 0}
    collection = Collection(**settings)
    generated.add_vocabularies(collection.store)
    generated.add_concepts(collection.store, CONCEPTS)
    fill(collection.store, n_shots)
    shot_ids = [key for (key,) in query(collection, "SELECT id FROM shots ORDER BY draw LIMIT 15")]

    def by_sql(sql):
        return median_ms(lambda n: query(collection, sql, name=f"concept {n}", shot=shot_ids[n]))

    best = "SELECT * FROM ranked_shots WHERE concept = :name ORDER BY rank LIMIT 100"
    for title, sql in [
        ("Top 100", best),
        ("One shot's scores", "SELECT * FROM shot_scores WHERE shot_id = :shot"),
        ("One video's moments", "SELECT * FROM moments WHERE video_id = substr(:shot, 1, 24)"),
    ]:
        yield f"{title} by SQL, first and second time, ms", f"{by_sql(sql):.1f}, {by_sql(sql):.1f}"
    yield "Top 100 in Python, ms", median_ms(lambda n: collection.top(f"concept {n}", 100))

    port = free_port()
    with (
        Service(folder / "log", "serve", "--port", port, **settings | {"concurrency": 1}),
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60) as client,
    ):
        eventually(lambda: client.get("/health").is_success, ignoring=httpx.TransportError)
        time.sleep(5)  # Until its workers have started.
        yield (
            "Top 100 over HTTP, ms",
            median_ms(
                lambda n: client.get(
                    "/api/ranking", params={"concept": f"concept {n}", "n": 100}
                ).raise_for_status()
            ),
        )
        yield (
            "One shot's scores over HTTP, ms",
            median_ms(lambda n: client.get(f"/api/shots/{shot_ids[n]}").raise_for_status()),
        )

    for words in (["--help"], ["top", "concept 1"], ["status"]):
        yield (
            f"`shotrank {words[0]}`, ms",
            median_ms(lambda _, words=words: shotrank(*words, **settings), 5),
        )

    yield "Ingesting a video of 20 shots, ms", ingest_ms(collection, folder)
    version = generated.add_model(collection.store, "concept 0", np.random.default_rng(1)).version
    rescoring_ms = median_ms(lambda _: collection.models.promote("concept 0", version), 1)
    yield "Rescoring a concept and switching, in one process, s", rescoring_ms / 1000
    yield "Rolling back, s", median_ms(lambda _: collection.models.rollback("concept 0"), 1) / 1000
    yield (
        "Removing a video, ms",
        median_ms(
            lambda n: collection.videos.remove(f"/generated/{n_shots // SHOTS_A_VIDEO - n}.mp4"), 5
        ),
    )
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as apart:
        yield "Retraining a concept", apart.submit(retrain, settings, n_shots // 20).result()

    size = "SELECT pg_database_size(current_database())"
    n_bytes = (
        query(collection, size)[0][0] if database_url else (folder / "shotrank.db").stat().st_size
    )
    yield "Database, KB a shot", n_bytes / n_shots / 1000


def main(runs=RUNS):
    threadpool_limits(1)
    generated.stand_in()
    for database, n_shots in runs:
        with ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            url = stack.enter_context(Postgres()).url() if database == "postgresql" else None
            print_table([f"{database}, {n_shots:,} shots", ""], measure(folder, url, n_shots))


if __name__ == "__main__":
    main([(sys.argv[1], int(sys.argv[2]))] if sys.argv[1:] else RUNS)
