"""Ways to put footage in bars or in the dark, which leave its transitions where they were."""

from collections.abc import Callable
from functools import partial

import cv2
import numpy as np

Treatment = Callable[[np.ndarray], np.ndarray]


def boxed(image, size, frame, level=0, place=0.5):
    """Shrink to `size` within a `frame`, both as (width, height). `place` 0 is the top left."""
    canvas = np.full((frame[1], frame[0], 3), level, np.uint8)
    left, top = (int(place * (outer - inner)) for outer, inner in zip(frame, size, strict=True))
    picture = cv2.resize(image, size, interpolation=cv2.INTER_AREA)
    canvas[top : top + size[1], left : left + size[0]] = picture
    return canvas


def captioned(image):
    canvas = boxed(image, (180, 102), (180, 320))
    for text, y in ("WAIT FOR IT", 70), ("@harbour.news", 260):
        cv2.putText(canvas, text, (16, y), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (255, 255, 255), 2)
    return canvas


def blur_filled(image):
    canvas = cv2.resize(cv2.blur(cv2.resize(image, (40, 24)), (5, 5)), (320, 180))
    canvas[:, 109:211] = cv2.resize(image, (102, 180), interpolation=cv2.INTER_AREA)
    return canvas


def darkened(image, gain=1.0, gamma=1.0):
    return cv2.LUT(image, np.rint(255 * gain * np.linspace(0, 1, 256) ** gamma).astype(np.uint8))


def noisy(image, deviation):
    noise = np.empty(image.shape[:2], np.int16)
    cv2.randn(noise, 0, deviation)
    return cv2.add(image, cv2.merge([noise] * 3), dtype=cv2.CV_8U)


TREATMENTS: dict[str, Treatment] = {
    "plain": lambda image: image,
    "letterbox": partial(boxed, size=(320, 134), frame=(320, 240)),
    "pillarbox": partial(boxed, size=(102, 180), frame=(320, 180)),
    "wide in 9:16": partial(boxed, size=(180, 102), frame=(180, 320)),
    "wide in 9:16, with text in the bars": captioned,
    "noisy grey bars all round": lambda image: noisy(boxed(image, (240, 134), (320, 240), 20), 4),
    "a ninth of the frame, off centre": partial(boxed, size=(106, 80), frame=(320, 240), place=0.2),
    "blurred fill": blur_filled,
    "gain 0.3": partial(darkened, gain=0.3),
    "gain 0.12": partial(darkened, gain=0.12),
    "gain 0.5, gamma 2.2": partial(darkened, gain=0.5, gamma=2.2),
    "gain 0.2, with noise": lambda image: noisy(darkened(image, 0.2), 4),
    "gain 0.25, letterbox": lambda image: boxed(darkened(image, 0.25), (320, 134), (320, 240)),
}
