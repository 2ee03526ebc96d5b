"""Generated sounds at the rate of hearing, and small videos that carry them."""

import io
from fractions import Fraction

import av
import numpy as np

from shotrank.media.hearing import RATE
from tests.media.footage import scene


def tone(seconds, hertz, level=0.3):
    """`hertz` may be an array with a value for each sample."""
    return level * np.sin(
        2 * np.pi * np.cumsum(np.broadcast_to(hertz, round(seconds * RATE))) / RATE
    )


def film(
    *tracks,
    images=None,
    seconds=None,
    rate=5,
    form="mp4",
    codec="aac",
    hertz=RATE,
    layout="mono",
    bit_rate=None,
):
    """The bytes of a video with a stream for each track that is not None. Its last image stays."""
    tracks = [np.float32(track) for track in tracks if track is not None]
    seconds, images = seconds or len(tracks[0]) / RATE, images or scene(0, 1)
    file = io.BytesIO()
    with av.open(file, "w", format=form) as container:
        video = container.add_stream("libx264", rate, {"preset": "ultrafast", "g": str(2 * rate)})
        video.codec_context.height, video.codec_context.width, _ = images[0].shape
        video.codec_context.thread_count = 1
        streams = [container.add_stream(codec, hertz, layout=layout) for _ in tracks]
        for stream in streams if bit_rate else ():
            stream.codec_context.bit_rate = bit_rate
        for number in range(round(seconds * rate)):
            image = np.ascontiguousarray(images[min(number, len(images) - 1)])
            frame = av.VideoFrame.from_ndarray(image, "rgb24")
            frame.pts, frame.time_base = number, Fraction(1, rate)
            container.mux(video.encode(frame))
            first, after = number * RATE // rate, (number + 1) * RATE // rate
            for stream, track in zip(streams, tracks, strict=True):
                if first < len(track):
                    piece = av.AudioFrame.from_ndarray(track[None, first:after], "flt", "mono")
                    piece.sample_rate, piece.pts, piece.time_base = RATE, first, Fraction(1, RATE)
                    container.mux(stream.encode(piece))
        for stream in (video, *streams):
            container.mux(stream.encode())
    return file.getvalue()


def hiss(seconds, level=0.003, seed=0):
    return np.random.default_rng(seed).normal(0, level, round(seconds * RATE))


def call(kind, seed, seconds=1.5):
    """One of three kinds of sound, each time at another pitch, pace and level."""
    rng, times_s = np.random.default_rng(seed), np.arange(round(seconds * RATE)) / RATE
    hertz, phases = rng.uniform(400, 900), times_s * rng.uniform(2.5, 4) % 1
    made = {
        "siren": lambda: tone(seconds, hertz * (1 + phases / 2), 1),
        "knock": lambda: hiss(seconds, 0.3, seed) * np.exp(-12 * phases),
        "horn": lambda: sum(tone(seconds, hertz * n / 3, 0.2) for n in range(1, 6)),
    }
    return made[kind]() * rng.uniform(0.1, 0.6)


def amid(background, *events):
    """With each (start_s, samples) added."""
    mixed = background.copy()
    for start_s, samples in events:
        mixed[round(start_s * RATE) :][: len(samples)] += samples
    return mixed
