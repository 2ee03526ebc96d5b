"""Small videos in which things are said and shown."""

import io
import subprocess
import wave
from fractions import Fraction

import av
import cv2
import numpy as np

from shotrank.transcribing.captions import letters
from tests.services import find_program
from tests.sql import query
from tests.transcribing.burning import Caption, burn

TINY = "openai/whisper-tiny"
HEARING = {"speech_model": TINY, "speech_language": "en"}
"""The tiny model cannot tell the language of two seconds of a synthetic voice."""

LENGTH_S = 12
SAID = {1.0: "Welcome to the United States.", 7.0: "Thank you for coming to the meeting."}
SHOWN = [
    Caption(1, 9, "Harbour festival", 0.14, y=0.2),
    Caption(2, 6, "Gate 13", 0.14, y=0.8),
    Caption(6, 10, "Gate 18", 0.14, y=0.8),
]

_RATE, _SAMPLE_RATE = 8, 22_050


def moving_pictures(length_s, captions):
    blobs = np.random.default_rng(0).integers(40, 200, size=(5, 8, 3), dtype=np.uint8)
    ground = cv2.resize(blobs, (320, 128), interpolation=cv2.INTER_CUBIC)
    for at in range(length_s * _RATE):
        yield burn(np.roll(ground, 3 * at, axis=1), captions, at / _RATE)


def spoken(text):
    """In 16 bits, at espeak-ng's own rate."""
    command = [find_program("espeak-ng"), "-v", "en-us", "-s", "150", "--stdout", text]
    with wave.open(io.BytesIO(subprocess.check_output(command))) as sound:
        return np.frombuffer(sound.readframes(sound.getnframes()), np.int16)


def write_talk(path, said=SAID, shown=SHOWN, length_s=LENGTH_S):
    """With `said` as None, it has no sound track."""
    with av.open(path, "w") as out:
        video = out.add_stream("libx264", _RATE, {"g": str(_RATE)}, width=320, height=128)
        video.codec_context.thread_count = 1
        packets = []
        if said is not None:
            track = out.add_stream("aac", _SAMPLE_RATE, layout="mono")
            sound = np.zeros((1, length_s * _SAMPLE_RATE), np.int16)
            for start_s, text in said.items():
                first, samples = round(start_s * _SAMPLE_RATE), spoken(text)
                sound[0, first : first + len(samples)] = samples
            frame = av.AudioFrame.from_ndarray(sound, "s16", "mono")
            frame.sample_rate, frame.pts = _SAMPLE_RATE, 0
            frame.time_base = Fraction(1, _SAMPLE_RATE)
            packets += [*track.encode(frame), *track.encode()]
        for at, image in enumerate(moving_pictures(length_s, shown)):
            picture = av.VideoFrame.from_ndarray(image, format="rgb24")
            picture.pts = at
            packets += video.encode(picture)
        out.mux(sorted([*packets, *video.encode()], key=lambda it: it.dts * it.time_base))
    return path


def rows(collection, kind):
    """Each row's start, end and text."""
    sql = "SELECT start_s, end_s, text FROM video_text WHERE kind = :kind ORDER BY start_s, text"
    return query(collection, sql, kind=kind)


def plain(found):
    """The rows' texts without case and punctuation, in which a model is free."""
    return [letters(text) for *_, text in found]


def rounded(found):
    return [(round(start_s), round(end_s), text) for start_s, end_s, text in found]


AS_SHOWN = [caption[:3] for caption in SHOWN]
AS_SAID = plain(SAID.items())
