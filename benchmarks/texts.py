"""How well a text alone says yes or no, and whether `search` finds a brief event.

    python -m benchmarks.texts fit [--cache FOLDER]
    python -m benchmarks.texts test [--home FOLDER]
    python -m benchmarks.texts crossing

`fit` gives the constants of `learning/text.py` from `train` rows, and scores each text under
constants that were fitted without it. Only `test` reads `test` rows, through a collection.
"""

import argparse
import csv
import tempfile
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from benchmarks.few_labels import in_words
from benchmarks.measure import DATA, print_table
from benchmarks.neural import network
from shotrank import Collection
from shotrank.features.catalogue import LANGUAGE, encoder_of
from shotrank.features.describe import encode
from shotrank.features.neural import embed_stock, embed_text
from shotrank.learning.measures import average_precision, f1_variants
from shotrank.learning.scoring import unit_rows
from shotrank.learning.text import STOCK, THRESHOLD, captions, traits
from shotrank.media.writing import write_video
from shotrank.research.reliability import calibration_error, reliability
from shotrank.search.examples import views_of_file

FOLDS = 4
NAMES = "The names of `photos`"
"""These texts are scored, but never fitted on."""
CLIPS_A_CONCEPT = 12

SPELLED = {"diningtable": "dining table", "pottedplant": "potted plant", "tvmonitor": "tv monitor"}

# Texts, with the concepts of `photos` that make them true: "|" is or, and "&" is and.
OTHER_WORDS = {
    "animal": "bird|cat|cow|dog|horse|sheep",
    "vehicle": "aeroplane|bicycle|boat|bus|car|motorbike|train",
    "furniture": "chair|diningtable|sofa",
    "pet": "cat|dog",
    "livestock": "cow|horse|sheep",
    "seat": "chair|sofa",
    "people": "person",
    "human": "person",
    "someone": "person",
    "screen": "tvmonitor",
    "television": "tvmonitor",
    "airplane": "aeroplane",
    "motorcycle": "motorbike",
    "couch": "sofa",
    "table": "diningtable",
    "houseplant": "pottedplant",
}
PHRASES = {
    "person riding a horse": "horse&person",
    "person riding a bicycle": "bicycle&person",
    "person on a motorbike": "motorbike&person",
    "person with a dog": "dog&person",
    "people sitting at a dining table": "diningtable&person",
    "plane flying or parked at an airport": "aeroplane",
    "train on the railway tracks": "train",
    "boat floating on the water": "boat",
    "sheep standing in a field": "sheep",
    "cute furry cat": "cat",
}
ACTIONS = {
    "person doing squats": "BodyWeightSquats",
    "person walking on their hands": "HandstandWalking",
    "jumping jacks": "JumpingJack",
    "person doing lunges": "Lunges",
    "person doing push ups": "PushUps",
    "children jumping on a trampoline": "TrampolineJumping",
}

# Nobody has checked that no photo shows these, so the shares that they mark are upper bounds.
ABSENT = """giraffe, submarine, astronaut, volcano erupting, penguin, person skiing, chess board,
surgeon operating, octopus, tornado, rocket launch, kangaroo, pyramid, microscope, sumo wrestler,
lighthouse, waterfall, crocodile, person playing the violin, basketball game, dinosaur, zebra, tank,
hot air balloon, person juggling, jellyfish, roller coaster, x-ray, burning building, xqzvk, 12345,
flibbertigibbet, quantum chromodynamics, man in a red spacesuit walking on the moon, spreadsheet"""
ABSENT_IN_TEST = """an elephant, a polar bear, a hippopotamus, an igloo, a space station, a harp,
a satellite dish on the moon, a person scuba diving, an ice hockey match, a coral reef, a cave,
a welder at work, a boxing ring, a circuit board, a camel in the desert, a shark, an iceberg,
a nuclear power plant, a marching band, qwrtp zxcvb"""


class Question(NamedTuple):
    """A text, the clips or photos that it is tried on, and what it is about."""

    text: str
    units: np.ndarray
    truth: np.ndarray
    topic: str


def listed(texts: str) -> list[str]:
    return [text.strip() for text in texts.split(",")]


def read_rows(data_set: str, split: str) -> list[dict[str, str]]:
    with (DATA / data_set / "labels.csv").open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["split"] == split]
    return [row | {"path": f"{data_set}/{row['path']}"} for row in rows]


def concepts_by_path(rows) -> dict[str, set[str]]:
    shown = defaultdict(set)
    for row in rows:
        shown[row["path"]].add(row["concept"])
    return shown


def named(concept: str) -> str:
    words = SPELLED.get(concept, concept)
    return f"{'an' if words[0] in 'aeiou' else 'a'} {words}"


