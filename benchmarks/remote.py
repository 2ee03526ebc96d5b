"""The bytes that an ingest and a clip fetch from a web server and from S3."""

import argparse
import os
import tempfile
from pathlib import Path

import av
import numpy as np

from benchmarks.measure import print_table
from shotrank import Collection
from shotrank_workers.web.playback import Clips
from tests.meter import Relay, WebFiles
from tests.services import S3
from tests.sql import query

FORMS = {
    "MP4, index first": ("first.mp4", {"movflags": "+faststart"}),
    "MP4, index last": ("last.mp4", {}),
    "MXF": ("tape.mxf", {}),
    "MPEG-TS": ("broadcast.ts", {}),
}
RATE, HERTZ, SHOT_S, CLIP_S = 25, 48_000, 6, 2


def write(path, options, seconds):
    """MPEG-2 with sound. Grain gives a small picture, which is cheap to cut, a real bit rate."""
    random = np.random.default_rng(0)
    grains = random.integers(24, size=(7, 144, 256), dtype=np.uint8)
    with av.open(path, "w", options=options) as file:
        video = file.add_stream("mpeg2video", RATE, {"g": "12", "bf": "2", "qmax": "3"})
        encoder = video.codec_context
        encoder.width, encoder.height, encoder.bit_rate = 256, 144, 4_000_000
        sound = file.add_stream("pcm_s16le" if path.suffix == ".mxf" else "mp2", HERTZ)
        for number in range(seconds * RATE):
            if number % (SHOT_S * RATE) == 0:
                scene = random.integers(230, size=(9, 16), dtype=np.uint8)
                scene = scene.repeat(16, 0).repeat(16, 1)
            file.mux(video.encode(av.VideoFrame.from_ndarray(scene + grains[number % 7], "gray")))
            chunk = av.AudioFrame.from_ndarray(np.zeros((1, 2 * HERTZ // RATE), np.int16))
            chunk.sample_rate, chunk.pts = HERTZ, number * HERTZ // RATE
            file.mux(sound.encode(chunk))
        file.mux(video.encode() + sound.encode())
    return path.read_bytes()


def measure(folder, url, meter, size, seconds):
    """Whole and in three parts, over the size; then a clip from late in it, in MB and as that."""
    shares = []
    for part_s in seconds, seconds / 3:
        with Collection(tempfile.mkdtemp(dir=folder), part_s=part_s, concurrency=0) as collection:
            meter.take()
            assert not collection.ingest(url).failed
            shares.append(f"{meter.take() / size:.3f}")
            parts = query(collection, "SELECT id FROM jobs WHERE kind = 'part'")
            assert len(parts) == (3 if part_s < seconds else 0)
            shot = collection.videos.shots(url)[-4]
            Clips(collection).get(shot.shot_id, 0, shot.start_s + 1, shot.start_s + 1 + CLIP_S)
    clip = meter.take()
    return *shares, clip / 1e6, clip / size


def rows(folder, seconds):
    with WebFiles() as web, S3() as s3, Relay(s3.port) as relay:
        bucket = s3.filesystem()
        os.environ.update(s3.variables | {"AWS_ENDPOINT_URL": relay.url})
        for form, (name, options) in FORMS.items():
            data = write(folder / name, options, seconds)
            bucket.pipe_file(f"footage/{name}", data)
            places = ("HTTP", web.put(name, data), web), ("S3", f"s3://footage/{name}", relay)
            for server, url, meter in places:
                yield (
                    form,
                    server,
                    len(data) / 1e6,
                    *measure(folder, url, meter, len(data), seconds),
                )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=120, help="The length of each video.")
    with tempfile.TemporaryDirectory() as scratch:
        header = "File", "From", "MB", "Ingest / size", "In parts / size"
        print_table(
            [*header, f"A {CLIP_S} s clip, MB", "Clip / size"],
            rows(Path(scratch), parser.parse_args().seconds),
        )
