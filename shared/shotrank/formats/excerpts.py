"""A shot or a pick with all that an export needs of it, and the names that exports give it."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from datetime import datetime
from fractions import Fraction
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, BinaryIO
from urllib.parse import quote, unquote, urlsplit

from shotrank.sources.names import scheme

if TYPE_CHECKING:
    from shotrank.arrays import Image

PHOTO_S = 2.0
"""How long a photo is held in a reel or a timeline."""

_MAX_NAME_BYTES = 80
_URL_MARKS = "%:/?#[]@!$&'()*+,;="


@dataclass(frozen=True, kw_only=True)
class Entry:
    """A place in the list that is exported. A pick is all peak."""

    title: str
    """The list's: a concept, a bin or a search."""
    concept: str | None
    rank: int
    score: float | None
    shot_id: str
    video_id: str
    start_s: float
    end_s: float
    peak_start_s: float
    peak_end_s: float
    present: bool | None = None
    model_version: int | None = None
    wrong: bool = False


@dataclass(frozen=True, kw_only=True)
class Excerpt(Entry):
    source: str
    """An absolute path, or a URL without credentials."""
    in_s: float
    out_s: float
    """The peak with its handles, which is what is cut."""
    first_frame: int
    last_frame: int
    frame_rate: Fraction | None
    """None for a photo."""
    start_timecode: str | None
    """That of the video's first frame, if the file embeds one."""
    length_s: float
    """The whole video's."""
    size_px: tuple[int, int]
    reel: str | None = None
    channels: Sequence[int] = ()
    """How many each of the file's sound streams has."""
    sample_rate: int | None = None
    keys: Sequence[str] = ()
    metadata: Mapping[str, str] = field(default_factory=dict)
    recorded_at: datetime | None = None
    ingested_at: datetime | None = None
    view: Callable[[str], Image | None]
    """Loads a stored view by name."""
    open: Callable[[], AbstractContextManager[tuple[BinaryIO, float]]]
    """Opens the media, and gives the time, counted like `start_s`, of that file's first frame."""
    on_progress: Callable[[float], object] = float
    """Slow writers tell it often how many of its seconds they have done. It may stop them."""

    @property
    def duration_s(self) -> float:
        return self.out_s - self.in_s if self.frame_rate else PHOTO_S

    @property
    def caption(self) -> str:
        score = "" if self.score is None else f" ({self.score:.3f})"
        return f"{self.title} #{self.rank}{score}{', marked wrong' if self.wrong else ''}"

    @property
    def file_name(self) -> str:
        is_url = scheme(self.source) not in ("", "s3")
        path = unquote(urlsplit(self.source).path) if is_url else self.source
        return PurePosixPath(path).name or self.source

    @property
    def url(self) -> str:
        """In a path or an object's key, # and % are ordinary characters."""
        if not scheme(self.source):
            return f"file://{quote(self.source)}"
        return quote(self.source, ":/" if scheme(self.source) == "s3" else _URL_MARKS)


def group_by(
    excerpts: Iterable[Excerpt], key: Callable[[Excerpt], str]
) -> dict[str, list[Excerpt]]:
    """Groups and their members keep the order in which they came."""
    groups: dict[str, list[Excerpt]] = {}
    for excerpt in excerpts:
        groups.setdefault(key(excerpt), []).append(excerpt)
    return groups


def printable(text: str) -> str:
    """Text without what XML forbids, or a reader could take for the end of a line."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]", " ", text)


def one_line(text: str) -> str:
    return " ".join(printable(text).split())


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
