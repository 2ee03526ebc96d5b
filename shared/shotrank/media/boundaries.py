"""Where shots begin."""

from collections import deque
from collections.abc import Iterable, Iterator

import cv2
import numpy as np

from shotrank.media.pictures import Picture


def context_frames(frame_rate: float) -> int:
    return 4


def find_boundaries(pictures: Iterable[Picture], frame_rate: float) -> Iterator[bool]:
    """Say for each picture whether a new shot begins with it."""
    steps: deque[float] = deque([0.0] * 5, maxlen=5)
    previous, count = None, 0
    for count, picture in enumerate(pictures, 1):
        thumbnail = cv2.resize(picture.half, (32, 24), interpolation=cv2.INTER_AREA)
        steps.append(0.0 if previous is None else float(np.mean(cv2.absdiff(previous, thumbnail))))
        previous = thumbnail
        if count > 2:
            yield steps[2] > 8 and steps[2] > 3 * (sum(steps) - steps[2]) / 4
    yield from [False] * min(count, 2)


def frames_in(seconds: float, frame_rate: float) -> int:
    return max(1, round(seconds * min(frame_rate, 120)))
