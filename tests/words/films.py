"""Small videos with words."""

from fractions import Fraction

import av
import numpy as np

from shotrank.media.writing import write_video
from shotrank.store import words
from shotrank.words.cues import Cue, Word

_ASS_HEADER = b"[Script Info]\nScriptType: v4.00+\n[Events]\nFormat: Layer, Start, End, Text\n"


def write(collection, video, kind, cues, *span):
    video_id = collection.videos.get(video).video_id
    with collection.store.write("exclusive") as db:
        assert words.replace(db, video_id, kind, cues, *span)
    return video_id


def subtitled(path, codec, cues, offset_s=0):
    """Four seconds with a subtitle stream, given each cue's times and text."""
    with av.open(path, "w") as container:
        video = container.add_stream("libx264", rate=2, width=64, height=48)
        stream = container.add_stream(codec)
        stream.time_base = stream.codec_context.time_base = Fraction(1, 1000)
        stream.codec_context.subtitle_header = _ASS_HEADER
        stream.metadata["language"] = "fra"
        for at in range(8):
            frame = av.VideoFrame.from_ndarray(np.full((48, 64, 3), at, np.uint8))
            frame.pts = at + 2 * offset_s
            container.mux(video.encode(frame))
        container.mux(video.encode())
        for start_s, end_s, text in cues:
            data = text.encode()
            prefix = {"mov_text": len(data).to_bytes(2), "ass": b"0,0,Default,,0,0,0,,"}
            packet = av.Packet(prefix.get(codec, b"") + data)
            packet.stream, packet.time_base = stream, Fraction(1, 1000)
            packet.pts = packet.dts = round((start_s + offset_s) * 1000)
            packet.duration = round((end_s - start_s) * 1000)
            container.mux(packet)
    return path


def slideshow(path, seconds=10, n_shots=8, seed=0):
    """Shots of noise, each so many seconds long."""
    images = np.random.default_rng(seed).integers(256, size=(n_shots, 6, 8, 3), dtype=np.uint8)
    frames = images.repeat(8, axis=1).repeat(8, axis=2).repeat(seconds, axis=0)
    write_video(path, frames, 1)
    return path


def spoken(start_s, text):
    """A cue with a word every half second."""
    timed = (
        Word(start_s + at / 2, start_s + at / 2 + 0.4, f" {word}")
        for at, word in enumerate(text.split())
    )
    return Cue(start_s, start_s + len(text.split()) / 2, text, tuple(timed))
