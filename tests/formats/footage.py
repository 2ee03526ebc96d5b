"""Videos whose frames show their own number, in any container, and ways to read them back."""

from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from shotrank.formats.excerpts import Excerpt

BITS = 10
BEEP_S = 4.0


def write_numbered(
    path, codec="libx264", rate=25, seconds=6, audio=None, first=0, stamps=None, muxer=None, grain=0
):
    """Frame n shows `first + n` as bars. The sound is silent but for a beep from `BEEP_S`."""
    rate = Fraction(rate)
    with av.open(str(path), "w", options=muxer or {}) as container:
        video = container.add_stream(codec, rate, {"g": "30", "bf": "0" if grain else "2"})
        encoder = video.codec_context
        encoder.width, encoder.height, encoder.pix_fmt = 160, 48, "yuv420p"
        hertz = 48000 if audio == "libopus" else 44100
        sound = audio and container.add_stream(audio, hertz)
        for number, stamp in enumerate(stamps or range(round(seconds * rate))):
            bars = np.repeat((first + number) >> np.arange(BITS) & 1, 16).astype(np.uint8) * 255
            noise = np.random.default_rng(number).integers(0, grain + 1, (48, 160), np.uint8)
            frame = av.VideoFrame.from_ndarray(bars ^ noise, format="gray")
            frame.pts, frame.time_base = stamp, 1 / rate
            container.mux(video.encode(frame))
            if sound:
                ticks = np.arange(*(round(n * hertz / rate) for n in (stamp, stamp + 1)))
                times_s = ticks / hertz
                beep = 0.5 * np.sin(2 * np.pi * 880 * times_s) * (abs(times_s - BEEP_S - 0.1) < 0.1)
                chunk = av.AudioFrame.from_ndarray(beep[None].astype(np.float32), "flt", "mono")
                chunk.sample_rate, chunk.pts = hertz, int(ticks[0])
                chunk.time_base = Fraction(1, hertz)
                container.mux(sound.encode(chunk))
        container.mux(video.encode(None))
        if sound:
            container.mux(sound.encode(None))
    return path


def read_numbered(path):
    """Each frame's number and time."""
    numbers, times_s = [], []
    with av.open(str(path)) as container:
        for frame in container.decode(video=0):
            row = frame.to_ndarray(format="gray")[frame.height // 2]
            bits = row[((np.arange(BITS) + 0.5) * frame.width / BITS).astype(int)] > 128
            numbers.append(int(bits @ (1 << np.arange(BITS))))
            times_s.append(frame.time)
    return numbers, times_s


def beep_time_s(path):
    """When the beep starts, counted from the first picture."""
    with av.open(str(path)) as container:
        zero_s = next(container.decode(video=0)).time
    with av.open(str(path)) as container:
        resampler = av.AudioResampler("fltp", "stereo")
        for decoded in container.decode(audio=0):
            for frame in resampler.resample(decoded):
                if (loud := np.flatnonzero(abs(frame.to_ndarray()[0]) > 0.15)).size:
                    return frame.time + loud[0] / frame.sample_rate - zero_s
    return None


def excerpt(source="/videos/a.mp4", frames=(25, 75), rate=25, first_frame_s=0.0, **fields):
    """A ranked shot from frame `frames[0]` up to `frames[1]`, or a photo if `rate` is None."""

    @contextmanager
    def open_media():
        with Path(source).open("rb") as file:
            yield file, first_frame_s

    rate = rate and Fraction(rate)
    colours = {"keyframe": (200, 0, 0)} | ({"ch": (0, 200, 0), "cv": (0, 0, 200)} if rate else {})
    defaults = {
        "concept": "dog",
        "rank": 1,
        "score": 0.875,
        "shot_id": "0a1b",
        "source": str(source),
        "start_s": float(frames[0] / rate) if rate else 0.0,
        "end_s": float(frames[1] / rate) if rate else 0.0,
        "first_frame": frames[0] if rate else 0,
        "last_frame": frames[1] - 1 if rate else 0,
        "frame_rate": rate,
        "start_timecode": None,
        "model_version": 3,
        "view": lambda name: (
            np.full((90, 160, 3), colours[name], np.uint8) if name in colours else None
        ),
        "open": open_media,
    }
    own = defaults | fields
    peak = {"peak_start_s": own["start_s"], "peak_end_s": own["end_s"], "present": True}
    return Excerpt(**peak | own)
