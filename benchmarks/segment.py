"""The cost of segmenting, beside a bare decode, 0.1.0 and PySceneDetect (see its peer module)."""

import argparse
import math
from functools import partial
from itertools import accumulate
from pathlib import Path
from unittest.mock import patch

import av
import cv2

from benchmarks import footage, released, scenedetect_peer
from benchmarks.measure import DATA, cpu_seconds, print_table
from shotrank.media.segment import Segmenter
from shotrank.media.shots import Window

CLIPS = {
    "720p H.264": lambda: footage.edited(720),
    "720p H.264, fixed keyframes": lambda: footage.edited(720, "h264-fixed", shot_s=4.3),
    "720p H.264, one long take": lambda: footage.edited(720, shot_s=24, n_shots=1),
    "720p H.264, no B-frames": lambda: DATA / "edited/bigbuckbunny.mp4",
    "1080p H.264": lambda: footage.edited(1080),
    "1080p HEVC": lambda: footage.edited(1080, "hevc", 24),
    "1080p HEVC, HDR, from a phone": lambda: DATA / "awkward/phone_hlg10_edit_list.mp4",
    "XDCAM HD422": lambda: footage.edited(1080, "xdcam"),
    "1080p ProRes 422": lambda: footage.edited(1080, "prores"),
    "1080p DNxHR SQ": lambda: footage.edited(1080, "dnxhr"),
    "DV": lambda: footage.edited(576, "dv"),
    "720p VP8": lambda: DATA / "edited/big_buck_bunny_0_30.webm",
    "480p H.264, fast cutting": lambda: DATA / "cuts/ngc.mp4",
}
ROUNDS = 2

_IN_THE_RELEASE = """
import sys, time, cv2
from shotrank.media.segment import Segmenter
cv2.setNumThreads(1)
for path in sys.argv[1:]:
    start = time.process_time()
    with open(path, "rb") as file, Segmenter(file) as segmenter:
        list(segmenter.shots())
print(time.process_time() - start)
"""
_WARM_UP = DATA / "edited/bikes.mp4"


def bare_decode(path: Path) -> None:
    with av.open(path) as container:
        stream = container.streams.video[0]
        stream.codec_context.thread_count = 1
        for _ in container.decode(stream):
            pass


def segment(path: Path) -> list[Window]:
    with path.open("rb") as file, Segmenter(file) as segmenter:
        return list(segmenter.windows())


def boundaries(path: Path) -> list[int]:
    spans = [window.span for window in segment(path)]
    firsts = accumulate((span.frames for span in spans), initial=0)
    return [first for first, span in zip(firsts, spans, strict=False) if span.starts_shot]


def skimming_from(side_px: float):
    return patch("shotrank.media.segment.SKIM_FROM_PX", side_px)


def measure(path: Path, with_peer: bool) -> list[object]:
    with skimming_from(math.inf):
        exact = boundaries(path)
    same = "yes" if boundaries(path) == exact else "NO"
    work = [partial(cpu_seconds, partial(task, path), repeats=1) for task in (segment, bare_decode)]
    work.append(partial(released.printed_by, _IN_THE_RELEASE, _WARM_UP, path))
    for backend in ("opencv", "pyav") if with_peer else ():
        work.append(lambda backend=backend: scenedetect_peer.detect([path], backend)[0][1])
    # Taking turns spreads the machine's moods evenly over the contenders.
    rounds = [[timer() for timer in work] for _ in range(ROUNDS)]
    ours_s, bare_s, released_s, *peer_s = map(min, zip(*rounds, strict=True))
    speed_up = min(peer_s) / ours_s if with_peer else "not run"
    return [ours_s / bare_s, released_s / ours_s, speed_up, same]


def main(clips: list[str]) -> None:
    cv2.setNumThreads(1)
    with_peer = scenedetect_peer.is_installed()
    header = ["Clip", "Cost over bare decode", "Speed over 0.1.0", "Over PySceneDetect"]
    print_table(
        [*header, "Boundaries as from every frame"],
        ([title, *measure(CLIPS[title](), with_peer)] for title in clips or CLIPS),
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clips", nargs="*", choices=CLIPS)
    main(**vars(parser.parse_args()))
