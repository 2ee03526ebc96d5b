"""Small labelled clips, from the demo's renderer."""

import csv
import math
from itertools import chain

import cv2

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


def make_take(path, *events, seconds=30):
    """One take of a fixed camera, which a ball crosses for 3 s from each of the times given."""
    scene = next(render_shot("sailboat", 7))

    def frame(time_s):
        image = scene.copy()
        for start_s in events:
            if 0 <= (share := (time_s - start_s) / 3) < 1:
                height, width = image.shape[:2]
                centre = int(share * width), int(height * (0.8 - 0.6 * abs(math.sin(share * 9))))
                cv2.circle(image, centre, height // 7, (250, 60, 40), -1)
        return image

    write_video(path, (frame(at / 10) for at in range(seconds * 10)), 10)
    return path
