"""Tapes whose every frame shows its number, and whose sound tells the time by its pitch."""

from fractions import Fraction

import av
import numpy as np

from shotrank.demo import render_shot
from shotrank.media.writing import SAMPLE_RATE

RATE = 25
SHOT_S = 4
KINDS = ("sailboat", "snow", "bounce")
TONE_FRAMES = 5

_BITS, _STRIP_PX = 12, 12


def make_tape(path, number, timecode):
    """Three shots of 4 s each."""
    stills = [next(render_shot(kind, 50 * number + at)) for at, kind in enumerate(KINDS)]
    n_frames = len(KINDS) * SHOT_S * RATE
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as tape:
        pictures = tape.add_stream("libx264", RATE, {"preset": "ultrafast", "crf": "20"})
        pictures.codec_context.height, pictures.codec_context.width = stills[0].shape[:2]
        pictures.metadata["timecode"] = timecode
        sound = tape.add_stream("pcm_s16le", SAMPLE_RATE, layout="mono")
        for at in range(n_frames):
            image = _stamped(stills[at // (SHOT_S * RATE)], number, at)
            tape.mux(pictures.encode(av.VideoFrame.from_ndarray(image, format="rgb24")))
            times_s = np.arange(n := SAMPLE_RATE // RATE) / SAMPLE_RATE + at / RATE
            wave = 8000 * np.sin(2 * np.pi * pitch_hz(number, at) * times_s)
            chunk = av.AudioFrame.from_ndarray(wave.astype(np.int16)[None], "s16", "mono")
            chunk.sample_rate, chunk.pts = SAMPLE_RATE, at * n
            chunk.time_base = Fraction(1, SAMPLE_RATE)
            tape.mux(sound.encode(chunk))
        for stream in pictures, sound:
            tape.mux(stream.encode(None))
    return path


def pitch_hz(number, frame):
    return 200 + 3000 * number + 50 * (frame // TONE_FRAMES)


def _stamped(still, number, frame):
    image, code = still.copy(), number << 9 | frame
    bits = np.arange(image.shape[1]) * _BITS // image.shape[1]
    image[:_STRIP_PX] = np.where(code >> bits & 1, 170, 90)[:, None]
    return image


def read_stamp(image):
    """The tape's number and the frame's, from a picture of any size."""
    height, width = image.shape[:2]
    places = ((np.arange(_BITS) + 0.5) * width / _BITS).astype(int)
    bits = image[height // 50, places, 1] > 130
    return divmod(int(bits @ (1 << np.arange(_BITS))), 1 << 9)


def seen(path, start_s, end_s):
    """The stamps of the frames of a time range."""
    with av.open(str(path)) as media:
        own = (it for it in media.decode(video=0) if start_s - 1e-3 <= it.time < end_s - 1e-3)
        return [read_stamp(it.to_ndarray(format="rgb24")) for it in own]


def heard(path, start_s, end_s):
    """The pitch during each frame of a time range."""
    with av.open(str(path)) as media:
        samples = np.concatenate([it.to_ndarray()[0] for it in media.decode(audio=0)])
    own = samples[round(start_s * SAMPLE_RATE) : round(end_s * SAMPLE_RATE)]
    return (RATE * abs(np.fft.rfft(own.reshape(-1, SAMPLE_RATE // RATE))).argmax(axis=1)).tolist()
