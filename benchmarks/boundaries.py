"""Shot boundaries against marked transitions, beside PySceneDetect (see scenedetect_peer.py)."""

import argparse
import csv
import tempfile
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path

import cv2
import numpy as np

from benchmarks import scenedetect_peer
from benchmarks.edits import Transition, render_edit
from benchmarks.measure import DATA, print_table
from shotrank.media.segment import Segmenter

TOLERANCE_FRAMES = 2
EDITS = 4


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


def real_transitions(data: Path) -> dict[Path, list[Transition]]:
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


def score(videos: dict[Path, list[Transition]], detect) -> tuple[float, str, int]:
    tally = Tally()
    for boundaries, transitions in zip(detect(list(videos)), videos.values(), strict=True):
        tally.add(boundaries, transitions)
    kinds = (f"{kind} {tally.found[kind]}/{count}" for kind, count in sorted(tally.marked.items()))
    return tally.f1, ", ".join(kinds), tally.false


def main(split: str = "test") -> None:
    cv2.setNumThreads(1)
    detectors = {"shotrank": ours} | (
        {"PySceneDetect": peer} if scenedetect_peer.is_installed() else {}
    )
    with (DATA / "workout/labels.csv").open() as labels:
        rows = [row for row in csv.DictReader(labels) if row["split"] == split]
    groups = defaultdict(list)
    for row in rows:
        groups[row["group"]].append(DATA / "workout" / row["path"])

    with tempfile.TemporaryDirectory() as folder:
        rendered = {}
        for seed in range(EDITS):
            # One clip a group, since two from the same take would make a jump cut.
            clips = [group[seed % len(group)] for group in groups.values()]
            np.random.default_rng(seed).shuffle(clips)
            path = Path(folder, f"{seed}.mp4")
            rendered[path] = render_edit(clips, path, seed)
        sets = {"broadcast": real_transitions(DATA), f"rendered from {split} clips": rendered}
        print_table(
            ["Footage", "Detector", "F1", "Found", "False"],
            (
                (title, name, *score(videos, detect))
                for title, videos in sets.items()
                for name, detect in detectors.items()
            ),
        )

    takes = [path for group in groups.values() for path in group]
    print_table(
        ["Detector", f"Single-shot {split} clips left whole, of {len(takes)}"],
        ((name, detect(takes).count([])) for name, detect in detectors.items()),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", choices=["train", "test"], default="test", help="tune on train")
    main(parser.parse_args().split)
