"""What sound adds and costs. Only `train` rows are read, with a third of their groups unseen.

Usage: python -m benchmarks.sounds [recordings] [takes] [senses] [cost]
"""

import io
import sys
import tempfile
from functools import cache
from itertools import islice, product
from pathlib import Path

import av
import cv2
import numpy as np

from benchmarks import chain, footage
from benchmarks.crossval import training_rows
from benchmarks.measure import print_table
from shotrank import Collection
from shotrank.features.catalogue import DEFAULT_FEATURES
from shotrank.features.describe import describe
from shotrank.learning.learner import Learner
from shotrank.learning.lessons import Lessons
from shotrank.learning.measures import average_precision
from shotrank.learning.scoring import Scorer
from shotrank.media.evidence import KINDS
from shotrank.media.hearing import RATE, listen
from shotrank.media.shots import Span
from shotrank.media.spectrogram import heard
from shotrank.training.material import material_of
from shotrank.training.method import Method
from shotrank.training.stillness import still_views
from tests.media.noises import amid, film, hiss, tone

HEARING = [name for name in DEFAULT_FEATURES if name.startswith("sound-")]
RECORDINGS = {
    "As it is": (1, {"codec": "flac"}),
    "30 dB quieter": (0.03, {"codec": "flac"}),
    "Sampled at 8 kHz": (1, {"codec": "flac", "hertz": 8000}),
    "MP3 at 16 kbit/s": (1, {"codec": "mp3", "bit_rate": 16_000}),
    "AC-3 in 5.1": (1, {"codec": "ac3", "hertz": 32_000, "layout": "5.1(side)"}),
}
EVENTS = ("baby cry", "dog bark", "rooster")


@cache
def sounds():
    """Each clip's path, samples, class and group."""
    paths, concepts, groups = training_rows("sounds")
    waves = []
    for path in paths:
        with path.open("rb") as file:
            waves.append(np.concatenate([chunk.samples for chunk in listen(file, 0, 5)]))
    return paths, waves, np.array([min(own) for own in concepts]), groups


def _codes(gain, how):
    files = (io.BytesIO(film(gain * it, rate=1, form="matroska", **how)) for it in sounds()[1])
    views = [next(heard(file, [Span.of((5, 0, 5))], KINDS)).views for file in files]
    return describe(views, HEARING, {})


def _misled(plain, treated):
    """Mean AP when only positives are treated for learning, and only negatives for scoring."""
    _, _, classes, groups = sounds()
    foils, aps = describe(still_views(), HEARING, {}), []
    for name, fold in product(np.unique(classes), range(3)):
        positive, held = classes == name, groups % 3 == fold
        is_treated = (positive != held)[:, None]
        codes = {it: np.where(is_treated, treated[it], plain[it]) for it in HEARING}
        seen, unseen = ({it: codes[it][rows] for it in codes} for rows in (~held, held))
        lessons = Lessons.of_shots(positive[~held], held[~held], groups[~held])
        model = Learner(material_of(seen, foils), lessons, Method("default").recipe()).model()
        if positive[held].any():
            aps.append(average_precision(positive[held], Scorer([model]).score(unseen)[:, 0]))
    return float(np.mean(aps))


def recordings(folder):
    codes = {name: _codes(*how) for name, how in RECORDINGS.items()}
    rows = ((name, _misled(codes["As it is"], own)) for name, own in codes.items())
    print_table(["Only one class is", "Mean AP"], rows)


def _taught(folder, rows):
    """A collection trained on (path, concept, group)."""
    lines = ["path,concept,group,split", *(",".join(map(str, (*row, "train"))) for row in rows)]
    (folder / "labels.csv").write_text("\n".join(lines))
    collection = Collection(folder / "home", concurrency=0)
    collection.ingest([path for path, *_ in rows])
    collection.labels.import_file(folder / "labels.csv")
    collection.train()
    return collection


def takes(folder):
    """An unseen sound at 17 s of a still take of 30 s, over hiss and hum."""
    paths, waves, classes, groups = sounds()
    seen = np.flatnonzero(groups % 3)
    room, results = hiss(30, 0.002) + tone(30, 50, 0.01), []
    with _taught(folder, [(paths[at], classes[at], groups[at]) for at in seen]) as collection:
        for at in np.flatnonzero((groups % 3 == 0) & np.isin(classes, EVENTS)):
            (path := folder / "take.mp4").write_bytes(film(amid(room, (17, waves[at]))))
            found = [it for it in collection.annotate(path) if it.present]
            own = [it for it in found if it.concept == classes[at]]
            inside = [it for it in own if it.start_s >= 16.5 and it.end_s <= 23]
            elsewhere = [it for it in found if it.start_s < 16 or it.end_s > 24]
            whole = collection.annotate(paths[at], classes[at])[0].present
            results.append((whole, bool(inside) and inside == own, bool(elsewhere)))
    header = ["Takes", "Found when cut out", "Found, at its time", "With any moment in the quiet"]
    print_table(header, [(len(results), *np.sum(results, axis=0).tolist())])


