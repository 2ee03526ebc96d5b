"""The cost of the `neural` set: of one embedding, and of the chain beside the released version's.

python -m benchmarks.neural [--groups 10]
"""

import argparse
import json
import math
import os
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from functools import partial
from pathlib import Path

import av
import numpy as np
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

from benchmarks import crossval, released
from benchmarks.measure import DATA, cpu_seconds, print_table
from benchmarks.torch_peer import embedder
from shotrank.features import neural
from shotrank.features.catalogue import LANGUAGE, VIDEO, VISION, detector_set
from shotrank.features.describe import describe
from shotrank.learning.measures import average_precision
from shotrank.learning.scoring import unit_rows
from shotrank.media.images import resize
from shotrank.settings import Settings
from tests.footage import read_rows, write_rows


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
        header = ["Clips", "Ten concepts", "ms a clip", "Of 0.1.0's", "Networks in use"]
        print_table(header, chains(Path(folder), arguments.groups))


def chains(folder, n_groups):
    """Both versions train on a clip from each of some `train` groups, and then ingest others.

    A shot of 4 s is one window. Of the whole clips, those of over 8 s have several.
    """
    taught = trial_labels(folder / "taught", slice(n_groups), 4)
    ours, release = (sys.executable, folder / "ours"), (released.python(), folder / "release")
    for contender in (ours, release):
        trial(*contender, "train", taught)
    shutil.copytree(folder / "ours", folder / "dearest")
    trial(*(dearest := (sys.executable, folder / "dearest")), "dearest", taught)

    both = {"0.1.0": release, "shotrank": ours}
    short = trial_labels(folder / "short", slice(-2, None), 4)
    yield from compare("4 s", short, both | {"With every feature": dearest})
    yield from compare("Whole", trial_labels(folder / "whole", slice(-4, -2), math.inf), both)


def compare(title, labels, contenders):
    results = [trial(*each, "ingest", labels) for each in contenders.values()]
    for name, (ms, features) in zip(contenders, results, strict=True):
        networks = [it for it in (LANGUAGE, VISION, VIDEO) if it in features]
        yield title, name, round(ms), ms / results[0][0], ", ".join(networks)


def trial_labels(folder, groups: slice, length_s):
    """The start of the first clip of some of each concept's groups."""
    firsts = defaultdict(dict)
    for row in read_rows(DATA / "workout/labels.csv"):
        if row["split"] == "train":
            firsts[row["concept"]].setdefault(row["group"], row)
    rows = [row for own in firsts.values() for row in [*own.values()][groups]]
    folder.mkdir()
    for row in rows:
        whole, row["path"] = DATA / "workout" / row["path"], folder / Path(row["path"]).name
        with av.open(whole) as source, av.open(row["path"], "w") as copy:
            stream = copy.add_stream_from_template(video := source.streams.video[0])
            for packet in source.demux(video):
                if packet.size and packet.dts * packet.time_base < length_s:
                    packet.stream = stream
                    copy.mux(packet)
    return write_rows(folder / "labels.csv", rows)


def trial(python, home, step, labels):
    """Jobs run in the process that is timed, as they always did in the release."""
    inline = {"SHOTRANK_CONCURRENCY": "0"} if python == sys.executable else {}
    command = [python, "-P", Path(__file__).with_name("neural_trial.py"), step, home, labels]
    return json.loads(subprocess.check_output(command, env=os.environ | inline))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--groups", type=int, choices=range(2, 15), default=10, help="a concept")
    arguments = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"
    with threadpool_limits(1):
        speed(arguments)


if __name__ == "__main__":
    main()
