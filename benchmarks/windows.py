"""What a minute of footage costs to ingest: still, busy, or cut every four seconds.

python -m benchmarks.windows
"""

import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks.measure import print_table
from shotrank import Collection
from shotrank.demo import FRAME_RATE
from tests.footage import make_labelled_clips
from tests.media.cameras import SIZE, clocked, flickering, noisy, room
from tests.media.footage import encode, scene

RUNS = 3


def minutes():
    frames = 60 * FRAME_RATE - 1
    still = room(60, rate=FRAME_RATE)[:frames]
    yield "Still, with noise", noisy(still, 4)
    disturbed = noisy(flickering(still, gain=0.06), 8)
    yield "Still, with noise, flicker and a clock", clocked(disturbed, rate=FRAME_RATE)
    yield "One busy take", noisy(scene(1, frames, SIZE, speed=2), 4)
    shots = [image for seed in range(15) for image in scene(seed, 4 * FRAME_RATE, SIZE, speed=2)]
    yield "Shots of 4 s", noisy(shots[:frames], 4)


def measure(collection, path):
    """CPU seconds and kilobytes of blobs."""
    blobs = collection.settings.home / "blobs"
    before, start_s = set(blobs.rglob("*")), time.process_time()
    collection.ingest(path)
    spent_s = time.process_time() - start_s
    n_bytes = sum(it.stat().st_size for it in set(blobs.rglob("*")) - before if it.is_file())
    collection.videos.remove(path)
    return spent_s, n_bytes / 1000


def main():
    with tempfile.TemporaryDirectory() as scratch:
        labels = make_labelled_clips(Path(scratch, "clips"))
        with Collection(Path(scratch, "home"), concurrency=0) as collection:
            collection.ingest(labels.parent)
            collection.labels.import_file(labels)
            collection.train(selection="none")  # So that every feature is computed.
            rows = []
            for name, images in minutes():
                path = Path(scratch, "minute.mp4")
                path.write_bytes(encode(images, rate=FRAME_RATE, options={"preset": "veryfast"}))
                runs = [measure(collection, path) for _ in range(RUNS + 1)][1:]
                rows.append((name, median(spent_s for spent_s, _ in runs), round(runs[0][1])))
    shots = np.array(rows[-1][1:])
    header = ["A minute at 320x240", "CPU, s", "Stored, KB", "CPU against 4 s shots", "Storage"]
    print_table(header, ([*row, *(row[1:] / shots).tolist()] for row in rows))


if __name__ == "__main__":
    main()
