"""PySceneDetect's adaptive detector, run by an interpreter of its own.

It brings an OpenCV wheel that would overwrite ours, so install it apart:

    python -m venv /tmp/scenedetect && /tmp/scenedetect/bin/pip install scenedetect av
    export SHOTRANK_BENCHMARK_SCENEDETECT=/tmp/scenedetect/bin/python
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

VARIABLE = "SHOTRANK_BENCHMARK_SCENEDETECT"


def is_installed() -> bool:
    if VARIABLE not in os.environ:
        print(f"Leaving out {__doc__}", file=sys.stderr)
    return VARIABLE in os.environ


def detect(paths: list[Path], backend: str = "opencv") -> list[tuple[list[int], float]]:
    """Each video's boundaries and the CPU seconds that they took, start-up left out."""
    command = [os.environ[VARIABLE], "-P", __file__, backend, *map(str, paths)]
    one_thread = {**os.environ, "OPENCV_FFMPEG_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1"}
    return json.loads(subprocess.check_output(command, env=one_thread))


def _detect_here(path: str, backend: str) -> tuple[list[int], float]:
    import scenedetect

    start = time.process_time()
    options = {"threading_mode": "NONE"} if backend == "pyav" else {}
    manager = scenedetect.SceneManager()
    manager.add_detector(scenedetect.AdaptiveDetector())
    manager.detect_scenes(scenedetect.open_video(path, backend=backend, **options))
    found = [first.frame_num for first, _ in manager.get_scene_list()[1:]]
    return found, time.process_time() - start


if __name__ == "__main__":
    print(json.dumps([_detect_here(path, sys.argv[1]) for path in sys.argv[2:]]))