def senses(folder):
    """Two exercises, each with two sounds, make four classes."""
    ways = {"Each clip": False, "Each source video": True}
    rows = [(name, *_both_senses(folder / name, by_scene)) for name, by_scene in ways.items()]
    print_table(["One sound for", "Clips scored", "Mean AP", "Least AP", "Share of sound"], rows)


def _both_senses(folder, by_scene):
    """With one sound for each scene, pictures can seem to tell the class alone."""
    folder.mkdir()
    _, waves, classes, groups = sounds()
    paths, concepts, scenes = training_rows("workout")
    actions, noises = sorted(frozenset.union(*concepts))[:2], ("dog bark", "rooster")
    rows, unseen, sides = [], [], (scenes if by_scene else np.arange(len(paths))) % 2
    for (action, side), is_seen in product(product(actions, (0, 1)), (True, False)):
        films = [at for at, own in enumerate(concepts) if action in own and sides[at] == side]
        films = [at for at in films if (scenes[at] // 2 % 3 > 0) == is_seen]
        tracks = np.flatnonzero((classes == noises[side]) & ((groups % 3 > 0) == is_seen))
        for at, track in zip(films, tracks, strict=False):
            with av.open(paths[at]) as source:
                frames = islice(source.decode(video=0), 0, 100, 2)
                images = [frame.to_ndarray(format="rgb24") for frame in frames]
            (path := folder / f"{at}.mp4").write_bytes(film(waves[track], images=images, rate=10))
            (rows if is_seen else unseen).append((path, f"{action} {noises[side]}", scenes[at]))
    with _taught(folder, rows) as collection:
        verdicts = [it for path, *_ in unseen for it in collection.annotate(path)]
        table = []
        for name in sorted({name for _, name, _ in rows}):
            own = [it for it in verdicts if it.concept == name]
            best = [max(it.score for it in own if it.source == str(path)) for path, *_ in unseen]
            positive = np.array([truth == name for _, truth, _ in unseen])
            shares = collection.browse.shares(collection.top(name, 1)[0].shot_id, name)
            of_sound = sum(it.share for it in shares if it.detector in HEARING)
            table.append((average_precision(positive, np.array(best)), of_sound))
    aps, shares = np.transpose(table)
    return len(unseen), aps.mean(), aps.min(), shares.mean()


def _dubbed(source, path, codec, layout):
    """The same pictures, with clips of `sounds` one after another."""
    track = np.concatenate(sounds()[1][:5])[: 24 * RATE]
    made = film(track, rate=1, form="matroska", codec=codec, hertz=48_000, layout=layout)
    with av.open(source) as one, av.open(io.BytesIO(made)) as other, av.open(path, "w") as both:
        packets = []
        for stream in one.streams.video[0], other.streams.audio[0]:
            copy = both.add_stream_from_template(stream)
            packets += [(it, copy) for it in stream.container.demux(stream) if it.size]
        for packet, copy in sorted(packets, key=lambda it: it[0].dts * float(it[0].time_base)):
            packet.stream = copy
            both.mux(packet)
    return path


def cost(folder):
    """The chain at 720p, with concepts that between them need every default feature."""
    bare = footage.repeated(footage.edited(720), 1)  # Without its sound.
    paths = {"None": bare}
    for codec, layout in ("aac", "stereo"), ("libopus", "stereo"), ("ac3", "5.1(side)"):
        paths[f"{codec}, {layout}"] = _dubbed(bare, folder / f"{codec}.mp4", codec, layout)
    with chain.prepare(folder, concurrency=0) as collection:
        rounds = [
            [chain.chain_seconds(collection, [path], 1)[0][0] for path in paths.values()]
            for _ in range(5)
        ]
    least_s = np.min(rounds, axis=0).tolist()
    rows = (
        (name, it, f"{it / least_s[0] - 1:.1%}") for name, it in zip(paths, least_s, strict=True)
    )
    print_table(["Track of 24 s", "Chain, s", "Added"], rows)


if __name__ == "__main__":
    cv2.setNumThreads(1)
    for table in (recordings, takes, senses, cost):
        if table.__name__ in (sys.argv[1:] or [table.__name__]):
            with tempfile.TemporaryDirectory() as scratch:
                table(Path(scratch))
