"""The cost of the `neural` set, and the speed of search.

    python -m benchmarks.neural speed
    python -m benchmarks.neural search [--shots 400000]

`search` uses the database in SHOTRANK_DATABASE_URL, which must be empty.
"""

import argparse
import os
import tempfile
import time
from functools import partial
from itertools import chain, islice
from pathlib import Path

import av
import numpy as np
import sqlalchemy as sa
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

from benchmarks import crossval
from benchmarks.measure import cpu_seconds, print_table
from benchmarks.torch_peer import embed_each_second, embedder
from shotrank import Collection
from shotrank.evidence.batches import place_of
from shotrank.evidence.codes import code_size
from shotrank.features import neural
from shotrank.features.catalogue import detector_set
from shotrank.features.describe import describe
from shotrank.features.sketch import sketch
from shotrank.learning.measures import average_precision
from shotrank.learning.scoring import unit_rows
from shotrank.media.images import resize
from shotrank.media.writing import write_video
from shotrank.search.indexing import current_space
from shotrank.settings import Settings
from shotrank.store import tables, videos

SHOTS_A_VIDEO = 16


def network(name):
    return neural.pin(getattr(Settings.load(), name), for_text=False)


def training_codes(data_set: str, cache: Path | None):
    """The `neural` features of the `train` rows, with their concepts and groups."""
    paths, concepts, groups = crossval.training_rows(data_set)
    file = cache and cache / f"{data_set}.npz"
    if file and file.exists():
        return dict(np.load(file)), concepts, groups
    shots = [crossval.stored_views(path) for path in paths]
    features = detector_set("neural").features
    codes = describe(shots, features, crossval.learn_vocabularies(features, shots, concepts))
    if file:
        cache.mkdir(parents=True, exist_ok=True)
        np.savez(file, **codes)
    return codes, concepts, groups


def probe_ap(codes, positive, held_out) -> float:
    """The peer: scikit-learn's class-balanced linear SVM on one unit-length embedding."""
    rows = unit_rows(codes)
    probe = LinearSVC(class_weight="balanced").fit(rows[~held_out], positive[~held_out])
    return average_precision(positive[held_out], probe.decision_function(rows[held_out]))


def speed(arguments):
    paths = crossval.training_rows("workout")[0][::53]
    images = [resize(crossval.stored_views(path)["keyframe"], 224, 224) for path in paths[:4]]

    def rows():
        for title, name in [("SigLIP-base", "text_model"), ("DINOv2-small", "image_model")]:
            ours = neural.Network(neural.Weights(*network(name)["weights"].tolist())).embed_images
            exact, peer_s = None, None
            for way in ["float32", "bfloat16", "int8"]:
                embed = ours if way == "int8" else embedder(name, way)
                vectors = embed(images)
                vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
                seconds = cpu_seconds(partial(embed, images), repeats=1) / len(images)
                exact, peer_s = (vectors, seconds) if exact is None else (exact, peer_s)
                likeness = f"{(vectors * exact).sum(axis=1).mean():.4f}"
                yield title, way, seconds * 1e3, peer_s / seconds, likeness

    print_table(["Network", "Numbers", "ms an image", "Times torch's speed", "Cosine"], rows())
    with tempfile.TemporaryDirectory() as folder:
        time_the_chain(paths, Path(folder))


def time_the_chain(paths, folder):
    """Ingest under a model that uses every feature of the set, which is the dearest case."""

    def frames(path):
        with av.open(path) as container:
            yield from (frame.to_ndarray(format="rgb24") for frame in container.decode(video=0))

    shots = [own for path in paths if len(own := list(islice(frames(path), 100))) == 100]
    write_video(folder / "edit.mp4", chain.from_iterable(shots), 25)
    embedder("text_model", "float32")  # Loading is not timed.

    with Collection(folder / "home", detectors="neural") as collection:
        collection.ingest(paths[:3])
        collection.concepts.add("anything", examples=paths[:1])
        ours_s = cpu_seconds(lambda: collection.ingest(folder / "edit.mp4"), repeats=1)
        count = len(collection.videos.shots(folder / "edit.mp4"))
    peer_s = cpu_seconds(lambda: embed_each_second(folder / "edit.mp4"), repeats=1)
    header = ["Video, s", "Shots", "Chain, s", "One frame a second in torch, s", "Times as fast"]
    print_table(header, [(4 * len(shots), count, ours_s, peer_s, peer_s / ours_s)])


