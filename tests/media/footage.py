"""Generated footage, and a short way to segment it."""

import io
from fractions import Fraction

import av
import cv2
import numpy as np

from shotrank.media.segment import Segmenter

RED, GREEN, BLUE, WHITE = (200, 30, 30), (30, 180, 40), (30, 40, 200), (240, 240, 240)


def scene(seed, frames, size=(96, 72), speed=0.3):
    """A blotchy landscape seen by a camera that moves `speed` pixels a frame."""
    width, height = size
    lefts = np.cumsum(np.broadcast_to(speed, frames)).astype(int)
    random = np.random.default_rng(seed)
    wide = width + lefts[-1]
    coarse = random.uniform(0, 150, (9, 12 * wide // width, 3)) + random.uniform(0, 100, 3)
    land = cv2.resize(coarse.astype(np.uint8), (wide, height), interpolation=cv2.INTER_CUBIC)
    return [land[:, left : left + width] for left in lefts]


def plain(colour, frames, size=(96, 72)):
    return [np.full((size[1], size[0], 3), colour, np.uint8)] * frames


def blend(old, new):
    shares = np.linspace(0, 1, len(old) + 2)[1:-1]
    return [cv2.addWeighted(a, 1 - t, b, t, 0) for a, b, t in zip(old, new, shares, strict=True)]


def quarters(width=128, height=96):
    """Red and green above blue and white."""
    colours = np.array([[RED, GREEN], [BLUE, WHITE]], np.uint8)
    return cv2.resize(colours, (width, height), interpolation=cv2.INTER_NEAREST)


def corners(view):
    height, width, _ = view.shape
    return view[height // 4 :: height // 2, width // 4 :: width // 2][:2, :2].astype(int)


def encode(
    images, form="mp4", codec="libx264", rate=25, stamps=None, set_up=None, options=None, muxer=None
):
    """The bytes of a video. `set_up` may adjust the stream before the first frame."""
    file = io.BytesIO()
    with av.open(file, "w", format=form, options=muxer or {}) as container:
        stream = container.add_stream(codec, rate, options or {})
        stream.codec_context.height, stream.codec_context.width, _ = images[0].shape
        stream.codec_context.thread_count = 1
        stream.codec_context.gop_size = 25
        if set_up:
            set_up(stream)
        for index, image in enumerate(images):
            pixels = "rgba" if image.shape[2] == 4 else "rgb24"
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(image), pixels)
            frame.pts, frame.time_base = stamps[index] if stamps else index, Fraction(1, rate)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return file.getvalue()


def photo(image, form, **options):
    file = io.BytesIO()
    image.save(file, form, **options)
    return file.getvalue()


def silence(form="wav", codec="pcm_s16le"):
    file = io.BytesIO()
    with av.open(file, "w", format=form) as container:
        stream = container.add_stream(codec, 48_000, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 48_000), np.int16), layout="mono")
        frame.sample_rate, frame.pts = 48_000, 0
        container.mux(stream.encode(frame) + stream.encode())
    return file.getvalue()


def segment(data, **options):
    with Segmenter(io.BytesIO(data)) as segmenter:
        return segmenter, list(segmenter.shots(**options))


def boundaries(shots):
    return np.cumsum([shot.frames for shot in shots])[:-1].tolist()
