"""Renders single-shot clips into edited videos whose transitions are known."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import av
import cv2
import numpy as np

WIDTH, HEIGHT, RATE = 320, 240, 25


class Transition(NamedTuple):
    kind: str
    first_frame: int
    last_frame: int


def render_edit(clips: Sequence[Path], target: Path, seed: int) -> list[Transition]:
    """Join the clips by cuts, dissolves and fades. Some shots get flashes or a fast pan."""
    random = np.random.default_rng(seed)
    transitions: list[Transition] = []
    write_video(_edit(clips, random, transitions), target)
    return transitions


def write_video(images: Iterable[np.ndarray], target: Path) -> None:
    with av.open(target, "w") as container:
        stream = container.add_stream("libx264", RATE, {"preset": "veryfast", "threads": "1"})
        for index, image in enumerate(images):
            if index == 0:
                stream.height, stream.width, _ = image.shape
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image)))
        container.mux(stream.encode())


def read_video(path: Path) -> Iterator[np.ndarray]:
    with av.open(path) as container:
        for frame in container.decode(video=0):
            yield frame.to_ndarray(format="rgb24", width=WIDTH, height=HEIGHT)


def _edit(clips, random, transitions) -> Iterator[np.ndarray]:
    pending, written = _take(clips[0], random), 0
    for clip in clips[1:]:
        take = _take(clip, random)
        kind = random.choice(["cut", "dissolve", "fade"], p=[0.5, 0.3, 0.2])
        overlap = min(random.integers(6, 45), len(pending) // 2, len(take) // 2)
        overlap = {"cut": 0, "dissolve": overlap, "fade": overlap // 2 + 1}[kind]
        kept = len(pending) - overlap
        mixed = _mix(kind, pending[kept:], take[:overlap], random)
        yield from pending[:kept] + mixed
        written += kept
        transitions.append(Transition(str(kind), written, written + len(mixed)))
        written += len(mixed)
        pending = take[overlap:]
    yield from pending


def _mix(kind, outgoing, incoming, random):
    if kind != "fade":
        shares = np.linspace(0, 1, len(outgoing) + 2)[1:-1]
        pairs = zip(outgoing, incoming, shares, strict=True)
        return [cv2.addWeighted(old, 1 - share, new, share, 0) for old, new, share in pairs]
    blank = [np.full_like(outgoing[0], random.choice([0, 0, 0, 255]))]
    return (
        _mix("dissolve", outgoing, blank * len(outgoing), random)
        + blank * random.integers(1, 8)
        + _mix("dissolve", blank * len(incoming), incoming, random)
    )


def _take(clip, random):
    take = list(islice(read_video(clip), random.integers(40, 130)))
    effect = random.choice([_plain, _flashes, _fast_pan], p=[0.5, 0.25, 0.25])
    return effect(take, random)


def _plain(take, random):
    return take


def _flashes(take, random):
    for start in random.integers(len(take) // 3, 2 * len(take) // 3, size=random.integers(1, 4)):
        strength = random.uniform(0.4, 2)
        for age in range(random.integers(1, 4)):
            light = strength / (1 + age)
            take[start + age] = cv2.convertScaleAbs(take[start + age], None, 1 + light, 90 * light)
    return take


def _fast_pan(take, random):
    """Zoom in, then sweep from one side of the picture to the other in about half a second."""
    zoom, sweep_frames = random.uniform(1.6, 2.6), random.integers(8, 22)
    progress = np.clip((np.arange(len(take) + 1) - len(take) / 2) / sweep_frames + 0.5, 0, 1)
    lefts = (1 - np.cos(np.pi * progress)) / 2 * (zoom - 1) * WIDTH
    panned = []
    for image, left, speed in zip(take, lefts, np.diff(lefts), strict=False):
        window = np.array([[zoom, 0, -left], [0, zoom, -(zoom - 1) * HEIGHT / 2]])
        view = cv2.warpAffine(image, window, (WIDTH, HEIGHT), borderMode=cv2.BORDER_REPLICATE)
        panned.append(cv2.blur(view, (1 + int(speed / 2), 1)))
    return panned
