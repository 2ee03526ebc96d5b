"""Small labelled clips, from the demo's renderer."""

import csv
from itertools import chain

from shotrank.demo import FRAME_RATE, render_shot
from shotrank.media.writing import write_video

CONCEPTS = ("bounce", "sailboat", "snow")


def make_clip(path, *concepts, seed=0, seconds=1.0):
    """A video with one shot of each concept named."""
    shots = (render_shot(name, seed * 100 + at, seconds) for at, name in enumerate(concepts))
    path.parent.mkdir(parents=True, exist_ok=True)
    write_video(path, chain.from_iterable(shots), FRAME_RATE)
    return path


def make_labelled_clips(folder, per_concept=9):
    """Clips named like snow-3.mp4, of which every third is `test`. Returns their labels file."""
    rows = []
    for number in range(per_concept):
        for index, concept in enumerate(CONCEPTS):
            seed = 1 + number * len(CONCEPTS) + index
            clip = make_clip(folder / f"{concept}-{number}.mp4", concept, seed=seed)
            split = "test" if number % 3 == 2 else "train"
            rows.append({"path": clip, "concept": concept, "split": split})
    return write_rows(folder / "labels.csv", rows)


def write_rows(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(chain.from_iterable(rows))))
        writer.writeheader()
        writer.writerows(rows)
    return path


def read_rows(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))
