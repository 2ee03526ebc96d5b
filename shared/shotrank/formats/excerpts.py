"""A ranked shot with all that an export needs of it, and the names that exports give it."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from fractions import Fraction
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, BinaryIO
from urllib.parse import unquote, urlsplit

if TYPE_CHECKING:
    from shotrank.arrays import Image

PHOTO_S = 2.0
"""How long a photo is held in a reel or a timeline."""

_MAX_NAME_BYTES = 80


@dataclass(frozen=True)
class Excerpt:
    concept: str
    rank: int
    score: float
    shot_id: str
    source: str
    """An absolute path, or a URL without credentials."""
    start_s: float
    end_s: float
    peak_start_s: float
    peak_end_s: float
    """The shot's best stretch, which is what is played, cut and captioned."""
    present: bool
    first_frame: int
    last_frame: int
    frame_rate: Fraction | None
    """None for a photo."""
    start_timecode: str | None
    """That of the video's first frame, if the file embeds one."""
    model_version: int | None
    view: Callable[[str], Image | None]
    """Loads a stored view by name."""
    open: Callable[[], AbstractContextManager[tuple[BinaryIO, float]]]
    """Opens the media, and gives the time, counted like `start_s`, of that file's first frame."""
    fault: str | None = None
    """Why `source` does not hold the shot any more, if that is so."""

    @property
    def duration_s(self) -> float:
        return self.peak_end_s - self.peak_start_s if self.frame_rate else PHOTO_S

    @property
    def is_remote(self) -> bool:
        return not self.source.startswith("/") and "://" in self.source

    @property
    def file_name(self) -> str:
        path = unquote(urlsplit(self.source).path) if self.is_remote else self.source
        return PurePosixPath(path).name or self.source


def group_by(
    excerpts: Iterable[Excerpt], key: Callable[[Excerpt], str]
) -> dict[str, list[Excerpt]]:
    """Groups and their members keep the order in which they came."""
    groups: dict[str, list[Excerpt]] = {}
    for excerpt in excerpts:
        groups.setdefault(key(excerpt), []).append(excerpt)
    return groups


def one_line(text: str) -> str:
    """Text without anything that a reader could take for the end of a line."""
    return " ".join(re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", " ", text).split())


def clock(time_s: float) -> str:
    """hh:mm:ss.fff"""
    seconds, milliseconds = divmod(round(time_s * 1000), 1000)
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}.{milliseconds:03}"


class FileNames:
    """Hands out names that are distinct, and safe in any file system or shell."""

    def __init__(self) -> None:
        self._taken: set[str] = set()

    def new(self, *parts: str, suffix: str) -> str:
        stem = "_".join(map(_safe, parts))
        if re.fullmatch(r"con|prn|aux|nul|com\d|lpt\d", stem.partition(".")[0], re.IGNORECASE):
            stem = f"_{stem}"  # Windows keeps these names for devices.
        suffix = f".{_safe(suffix)[:8]}"
        name, copies = stem + suffix, 1
        while name.casefold() in self._taken:
            copies += 1
            name = f"{stem}-{copies}{suffix}"
        self._taken.add(name.casefold())
        return name


def _safe(text: str) -> str:
    kept = "".join(
        char if unicodedata.category(char)[0] in "LMN" or char in "_." else " "
        for char in unicodedata.normalize("NFC", text)
    )
    words = "-".join(kept.split()).encode()[:_MAX_NAME_BYTES].decode(errors="ignore")
    return words.strip(".-") or "unnamed"
