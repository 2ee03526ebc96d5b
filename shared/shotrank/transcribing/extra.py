"""What a machine needs to hear and to read."""

import os
from importlib.util import find_spec

from shotrank.errors import UnfitWorkerError

_EXTRA = ("faster_whisper", "rapidocr", "onnxruntime")


def is_installed() -> bool:
    return all(map(find_spec, _EXTRA))


def require_extra(*also: str) -> None:
    if not (is_installed() and all(map(find_spec, also))):
        raise UnfitWorkerError(
            "Speech and on-screen text need the `transcribe` extra. "
            "In shotrank's folder, run: pip install '.[transcribe]'"
        )


def threads() -> int:
    """One in a supervised process. Zero leaves the choice to the library."""
    return int(os.environ.get("OMP_NUM_THREADS") or 0)
