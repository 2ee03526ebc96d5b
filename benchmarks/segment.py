"""The cost of segmenting, beside a bare decode and PySceneDetect (see scenedetect_peer.py)."""

from functools import partial
from pathlib import Path

import av
import cv2

from benchmarks import scenedetect_peer
from benchmarks.measure import DATA, cpu_seconds, print_table
from shotrank.media.images import encode_view
from shotrank.media.segment import Segmenter
from shotrank.media.shots import Shot

CLIPS = {
    "720p H.264": "edited/bigbuckbunny.mp4",
    "720p VP8": "edited/big_buck_bunny_0_30.webm",
    "1080p H.264": "edited/big_buck_bunny_1080p.mp4",
    "1080p HEVC, HDR": "awkward/phone_hlg10_edit_list.mp4",
    "480p H.264, fast cutting": "cuts/ngc.mp4",
}
ROUNDS = 3


def bare_decode(path: Path) -> None:
    with av.open(path) as container:
        stream = container.streams.video[0]
        stream.codec_context.thread_count = 1
        for _ in container.decode(stream):
            pass


def segment(path: Path) -> list[Shot]:
    with path.open("rb") as file, Segmenter(file) as segmenter:
        return list(segmenter.windows())


def measure(path: Path, with_peer: bool) -> list[object]:
    shots = segment(path)
    views = (item for shot in shots for item in shot.views.items())
    stored_kb = sum(len(encode_view(view, name)) for name, view in views) / 1000
    work = [partial(cpu_seconds, partial(task, path), repeats=1) for task in (segment, bare_decode)]
    for backend in ("opencv", "pyav") if with_peer else ():
        work.append(lambda backend=backend: scenedetect_peer.detect([path], backend)[0][1])
    # Taking turns spreads the machine's moods evenly over the contenders.
    rounds = [[timer() for timer in work] for _ in range(ROUNDS)]
    ours_s, bare_s, *peer_s = map(min, zip(*rounds, strict=True))
    frame_ms = 1000 * ours_s / sum(shot.frames for shot in shots)
    speed_up = min(peer_s) / ours_s if with_peer else "not run"
    return [frame_ms, ours_s / bare_s, speed_up, stored_kb / len(shots)]


def main() -> None:
    cv2.setNumThreads(1)
    with_peer = scenedetect_peer.is_installed()
    print_table(
        ["Clip", "ms a frame", "Cost over bare decode", "Speed over PySceneDetect", "KB a shot"],
        ([title, *measure(DATA / name, with_peer)] for title, name in CLIPS.items()),
    )


if __name__ == "__main__":
    main()
