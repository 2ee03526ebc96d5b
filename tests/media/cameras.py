"""What a fixed camera sees, and what disturbs it."""

import cv2
import numpy as np

from tests.footage import write_rows
from tests.media.footage import encode, scene

RATE = 12
SIZE = 320, 240


def room(seconds, seed=1, rate=RATE):
    [view] = scene(seed, 1, SIZE)
    chance, view = np.random.default_rng(seed), view.copy()
    for _ in range(25):  # Furniture, whose edges show any change of light.
        corner, size = chance.integers(0, 300, 2), chance.integers(8, 50, 2)
        cv2.rectangle(view, corner, corner + size, chance.integers(0, 255, 3).tolist(), -1)
    return [view] * round(seconds * rate)


def noisy(images, deviation):
    grain = np.random.default_rng(0).normal(0, deviation, (240 + 64, 320 + 64, 1)).astype(np.int16)
    shifts = np.random.default_rng(1).integers(0, 64, (len(images), 2))
    return [
        np.clip(image + grain[y : y + 240, x : x + 320], 0, 255).astype(np.uint8)
        for image, (y, x) in zip(images, shifts, strict=True)
    ]


def flickering(images, gain=0.0, offset=0.0, bands=0.0):
    chance, rows = np.random.default_rng(2), np.arange(240, dtype=np.float32)[:, None, None]
    return [
        cv2.convertScaleAbs(
            image * (1 + bands * np.sin(rows / 25 + at)),
            alpha=1 + gain * chance.uniform(-1, 1),
            beta=offset * chance.uniform(0, 1),
        )
        for at, image in enumerate(images)
    ]


def clocked(images, place=(8, 28), digits=0, rate=RATE):
    stamped = [image.copy() for image in images]
    for at, image in enumerate(stamped):
        seconds = f"{(50 + at / rate) % 60:0{3 + digits if digits else 2}.{digits}f}"
        text = f"12:{int(50 + at / rate) // 60:02}:{seconds}"
        cv2.putText(image, text, place, cv2.FONT_HERSHEY_SIMPLEX, 0.8, (255, 255, 255), 2)
    return stamped


def swaying(images):
    """A branch in the wind, which never lets the picture rest."""
    tips = ((round(45 + 25 * np.sin(at / 2)), 130) for at in range(len(images)))
    return [
        cv2.line(image.copy(), (40, 239), tip, (20, 110, 20), 9)
        for image, tip in zip(images, tips, strict=True)
    ]


def crossed(images, start_s, end_s, size_px=50, row=120, rate=RATE):
    """A disc goes from one side to the other."""
    images = list(images)
    frames = range(round(start_s * rate), round(end_s * rate))
    for at, column in zip(frames, np.linspace(0, 320, len(frames)), strict=True):
        images[at] = cv2.circle(
            images[at].copy(), (int(column), row), size_px // 2, (250, 0, 0), -1
        )
    return images


def filmed(images, form="mp4", rate=RATE):
    return encode(images, form, rate=rate, options={"preset": "ultrafast"})


def teach_crossings(collection, folder):
    """Train the concept "crossing" on clips of six rooms, with and without one."""
    folder.mkdir()
    rows = []
    for seed in range(10, 16):
        empty = swaying(room(3, seed)) if seed % 2 else room(3, seed)
        for label, images in (("yes", crossed(empty, 0, 3)), ("no", empty)):
            (path := folder / f"{label}-{seed}.mp4").write_bytes(filmed(noisy(images, 2)))
            rows.append({"path": path, "concept": "crossing", "label": label, "split": "train"})
    collection.ingest(folder)
    collection.labels.import_file(write_rows(folder / "labels.csv", rows))
    collection.train()