def some_clips() -> list[dict[str, str]]:
    """Of `workout`'s train rows, each from another group."""
    firsts = defaultdict(dict)
    for row in read_rows("workout", "train"):
        firsts[row["concept"]].setdefault(row["group"], row)
    return [row for rows in firsts.values() for row in list(rows.values())[:CLIPS_A_CONCEPT]]


def embedded(paths, pinned, cache: Path) -> np.ndarray:
    for path in paths:
        if not (file := cache / f"{path}.npy").exists():
            fitted = {LANGUAGE: (encoder_of(LANGUAGE), pinned)}
            file.parent.mkdir(parents=True, exist_ok=True)
            np.save(file, encode(views_of_file(DATA / path), fitted)[LANGUAGE])
    return unit_rows(np.stack([np.load(cache / f"{path}.npy")[0] for path in paths]))


def questions(pinned, cache: Path) -> dict[str, list[Question]]:
    photos, clips = concepts_by_path(read_rows("photos", "train")), concepts_by_path(some_clips())
    mixed = clips | dict(list(photos.items())[: 2 * len(clips)])

    def ask(rules: dict[str, str], shown: dict[str, set[str]]) -> list[Question]:
        units, asked = embedded(shown, pinned, cache), []
        for text, rule in rules.items():
            ways = [set(way.split("&")) for way in rule.split("|")]
            truth = np.array([any(way <= own for way in ways) for own in shown.values()])
            asked.append(Question(text, units, truth, rule.split("&")[0] or text))
        return asked

    objects, exercises = (sorted(set().union(*own.values())) for own in (photos, clips))
    return {
        NAMES: ask({named(name): name for name in objects}, photos),
        "Broader words and synonyms": ask(OTHER_WORDS, photos),
        "Phrases": ask(PHRASES, photos),
        "Exercises, among clips and photos": ask(
            ACTIONS | {in_words(name): name for name in exercises}, mixed
        ),
        "Things that occur nowhere": ask(dict.fromkeys(listed(ABSENT), ""), photos),
    }


def fit(arguments, folder: Path) -> None:
    pinned = network("text_model")
    kinds, stock = questions(pinned, arguments.cache or folder), embed_stock(pinned, STOCK)
    asked = [question for own in kinds.values() for question in own]
    inputs, weights = {}, {}
    for own in kinds.values():
        for text, units, truth, _ in own:
            read = np.stack([embed_text(pinned, caption) for caption in captions(text)])
            vector, values = traits(text, read, stock)
            inputs[text] = np.column_stack([units @ vector, np.tile(values, (len(units), 1))])
            weights[text] = np.full(len(truth), 1e4 / len(own) / len(truth))  # Kinds weigh alike.

    def regress(among: list[Question]) -> LogisticRegression:
        some = [it for it in among if it.text not in {name.text for name in kinds[NAMES]}]
        columns = zip(*((inputs[it.text], it.truth, weights[it.text]) for it in some), strict=True)
        return LogisticRegression(alpha=1e-6, solver="newton-cholesky").fit(
            *map(np.concatenate, columns)
        )

    topics, scores = sorted({question.topic for question in asked}), {}
    for left_out in (topics[fold::FOLDS] for fold in range(FOLDS)):
        line = regress([it for it in asked if it.topic not in left_out])
        unseen = (it.text for it in asked if it.topic in left_out)
        scores |= {text: line.predict_proba(inputs[text])[:, 1] for text in unseen}
    rows = (
        measure(kind, [it.truth for it in own], [scores[it.text] for it in own])
        for kind, own in kinds.items()
    )
    print_table(HEADER, rows)
    line = regress(asked)
    print(f"\nGain and traits {line.coef_[0].round(2)}, base {line.intercept_[0]:.2f}")


HEADER = ["Texts", "Number", "Mean AP", "Mean F1", "Calibration error", "Marked", "By one, at most"]


def measure(title: str, truths, scores) -> list:
    truths, scores = np.array(truths), np.array(scores)
    marked = (scores >= THRESHOLD).mean(axis=1)
    ap = np.mean([average_precision(*pair) for pair in zip(truths, scores, strict=True)])
    f1 = f1_variants(truths.T, scores.T >= THRESHOLD)["concepts"]
    error = calibration_error(reliability(truths.ravel(), scores.ravel()))
    figures = [f"{value:.3f}" if truths.any() else "" for value in (ap, f1, error)]
    return [title, len(truths), *figures, f"{marked.mean():.2%}", f"{marked.max():.2%}"]