def search(arguments):
    paths = crossval.training_rows("workout")[0][:3]
    with tempfile.TemporaryDirectory() as home, Collection(home) as collection:
        collection.ingest(paths)
        shot_id = collection.videos.shots(paths[0])[0].shot_id
        collection.similar(shot_id)
        batch_ids = generate_shots(collection.store, shot_id, arguments.shots // SHOTS_A_VIDEO)

        def row(title, query):
            first, *rest = (milliseconds(query) for _ in range(11))
            return title, *(f"{ms:.0f}" for ms in (*first, *np.median(rest, axis=0)))

        def rows():
            generate_sketches(collection.store, "default", batch_ids)
            yield row("`similar`, default set", lambda: collection.similar(shot_id, 100))
            with collection.store.write() as db:  # Hides them while the network is pinned.
                hidden = tables.batches.c.id >= batch_ids[0]
                db.execute(sa.update(tables.batches).where(hidden), {"video_id": None})
            collection.search("anything")
            with collection.store.write() as db:
                db.execute(sa.update(tables.batches).where(hidden), {"video_id": "generated"})
            generate_sketches(collection.store, "neural", batch_ids)
            yield row("`search`", lambda: collection.search("a person skating", 100))
            yield row("`similar`, embeddings", lambda: collection.similar(shot_id, 100))

        print_table(
            [f"Top 100 of {arguments.shots:,} shots", "First, ms", "CPU", "Warm, ms", "CPU"], rows()
        )


def milliseconds(query) -> tuple[float, float]:
    """On the clock, and of this process's CPU, which leaves out a database server's."""
    start, cpu_start = time.perf_counter(), time.process_time()
    assert len(query()) == 100
    return (time.perf_counter() - start) * 1e3, (time.process_time() - cpu_start) * 1e3


def generate_shots(store, model_shot_id, n_videos) -> list[int]:
    """Videos with made-up ids. Their batches all name one pack of random features."""
    keys, rng = current_space(store, "default").keys, np.random.default_rng(0)
    parts = {key: rng.bytes(SHOTS_A_VIDEO * code_size(store, key)) for key in keys}
    blob, contents = store.blobs.put_pack(parts)
    pack = {"blob": blob, "contents": contents, "positions": list(range(SHOTS_A_VIDEO))}
    spans = [(100, 4.0 * at, 4.0 * at + 4) for at in range(SHOTS_A_VIDEO)]
    first = place_of(store, model_shot_id).batch_id + 100
    ids = {first + at: f"{at:016x}" for at in range(n_videos)}
    with store.write() as db:
        video = db.execute(sa.select(tables.videos).limit(1)).one()._asdict()
        db.execute(sa.insert(tables.videos), [video | {"id": name} for name in ids.values()])
        batch = {"spans": spans, "blob": blob, "contents": {}}
        db.execute(
            sa.insert(tables.batches), [batch | {"id": at, "video_id": ids[at]} for at in ids]
        )
        db.execute(sa.insert(tables.feature_packs), [pack | {"batch_id": at} for at in ids])
        shots = [row for at in ids for row in videos.shot_rows(ids[at], at, spans, 0)]
        db.execute(sa.insert(tables.shots), shots)
        db.execute(sa.insert(tables.windows), list(videos.window_rows(shots, spans)))
    return list(ids)


def generate_sketches(store, kind, batch_ids) -> None:
    space, rng = current_space(store, kind), np.random.default_rng(1)
    size = sketch({key: np.ones((1, code_size(store, key)), np.int8) for key in space.keys}).size
    common = {"space": space.id, "shots": SHOTS_A_VIDEO}
    rows = [common | {"batch_id": at, "codes": rng.bytes(SHOTS_A_VIDEO * size)} for at in batch_ids]
    with store.write() as db:
        db.execute(sa.insert(tables.sketches), rows)
        db.exec_driver_sql("ANALYZE")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    tasks = {"speed": speed, "search": search}
    parser.add_argument("task", choices=tasks)
    parser.add_argument("--shots", type=int, default=400_000)
    arguments = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    with threadpool_limits(1):
        tasks[arguments.task](arguments)


if __name__ == "__main__":
    main()
