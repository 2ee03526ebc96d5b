"""What a shot takes to store and to rescore, for videos, photos and live streams.

Real footage gives the bytes of blobs, with models that between them use all of the default set.
Generated shots, stored by the product's own code, give the database's bytes and the time of
rescoring, on PostgreSQL. Usage: python -m benchmarks.storage [footage] [rescoring] [--shots N]
"""

import argparse
import tempfile
import time
from collections import Counter
from datetime import UTC, datetime
from fractions import Fraction
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks import crossval, generated
from benchmarks.measure import DATA, print_table
from shotrank import Collection
from shotrank.evidence.batches import StoredViews, places_in, store_batch
from shotrank.evidence.codes import store_codes
from shotrank.evidence.merging import Merger
from shotrank.features.catalogue import encoder_of
from shotrank.features.describe import coarsen, quantise
from shotrank.ingest.files import video_row
from shotrank.ingest.publishing import publish
from shotrank.media.evidence import KINDS, forms
from shotrank.media.shots import Span, VideoInfo, Window
from shotrank.store import batches, features, sources, videos, vocabularies
from shotrank.training.vocabularies import vocabulary_row
from tests.services import Postgres
from tests.sql import query, run_until

CONCEPTS = 50


def footage():
    sets = {name: crossval.training_rows(name)[0] for name in ("workout", "dark", "photos")}
    yield "`workout`, 60 clips", sets["workout"][::8][:60]
    yield "`dark`, 30 clips", sets["dark"][::5]
    yield "`cuts`", sorted((DATA / "cuts").glob("*.mp4"))
    yield "`edited`, mostly with sound", sorted((DATA / "edited").iterdir())
    yield "`photos`, 100", sets["photos"][:100]


def measure_footage(folder):
    shots = [crossval.stored_views(path) for path in crossval.training_rows("workout")[0][::40]]
    learned = crossval.learn_vocabularies(generated.FEATURES, shots, [frozenset()] * len(shots))
    for number, (title, paths) in enumerate(footage()):
        with Collection(folder / str(number), concurrency=0) as collection:
            store = collection.store
            rows = [vocabulary_row(store, name, arrays) for name, arrays in learned.items()]
            with store.write() as db:
                for row in rows:
                    vocabularies.add(db, row)
            generated.add_concepts(store, 10, {row["name"]: row["id"] for row in rows})
            assert not collection.ingest(paths).failed
            [(n_shots, n_windows)] = query(collection, "SELECT count(*), sum(n_windows) FROM shots")
            sizes = sizes_in(collection)
        parts = [sizes[it] / 1000 / n_windows for it in ("views", "sound", "features")]
        yield title, *parts, sum(parts), n_windows / n_shots, sum(parts) * n_windows / n_shots


def sizes_in(collection):
    """The bytes of packs. Parts that share theirs count once."""
    batch_ids, sizes = [key for (key,) in query(collection, "SELECT id FROM batches")], Counter()
    with collection.store.read() as db:
        for pack in (*batches.packs(db, batch_ids), *features.packs_of(db, batch_ids)):
            distinct = {tuple(at): part.partition("/")[2] for part, at in pack.contents.items()}
            for (start, stop), name in distinct.items():
                kind = "sound" if name == "sound" else "views" if name else "features"
                sizes[kind] += stop - start
    return sizes


def made_up_codes(n_shots, is_photo, rng):
    codes = {}
    for name, key in generated.KEYS.items():
        encoder = encoder_of(name)
        values = rng.standard_normal((n_shots, encoder.size), np.float32)
        values *= not is_photo or encoder.inputs[0] == "keyframe"
        codes[key] = coarsen(values) if name.endswith("fisher") else quantise(values)
    return codes


def add_video(store, number, sizes, kind, rng):
    """Store, score and publish a video whose shots arrive in batches of some `sizes`."""
    is_photo, video_id, merger = kind == "Photos", rng.bytes(12).hex(), Merger(store)
    names = ["keyframe"] if is_photo else forms()
    info = VideoInfo(1280, 720, None if is_photo else Fraction(25), None, None)
    with store.write() as db:
        sources.register(db, [sources.Request(f"/generated/{number}")])
        videos.add(db, video_row(video_id, info, None) | {"source_id": number, "duration_s": 0})
    first = 0
    for size in sizes:
        windows = [
            Window(
                Span.of((100, 4.0 * at, 4.0 * at + 4)),
                StoredViews({name: rng.bytes(1000) for name in names}),
            )
            for at in range(first, first + size)
        ]
        row = store_batch(store, windows, KINDS)
        with store.write() as db:
            staged = batches.stage(db, [row], None)
        store_codes(store, places_in(staged), made_up_codes(size, is_photo, rng))
        started_at = datetime.now(UTC) if kind == "Live shots" else None

        def show(db, own=(video_id, staged, 100 * first, started_at)):
            videos.add_shots(db, *own)
            return True

        publish(store, staged, "shared", show)
        merger.add(staged[0])
        merger.merge()
        first += size


def database_bytes(collection):
    """Without the rankings, which stop growing, and the features that rows hold."""
    with collection.store.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as db:
        db.exec_driver_sql("VACUUM FULL ANALYZE")
    total = """
        SELECT sum(pg_total_relation_size(relid))
               - (SELECT coalesce(sum(length(codes)), 0) FROM feature_packs)
        FROM pg_stat_user_tables WHERE relname != 'rankings'
    """
    return float(query(collection, total)[0][0])


def measure_rescoring(folder, server, n_shots):
    shapes = {
        "Videos of 20 shots": [[20]] * (n_shots // 20),
        "Photos": [[1]] * n_shots,
        "Live shots": [[1] * n_shots],
    }
    for kind, shape in shapes.items():
        rng, url = np.random.default_rng(0), server.new_database()
        with Collection(folder / kind, database_url=url, concurrency=0) as collection:
            store = collection.store
            generated.add_vocabularies(store)
            generated.add_concepts(store, CONCEPTS)
            empty = database_bytes(collection)
            for number, sizes in enumerate(shape, 1):
                add_video(store, number, sizes, kind, rng)
            collection.cleanup()
            database_kb = (database_bytes(collection) - empty) / n_shots / 1000
            features_kb = sizes_in(collection)["features"] / n_shots / 1000
            times_s = []
            for _ in range(4):
                version = generated.add_model(store, "concept 0", rng).version
                job_id = collection.models.promote("concept 0", version, wait=False)
                start = time.perf_counter()
                run_until(collection, "promote")
                times_s.append(time.perf_counter() - start)
                collection.jobs.wait([job_id])
        yield kind, features_kb, database_kb, round(1e6 * min(times_s) / n_shots)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tables", nargs="*", choices=["footage", "rescoring"])
    parser.add_argument("--shots", type=int, default=1280)
    arguments = parser.parse_args()
    tables = arguments.tables or ["footage", "rescoring"]
    threadpool_limits(1)
    with tempfile.TemporaryDirectory() as folder:
        if "footage" in tables:
            header = ["KB a window", "Views", "Sound", "Features", "All", "Windows a shot"]
            print_table([*header, "KB a shot"], measure_footage(Path(folder)))
        if "rescoring" in tables:
            header = ["A shot", "Features, KB", f"Database with {CONCEPTS} concepts, KB"]
            with Postgres() as server:
                rows = measure_rescoring(Path(folder), server, arguments.shots)
                print_table([*header, "Rescoring, µs of wall time"], rows)


if __name__ == "__main__":
    main()
