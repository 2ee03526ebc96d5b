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
        "video_id": str(source),
        "length_s": 7200.0 if rate else 0.0,
        "size_px": (160, 48),
        "view": lambda name: (
            np.full((90, 160, 3), colours[name], np.uint8) if name in colours else None
        ),
        "open": open_media,
    }
    own = defaults | fields
    peak = {"peak_start_s": own["start_s"], "peak_end_s": own["end_s"], "present": True}
    cut = {"title": own["concept"], "in_s": own["start_s"], "out_s": own["end_s"]}
    return Excerpt(**peak | cut | own)


def write_tape(path, layouts=("stereo",), rate=25, seconds=3, codec="pcm_s16le", **tags):
    """Numbered frames, and a tone of 400 Hz times its number, from 1, in each channel."""
    with av.open(str(path), "w") as container:
        video = container.add_stream("mpeg2video" if rate <= 60 else "libx264", rate)
        video.codec_context.width, video.codec_context.height = 160, 48
        (container if path.suffix == ".mxf" else video).metadata.update(tags)
        sounds = [container.add_stream(codec, 48_000, layout=layout) for layout in layouts]
        for number in range(round(seconds * rate)):
            bars = np.repeat(number >> np.arange(BITS) & 1, 16).astype(np.uint8) * 255
            container.mux(video.encode(av.VideoFrame.from_ndarray(np.tile(bars, (48, 1)), "gray")))
            ticks, first = np.arange(*(round(n * 48_000 / rate) for n in (number, number + 1))), 1
            for stream, layout in zip(sounds, layouts, strict=True):
                numbers = np.arange(first, first := first + stream.codec_context.channels)
                waves = np.sin(2 * np.pi * 400 * np.outer(ticks, numbers) / 48_000) / 4
                chunk = av.AudioFrame.from_ndarray(waves.reshape(1, -1).astype("f4"), "flt", layout)
                chunk.sample_rate, chunk.pts = 48_000, int(ticks[0])
                container.mux(stream.encode(chunk))
        for stream in (video, *sounds):
            container.mux(stream.encode(None))
    return path


def read_tones(path):
    """For each sound track, the number of the tone in each of its channels."""
    with av.open(str(path)) as container:
        frames = {stream.index: [] for stream in container.streams.audio}
        for packet in container.demux(*container.streams.audio):
            frames[packet.stream_index] += [frame.to_ndarray() for frame in packet.decode()]
    spectra = (abs(np.fft.rfft(np.hstack(own), 48_000)) for own in frames.values())
    return [(spectrum.argmax(axis=1) / 400).round().astype(int).tolist() for spectrum in spectra]
