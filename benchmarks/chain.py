"""The whole ingest chain with 100 concepts, beside its peers, in CPU time on one core.

The concepts are random models of ten detectors over real vocabularies, so that between them
they need every feature of the default set. The peers are 0.1.0, by its own edition of this
benchmark; PySceneDetect finding the cuts alone; and, with `--siglip`, decoding with one SigLIP-base
embedding a second in torch.
"""

import argparse
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from unittest.mock import patch

import av
import cv2
from threadpoolctl import threadpool_limits

from benchmarks import footage, generated, released, scenedetect_peer
from benchmarks.measure import cpu_seconds, print_table
from benchmarks.segment import bare_decode
from benchmarks.torch_peer import embed_each_second
from shotrank import Collection
from shotrank.evidence import codes
from shotrank.jobs.runner import Runner
from shotrank.learning.scoring import Scorer
from shotrank.media import images
from shotrank.media.segment import Segmenter
from shotrank.store import vocabularies
from shotrank.store.store import Store
from tests.footage import make_labelled_clips

CLIPS = {
    "240p H.264": {"height": 240},
    "480p H.264": {"height": 480},
    "DV": {"height": 576, "codec": "dv"},
    "720p H.264": {"height": 720},
    "720p H.264, 60 fps": {"height": 720, "rate": 60},
    "720p VP9, 30 fps": {"height": 720, "codec": "vp9", "rate": 30},
    "720p H.264, 1 s shots": {"height": 720, "shot_s": 1, "n_shots": 24},
    "720p H.264, one long take": {"height": 720, "shot_s": 24, "n_shots": 1},
    "1080p H.264": {"height": 1080},
    "1080p HEVC, 24 fps": {"height": 1080, "codec": "hevc", "rate": 24},
    "XDCAM HD422": {"height": 1080, "codec": "xdcam"},
    "1080p ProRes 422": {"height": 1080, "codec": "prores"},
    "1080p DNxHR SQ": {"height": 1080, "codec": "dnxhr"},
    "4K H.264": {"height": 2160, "n_shots": 3},
}

_IN_THE_RELEASE = """
import pathlib, sys, cv2, threadpoolctl
from benchmarks.chain import Collection, chain_seconds, prepare
threadpoolctl.threadpool_limits(1)
cv2.setNumThreads(1)
folder, warm_up, path = map(pathlib.Path, sys.argv[1:])
with Collection(folder / "home") if folder.exists() else prepare(folder) as collection:
    chain_seconds(collection, [warm_up], repeats=1)
    print(chain_seconds(collection, [path], repeats=1)[0][0])
"""


def prepare(folder, n_concepts=100, **settings):
    """A collection with no footage of its own left, and many concepts."""
    collection = Collection(folder / "home", **settings)
    labels = make_labelled_clips(folder / "clips")
    collection.ingest(labels.parent)
    collection.labels.import_file(labels)
    collection.train()
    for concept in collection.concepts.list():
        collection.concepts.remove(concept.name)
    for video in collection.videos.list():
        collection.videos.remove(video.video_id)
    with collection.store.read() as db:
        generated.add_concepts(collection.store, n_concepts, vocabularies.current(db))
    return collection


@cache
def _runner(collection):
    """With a store of its own, as a worker has."""
    return Runner(Store(collection.settings, redoable=True))


def chain_seconds(collection, paths, repeats=2):
    """From enqueueing to ranked. Returns each run's CPU time, and the number of shots."""
    runner, times = _runner(collection), []
    for _ in range(repeats):
        start = time.process_time()
        collection.ingest(paths, wait=False)
        while runner.run_next(["ingest"]):
            pass
        times.append(time.process_time() - start)
        n_shots = collection.status().shots
        for path in paths:
            collection.videos.remove(path)
    return times, n_shots


@contextmanager
def timing_the_arithmetic():
    """Collects the CPU time of decoding, describing and scoring. The rest is bookkeeping."""
    spent_s = []

    def timed(work):
        def run(*arguments, **options):
            start = time.process_time()
            result = work(*arguments, **options)
            result = list(result) if isinstance(result, Iterator) else result
            spent_s.append(time.process_time() - start)
            return result

        return run

    with ExitStack() as stack:
        for owner, name in [
            (Segmenter, "__init__"),
            (Segmenter, "windows"),
            (images, "encode_view"),
            (codes, "compute_codes"),
            (Scorer, "score"),
        ]:
            stack.enter_context(patch.object(owner, name, timed(getattr(owner, name))))
        yield spent_s


def _beside_peers(collection, title, path, siglip):
    ours_s = min(chain_seconds(collection, [path])[0])
    cuts_s = min(scenedetect_peer.detect([path], backend)[0][1] for backend in ("opencv", "pyav"))
    folder, warm_up = collection.settings.home.parent / "released", _clip(240)
    released_s = released.printed_by(_IN_THE_RELEASE, folder, warm_up, path)
    siglip_s = cpu_seconds(lambda: embed_each_second(path), repeats=1) if siglip else None
    with av.open(path) as container:
        real_time = round(container.duration / 1e6 / ours_s)
    over_decode = ours_s / cpu_seconds(lambda: bare_decode(path), repeats=1)
    ratios = ours_s / cuts_s, released_s / ours_s, siglip_s / ours_s if siglip_s else "not run"
    return title, real_time, over_decode, *ratios


def _clip(height, take=0):
    return footage.edited(height, shot_s=5, n_shots=1, take=take)


def _overhead(collection, height):
    paths = [_clip(height, take) for take in range(3)]
    chain_seconds(collection, paths, repeats=1)
    with timing_the_arithmetic() as arithmetic_s:
        times, _ = chain_seconds(collection, paths, repeats=4)
    total_ms, rest_ms = (1000 * each / 12 for each in (sum(times), sum(times) - sum(arithmetic_s)))
    return f"{height}p", total_ms, rest_ms, f"{rest_ms / total_ms:.0%}"


def main(siglip):
    threadpool_limits(1)
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as scratch, prepare(Path(scratch)) as collection:
        print_table(
            ["5 s clips", "Chain, ms", "Queue, database and storage, ms", "Share"],
            (_overhead(collection, height) for height in (240, 480, 720, 1080)),
        )
        if scenedetect_peer.is_installed():
            if siglip:
                embed_each_second(_clip(240))
            header = ["Clip", "Times real time", "Cost over bare decode"]
            print_table(
                [*header, "Share of PySceneDetect's time", "Speed over 0.1.0", "Over SigLIP"],
                (
                    _beside_peers(collection, name, footage.edited(**how), siglip)
                    for name, how in CLIPS.items()
                ),
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--siglip", action="store_true")
    main(**vars(parser.parse_args()))
