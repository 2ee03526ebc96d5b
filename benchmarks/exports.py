"""Exporting 2,000 picks of 200 tapes as tables and timelines, and HD clips beside `ffmpeg`.

    python -m benchmarks.exports

Times are CPU seconds of all threads, the least of three. It needs `ffmpeg` on the path.
"""

import os
import subprocess
import tempfile
from functools import partial
from pathlib import Path

from shotrank import Collection
from tests.formats.footage import write_tape

TAPES, PICKS_EACH = 200, 10
CLIP_STARTS_S, CLIP_S = (1, 6, 11), 3


def cpu_s(work):
    def once():
        before = sum(os.times()[:4])
        work()
        return sum(os.times()[:4]) - before

    return min(once() for _ in range(3))


def ffmpeg(*arguments):
    subprocess.run(["ffmpeg", "-v", "error", "-y", *map(str, arguments)], check=True)


def lists(collection, folder):
    for number in range(TAPES):
        write_tape(
            folder / f"{number}.mov",
            seconds=0.6,
            timecode=f"01:{number % 60:02}:{number // 60:02}:00",
        )
    collection.ingest(folder)
    for shot in collection.browse.shots(n=TAPES, one_per_video=True):
        for frame in range(PICKS_EACH):
            collection.bins.add("list", shot.shot_id, frame / 25, (frame + 4) / 25)
    for format in ("csv", "edl", "xml", "otio"):
        export = partial(collection.export, bin="list", path=folder / f"out.{format}", handles=1)
        print(f"{export():,} picks as {format}: {cpu_s(export):.2f} s")


def clips(collection, folder):
    tape = folder / "hd.mp4"
    pictures, sound = "testsrc2=r=25:d=15:s=1920x1080", "sine=r=48000:d=15"
    ffmpeg(
        *("-f", "lavfi", "-i", pictures, "-f", "lavfi", "-i", sound, "-ac", 2),
        *("-preset", "veryfast", "-g", 25, tape),
    )
    collection.ingest(tape)
    for start_s in CLIP_STARTS_S:
        collection.bins.add(
            "hd", collection.videos.shots(tape)[0].shot_id, start_s, start_s + CLIP_S
        )

    def peer():
        for start_s in CLIP_STARTS_S:
            like_ours = "-preset", "faster", "-crf", 18, "-bf", 0, "-threads", 4, "-b:a", "160k"
            ffmpeg("-ss", start_s, "-t", CLIP_S, "-i", tape, *like_ours, folder / "peer.mp4")

    own_s = cpu_s(partial(collection.export, bin="hd", path=folder / "out.zip"))
    print(f"{len(CLIP_STARTS_S)} clips of {CLIP_S} s: {own_s:.2f} s; ffmpeg: {cpu_s(peer):.2f} s")


def main():
    for measure in (lists, clips):
        with (
            tempfile.TemporaryDirectory() as scratch,
            Collection(Path(scratch, "home"), concurrency=0) as collection,
        ):
            (folder := Path(scratch, "tapes")).mkdir()
            measure(collection, folder)


if __name__ == "__main__":
    main()
