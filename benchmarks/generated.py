"""Stand-ins for decoding and describing, so that benchmarks can weigh all the rest.

A "video" is a small JSON file that says how many shots it has and how long its stages take.
"""

import json
import time
import uuid
from fractions import Fraction
from pathlib import Path

import numpy as np
import sqlalchemy as sa

from shotrank.evidence import codes
from shotrank.features.catalogue import detector_set, encoder_of
from shotrank.learning.model import Detector, Model
from shotrank.media import images, segment
from shotrank.media.shots import Span, VideoInfo, Window
from shotrank.store import concepts, tables, versions
from shotrank.store import vocabularies as stored_vocabularies
from shotrank.training.method import Method

FEATURES = detector_set("default").features
VOCABULARIES = {name: name for own in FEATURES if (name := encoder_of(own).vocabulary)}
KEYS = codes.feature_keys(FEATURES, VOCABULARIES)
VIEW_BYTES = 60_000


def write_video(folder, n_shots, decode_s=0.0):
    path = folder / f"{uuid.uuid4().hex}.mp4"
    path.write_text(json.dumps({"shots": n_shots, "decode_s": decode_s, "path": str(path)}))
    return path


class _Segmenter:
    info, damage = VideoInfo(1280, 720, Fraction(25), None, None), None

    def __init__(self, file):
        self._video = json.load(file)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        pass

    def parts(self, length_s, on_progress):
        return []

    def windows(self, part, **options):
        if self._video["decode_s"]:
            Path(self._video["path"]).with_suffix(".began").touch()
            time.sleep(self._video["decode_s"])
        for at in range(self._video["shots"]):
            yield Window(Span.of((100, 4.0 * at, 4.0 * at + 4)), {"keyframe": None})


def random_codes(n_shots, name, rng):
    """Coarse ones, for a feature that is stored so."""
    encoder = encoder_of(name)
    codes = np.frombuffer(rng.bytes(n_shots * encoder.size), np.int8).reshape(n_shots, -1)
    return (codes & 6) - 3 if name.partition("@")[0].endswith("-fisher") else codes.copy()


def stand_in():
    """Replace this process's decoder and feature extraction."""
    rng = np.random.default_rng()

    def compute_codes(store, shots, keys):
        return {key: random_codes(len(shots), key, rng) for key in keys}

    segment.Segmenter, codes.compute_codes = _Segmenter, compute_codes
    images.encode_view = lambda view, name: bytes(VIEW_BYTES)


def random_model(rng, n_detectors=10):
    detectors = tuple(
        Detector(name, rng.integers(-8, 9, encoder_of(name).size, np.int16), 0.2, 0.0)
        for name in map(str, rng.permutation(FEATURES)[:n_detectors])
    )
    return Model(detectors, "platt", "geometric", 0.5, 0.5, 0.1)


def add_vocabularies(store):
    """Empty ones. They are checked for, but never used, as the features are generated."""
    blob = store.blobs.put_arrays({"nothing": np.zeros(1)})
    with store.write("exclusive") as db:
        for name in VOCABULARIES:
            stored_vocabularies.add(db, row := {"id": name, "name": name, "blob": blob})
            stored_vocabularies.make_current(db, row, [""] * 10_000)  # Too many to outgrow.


def add_model(store, name, rng, vocabularies=VOCABULARIES):
    """Store a random model of ten detectors for a concept, and return its row."""
    model = random_model(rng)
    row = {
        "blob": store.blobs.put_arrays(model.to_arrays()),
        "detectors": model.features,
        "vocabularies": vocabularies,
        "method": Method("default").as_json(),
        "threshold": 0.99,
    }
    with store.write("exclusive") as db:
        return versions.add_model(db, concepts.ensure(db, name).id, **row)


def add_concepts(store, count, vocabularies=VOCABULARIES):
    """Give an empty collection so many concepts, each with an active random model."""
    rng = np.random.default_rng(0)
    for number in range(count):
        model = add_model(store, f"concept {number}", rng, vocabularies)
        with store.write() as db:
            own = tables.concepts.c.id == model.concept_id
            db.execute(sa.update(tables.concepts).where(own).values(active_model_id=model.id))
