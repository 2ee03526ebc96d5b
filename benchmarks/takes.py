"""Long takes that each hold one 3 s exercise of `workout`, which are rendered on first use."""

import os
import subprocess
import sys
import tempfile
from itertools import islice
from pathlib import Path

import av
import cv2
import numpy as np

from benchmarks.measure import DATA
from shotrank.media.writing import write_video
from tests.footage import read_rows, write_rows

CACHE = Path(os.environ.get("SHOTRANK_BENCHMARK_TAKES", Path(tempfile.gettempdir(), "takes")))

RATE = 25
BUSY_S = 16
PASSER_PX = 32, 80
CROSSING_S = 6


def still_takes(split: str) -> Path:
    """The folder of 40 s takes in which nothing else moves, and their events.csv."""
    if not (folder := CACHE / split).exists():
        draft = folder.with_suffix(".draft")
        subprocess.run([sys.executable, DATA / "takes/make.py", draft, split], check=True)
        draft.rename(folder)
    return folder


def busy_takes(split: str) -> Path:
    """The same events in 16 s, through all of which a figure paces up and down before them."""
    if not (folder := CACHE / f"busy-{split}").exists():
        (draft := folder.with_suffix(".draft")).mkdir(parents=True, exist_ok=True)
        rng, events = np.random.default_rng(0), read_rows(still_takes(split) / "events.csv")
        photos = sorted((DATA / "photos/images").iterdir())
        for event in events:
            first = max(round((float(event["start"]) - rng.uniform(2, BUSY_S - 5)) * RATE), 0)
            figure = cv2.resize(cv2.imread(str(rng.choice(photos))), PASSER_PX)
            with av.open(still_takes(split) / event["path"]) as take:
                frames = islice(take.decode(video=0), first, first + BUSY_S * RATE)
                write_video(draft / event["path"], _crossed(frames, figure, rng), RATE)
            event |= {end: round(float(event[end]) - first / RATE, 2) for end in ("start", "end")}
        write_rows(draft / "events.csv", events)
        draft.rename(folder)
    return folder


def _crossed(frames, figure, rng):
    height, width, _ = figure.shape
    y, x = np.ogrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
    oval, phase, level = x * x + y * y <= 1, rng.uniform(0, 2), rng.random()
    for number, frame in enumerate(frames):
        image = frame.to_ndarray(format="rgb24")
        way = abs((phase + number / RATE / CROSSING_S) % 2 - 1)
        top = round(level * (len(image) - height - 4) + 2 + 2 * np.sin(number / 2))
        left = round(way * (image.shape[1] - width))
        image[top : top + height, left : left + width][oval] = figure[oval]
        yield image