def test(arguments, folder: Path) -> None:
    shown = concepts_by_path(read_rows("photos", "test"))
    names = sorted(set().union(*shown.values()))
    sources = [str(DATA / path) for path in shown]
    truths = np.array([[name in own for own in shown.values()] for name in names])
    texts, absent = [named(name) for name in names], listed(ABSENT_IN_TEST)

    def in_order(shots) -> list[float]:
        assert all(shot.present == (shot.score >= THRESHOLD) for shot in shots)
        scores = {shot.source: shot.score for shot in shots}
        return [scores[source] for source in sources]

    with Collection(arguments.home or folder) as collection:
        collection.concepts.add_texts(texts + absent)
        collection.ingest(sources)
        ranked = {text: in_order(collection.top(text, len(sources))) for text in texts + absent}
        bare = [in_order(collection.search(text.split(" ", 1)[1], len(sources))) for text in texts]
        full = [in_order(collection.search(f"a photo of {text}", len(sources))) for text in texts]
    scores = np.array([ranked[text] for text in texts])
    nowhere = np.zeros((len(absent), len(sources)), bool)
    rows = [
        measure('Concepts such as "a dog"', truths, scores),
        measure('`search "dog"`', truths, bare),
        measure('`search "a photo of a dog"`', truths, full),
        measure("Things that occur nowhere", nowhere, [ranked[text] for text in absent]),
    ]
    print_table(HEADER, rows)
    bins = reliability(truths.ravel(), scores.ravel())
    rows = [(f"{own.low:g} to {own.high:g}", own.shots, f"{own.share:.2f}") for own in bins]
    print_table(["Score", "Photos and texts", "Share that is true"], rows)


RATE, MINUTE_S, CROSSING_S = 10, 60, 3
THINGS = ("dog", "cat", "horse", "bird", "bus", "sheep")


def film(scene: np.ndarray, thing: np.ndarray, start_s: int, rng):
    """A noisy minute of one scene, across which the thing slides."""
    height, width = thing.shape[:2]
    top, grain = (len(scene) - height) // 2, rng.integers(-6, 7, (7, *scene.shape))
    for frame in range(MINUTE_S * RATE):
        wide = np.pad(scene, [(0, 0), (width, width), (0, 0)])
        if 0 <= (progress := (frame / RATE - start_s) / CROSSING_S) < 1:
            left = round(progress * (scene.shape[1] + width))
            wide[top : top + height, left : left + width] = thing
        noisy = wide[:, width:-width] + grain[rng.integers(len(grain))]
        yield noisy.clip(0, 255).astype(np.uint8)


def crossing(arguments, folder: Path) -> None:
    """Photos of rooms and streets are the scenes. Each is filmed once, with one of the things."""
    shown, rng = concepts_by_path(read_rows("photos", "train")), np.random.default_rng(0)

    def photos_of(*concepts: str):
        return (Image.open(DATA / path) for path, own in shown.items() if own == set(concepts))

    scenes = (it for pair in zip(photos_of("chair"), photos_of("car"), strict=False) for it in pair)
    events = []
    for side in (1 / 2, 1 / 3):
        for name in THINGS:
            scene = np.array(next(scenes).convert("RGB").resize((480, 360)))
            thing = next(photos_of(name)).convert("RGB").resize((int(480 * side), int(360 * side)))
            path, start_s = folder / f"{len(events)}.mp4", int(rng.integers(3, MINUTE_S - 6))
            write_video(path, film(scene, np.array(thing), start_s, rng), RATE)
            events.append((name, side, str(path), start_s))

    def rows():
        for name, side, source, start_s in events:
            found = collection.search(named(name), len(events))
            own = next(match for match in found if match.source == source)
            wrong = [it for it in found if (name, it.source) not in {e[::2] for e in events}]
            yield (
                named(name),
                f"{side:.0%}",
                f"{start_s} to {start_s + CROSSING_S}",
                f"{own.peak_start_s:.1f} to {own.peak_end_s:.1f}",
                f"{own.score:.2f}",
                own.present,
                f"{wrong[0].score:.2f}",
            )

    with Collection(folder / "home") as collection:
        collection.ingest([event[2] for event in events])
        header = ["Text", "Width", "Crosses, s", "Found, s", "Score", "Present", "Best without it"]
        print_table(header, rows())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    tasks = {"fit": fit, "test": test, "crossing": crossing}
    parser.add_argument("task", choices=tasks)
    parser.add_argument("--cache", type=Path, help="keeps the embeddings between runs")
    parser.add_argument("--home", type=Path, help="an empty folder to keep the collection in")
    arguments = parser.parse_args()
    with threadpool_limits(1), tempfile.TemporaryDirectory() as folder:
        tasks[arguments.task](arguments, Path(folder))


if __name__ == "__main__":
    main()
