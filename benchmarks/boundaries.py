"""Shot boundaries against marked transitions, beside PySceneDetect (see scenedetect_peer.py)."""

import argparse
import csv
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, chain, islice
from pathlib import Path

import cv2
import numpy as np

from benchmarks import scenedetect_peer
from benchmarks.decks import DECKS, talk
from benchmarks.edits import Transition, read_video, render_edit, write_video
from benchmarks.measure import DATA, print_table
from benchmarks.treatments import TREATMENTS
from shotrank.media.segment import Segmenter

TOLERANCE_FRAMES = 2
EDITS = 4
SLIDES, SLIDE_FRAMES = 8, 150

Footage = dict[Path, list[Transition]]


@dataclass
class Tally:
    """Pairs each marked transition with at most one boundary."""

    marked: Counter[str] = field(default_factory=Counter)
    found: Counter[str] = field(default_factory=Counter)
    false: int = 0

    def add(self, boundaries: list[int], transitions: list[Transition]) -> None:
        unpaired = sorted(boundaries)
        for kind, first, last in sorted(transitions, key=lambda each: each.last_frame):
            self.marked[kind] += 1
            near = [
                at for at in unpaired if first - TOLERANCE_FRAMES <= at <= last + TOLERANCE_FRAMES
            ]
            if near:
                unpaired.remove(near[0])
                self.found[kind] += 1
        self.false += len(unpaired)

    @property
    def f1(self) -> float:
        return 2 * self.found.total() / (self.marked.total() + self.found.total() + self.false)


def real_transitions(data: Path) -> Footage:
    videos = defaultdict(list)
    with (data / "cuts/boundaries.csv").open() as table:
        for row in csv.DictReader(table):
            transition = Transition(row["kind"], int(row["first_frame"]), int(row["last_frame"]))
            videos[data / "cuts" / row["video"]].append(transition)
    return videos


def ours(paths: list[Path]) -> list[list[int]]:
    found = []
    for path in paths:
        with path.open("rb") as file, Segmenter(file) as segmenter:
            found.append(list(accumulate(shot.frames for shot in segmenter.shots()))[:-1])
    return found


def peer(paths: list[Path]) -> list[list[int]]:
    return [boundaries for boundaries, _ in scenedetect_peer.detect(paths)]


def score(videos: Footage, detect) -> tuple[float, str, int]:
    tally = Tally()
    for boundaries, transitions in zip(detect(list(videos)), videos.values(), strict=True):
        tally.add(boundaries, transitions)
    kinds = (f"{kind} {tally.found[kind]}/{count}" for kind, count in sorted(tally.marked.items()))
    return tally.f1, ", ".join(kinds), tally.false


def clips_of(name: str, split: str) -> list[list[Path]]:
    """A set's single-shot clips, in groups from one source."""
    groups = defaultdict(list)
    with (DATA / name / "labels.csv").open() as labels:
        for row in csv.DictReader(labels):
            if row["split"] == split:
                groups[row["group"]].append(DATA / name / row["path"])
    return list(groups.values())


def edited(folder: Path, split: str) -> Iterator[tuple[str, Footage]]:
    yield "broadcast", real_transitions(DATA)
    rendered = {}
    for seed in range(EDITS):
        # One clip a group, since two from the same take would make a jump cut.
        clips = [group[seed % len(group)] for group in clips_of("workout", split)]
        np.random.default_rng(seed).shuffle(clips)
        path = folder / f"{seed}.mp4"
        rendered[path] = render_edit(clips, path, seed)
    yield f"rendered from {split} clips", rendered


def treated(folder: Path, split: str) -> Iterator[tuple[str, Footage]]:
    """The broadcast footage in bars and in the dark."""
    videos = real_transitions(DATA)
    for title, treatment in TREATMENTS.items():
        for path in videos:
            write_video(map(treatment, read_video(path)), folder / path.name)
        yield title, {folder / path.name: marked for path, marked in videos.items()}


def slides(folder: Path, split: str) -> Iterator[tuple[str, Footage]]:
    presenter = list(islice(read_video(DATA / "cuts/news.mp4"), 70))  # Its first shot.
    path = folder / "talk.mp4"
    for title, deck in DECKS.items():
        write_video(talk(deck, SLIDES, SLIDE_FRAMES, presenter, seed=int(split == "test")), path)
        starts = range(SLIDE_FRAMES, SLIDES * SLIDE_FRAMES, SLIDE_FRAMES)
        yield title, {path: [Transition("slide", at, at + deck.fade_frames) for at in starts]}


FOOTAGE = {"edited": edited, "treated": treated, "slides": slides}
TABLES = [*FOOTAGE, "takes"]


def main(split: str = "test", tables: Sequence[str] = TABLES) -> None:
    cv2.setNumThreads(1)
    detectors = {"shotrank": ours} | (
        {"PySceneDetect": peer} if scenedetect_peer.is_installed() else {}
    )
    for table in filter(tables.__contains__, FOOTAGE):
        with tempfile.TemporaryDirectory() as folder:
            print_table(
                ["Footage", "Detector", "F1", "Found", "False"],
                (
                    (title, name, *score(videos, detect))
                    for title, videos in FOOTAGE[table](Path(folder), split)
                    for name, detect in detectors.items()
                ),
            )
    if "takes" in tables:
        takes = {name: list(chain(*clips_of(name, split))) for name in ("workout", "dark")}
        print_table(
            [f"Single-shot {split} clips", "Detector", "Left whole", "Of"],
            (
                (title, name, detect(paths).count([]), len(paths))
                for title, paths in takes.items()
                for name, detect in detectors.items()
            ),
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=["train", "test"], default="test", help="tune on train")
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=TABLES)
    main(**vars(parser.parse_args()))
