"""Edited footage in several sizes, rates and codecs, made from clips that nothing was tuned on."""

import tempfile
from fractions import Fraction
from itertools import cycle, islice
from pathlib import Path

import av

from benchmarks.measure import DATA

CACHE = Path(tempfile.gettempdir(), "shotrank-benchmark-footage")

# Single takes, as a file and its first frame.
_TAKES = [("bigbuckbunny.mp4", 0), ("cityCC0.mpg", 0), ("big_buck_bunny_1080p.mp4", 110)]
_OPTIONS = {
    "libx264": {"preset": "veryfast"},
    "libx265": {"preset": "ultrafast", "x265-params": "log-level=none"},
    "libvpx-vp9": {"deadline": "realtime", "cpu-used": "8"},
    "mpeg2video": {},
}
_BITS_A_PIXEL = 0.07  # About 3.6 Mbit/s at 1080p25, as streaming services use.


def edited(height, codec="libx264", rate=25, shot_s=4.0, n_shots=6, take=0):
    """The path of a 16:9 video of so many shots, which is encoded on first use."""
    path = CACHE / f"{height}p{rate}-{codec}-{n_shots}x{shot_s:g}s-{take}.mp4"
    if not path.exists():
        CACHE.mkdir(exist_ok=True)
        with av.open(draft := path.with_suffix(".draft"), "w", format="mp4") as container:
            stream = container.add_stream(codec, rate, _OPTIONS[codec])
            stream.width, stream.height = 2 * round(height * 8 / 9), height
            stream.bit_rate = int(_BITS_A_PIXEL * stream.width * height * rate)
            stream.gop_size = 2 * rate
            for number, frame in enumerate(_frames(round(shot_s * rate), n_shots, take)):
                sized = frame.reformat(stream.width, height, "yuv420p")
                sized.pts, sized.time_base, sized.pict_type = number, Fraction(1, rate), 0
                container.mux(stream.encode(sized))
            container.mux(stream.encode())
        draft.rename(path)
    return path


def repeated(source, times):
    """A long video that plays the source again and again, without re-encoding."""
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
