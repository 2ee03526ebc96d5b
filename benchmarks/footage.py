"""Edited footage with sound, in several sizes and codecs, from clips that nothing was tuned on."""

import tempfile
from fractions import Fraction
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np

from benchmarks.measure import DATA

CACHE = Path(tempfile.gettempdir(), "shotrank-benchmark-footage")

# Single takes, as a file and its first frame.
_TAKES = [("bigbuckbunny.mp4", 0), ("cityCC0.mpg", 0), ("big_buck_bunny_1080p.mp4", 110)]
_BITS_A_PIXEL = 0.07  # About 3.6 Mbit/s at 1080p25, as streaming services use.
_SAMPLE_RATE = 48_000


class Recipe(NamedTuple):
    encoder: str
    options: dict[str, str]
    pixels: str = "yuv420p"
    container: str = "mp4"
    sound: str = "aac"


_XDCAM = {"b": "50M", "minrate": "50M", "maxrate": "50M", "bufsize": "17825792", "g": "12"}
_XDCAM |= {"bf": "2", "qmin": "1", "lmin": "1", "sc_threshold": "1000000000", "flags": "+ildct"}
RECIPES = {
    "h264": Recipe("libx264", {"preset": "veryfast"}),
    "h264-fixed": Recipe("libx264", {"preset": "veryfast", "x264-params": "scenecut=0"}),
    "hevc": Recipe("libx265", {"preset": "ultrafast", "x265-params": "log-level=none"}),
    "vp9": Recipe("libvpx-vp9", {"deadline": "realtime", "cpu-used": "8"}),
    "mpeg2": Recipe("mpeg2video", {}),
    "xdcam": Recipe("mpeg2video", _XDCAM, "yuv422p", "mxf", "pcm_s24le"),
    "prores": Recipe("prores", {"profile": "2"}, "yuv422p10le", "mov", "pcm_s24le"),
    "dnxhr": Recipe("dnxhd", {"profile": "dnxhr_sq"}, "yuv422p", "mov", "pcm_s24le"),
    "dv": Recipe("dvvideo", {}, "yuv420p", "mov", "pcm_s16le"),
}


def edited(height, codec="h264", rate=25, shot_s=4.0, n_shots=6, take=0):
    """The path of a 16:9 video of so many shots, which is encoded on first use."""
    recipe = RECIPES[codec]
    path = CACHE / f"{height}p{rate}-{codec}-{n_shots}x{shot_s:g}s-{take}.{recipe.container}"
    if not path.exists():
        CACHE.mkdir(exist_ok=True)
        with av.open(draft := path.with_suffix(".draft"), "w", recipe.container) as container:
            stream = container.add_stream(recipe.encoder, rate, dict(recipe.options))
            stream.width = 720 if codec == "dv" else 2 * round(height * 8 / 9)
            stream.height, stream.pix_fmt, stream.gop_size = height, recipe.pixels, 2 * rate
            stream.bit_rate = int(_BITS_A_PIXEL * stream.width * height * rate)
            sound, noise = container.add_stream(recipe.sound, _SAMPLE_RATE), _sound(rate)
            for number, frame in enumerate(_frames(round(shot_s * rate), n_shots, take)):
                sized = frame.reformat(stream.width, height, recipe.pixels)
                sized.pts, sized.time_base, sized.pict_type = number, Fraction(1, rate), 0
                container.mux(stream.encode(sized) + sound.encode(next(noise)))
            container.mux(stream.encode() + sound.encode())
        draft.rename(path)
    return path


def repeated(source, times):
    """A long, silent video that plays the source again and again, without re-encoding."""
    path = source.with_stem(f"{source.stem}-{times}-times")
    if not path.exists():
        with av.open(draft := path.with_suffix(".draft"), "w", format="mp4") as container:
            with av.open(source) as original:
                stream = container.add_stream_from_template(original.streams.video[0])
                length = original.streams.video[0].duration
            for turn in range(times):
                with av.open(source) as original:
                    for packet in (each for each in original.demux(video=0) if each.size):
                        packet.pts += turn * length
                        packet.dts += turn * length
                        packet.stream = stream
                        container.mux(packet)
        draft.rename(path)
    return path


def _frames(frames_a_shot, n_shots, first_take):
    for name, start in islice(cycle(_TAKES), first_take, first_take + n_shots):
        with av.open(DATA / "edited" / name) as container:
            take = list(islice(container.decode(video=0), start, start + 100))
        yield from islice(cycle(take + take[-2:0:-1]), frames_a_shot)  # There and back.


def _sound(rate):
    """The first take's own track, in stereo and looped, a frame's length at a time."""
    resampler = av.AudioResampler("s16p", "stereo", _SAMPLE_RATE)
    with av.open(DATA / "edited" / _TAKES[0][0]) as container:
        heard = (each for frame in container.decode(audio=0) for each in resampler.resample(frame))
        track = np.hstack([each.to_ndarray() for each in heard])
    length = _SAMPLE_RATE // rate
    for start in cycle(range(0, track.shape[1] - length, length)):
        frame = av.AudioFrame.from_ndarray(track[:, start : start + length].copy(), "s16p")
        frame.sample_rate = _SAMPLE_RATE
        yield frame
