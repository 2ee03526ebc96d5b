"""Generated pictures for the tests of features."""

import cv2
import numpy as np

VIEWS = ("keyframe", "early", "late", "ch", "cv", "mh", "mv", "energy", "flow", "subject")


def texture(seed, height_px=48, width_px=64, grain_px=2.0):
    """Smooth coloured noise that uses the whole range of levels."""
    noise = np.random.default_rng(seed).normal(size=(height_px, width_px, 3)).astype(np.float32)
    smooth = cv2.GaussianBlur(noise, (0, 0), grain_px)
    return np.clip(128 + 50 * smooth / (smooth.std() + 1e-6), 0, 255).astype(np.uint8)


def grey_texture(seed, height_px=48, width_px=64):
    return texture(seed, height_px, width_px)[..., 0].astype(np.float32)


def video_shot(seed):
    views = {view: texture([seed, index]) for index, view in enumerate(VIEWS)}
    return views | {"sound": texture([seed, 99], grain_px=1 + seed)[..., 0] // 3}


def cosine(first, second):
    first, second = (np.ravel(values).astype(float) for values in (first, second))
    return first @ second / np.linalg.norm(first) / np.linalg.norm(second)
