"""What segmenting a video gives, for modules that must not import a decoder."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from fractions import Fraction
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self, TypedDict

if TYPE_CHECKING:
    from shotrank.arrays import Image

CUTS_VERSION = 1
"""Raise this to have `reindex` cut stored videos anew."""

WINDOWS_VERSION = 1
"""Raise this to have `reindex` divide stored shots into windows anew."""

Sense = Literal["picture", "sound"]

VIEW_PX = 320
"""The longer side of a keyframe."""


class Span(NamedTuple):
    """Where a window lies. Times are seconds from the video's first frame shown.

    Attributes:
        frames, start_s, end_s: What it stands for. Each frame belongs to one window.
        peak_start_s, peak_end_s: What it shows, which may overlap its neighbours.
        starts_take: Whether it follows a cut. A long take's split starts only a shot.
    """

    frames: int
    start_s: float
    end_s: float
    peak_start_s: float
    peak_end_s: float
    starts_shot: bool = True
    starts_take: bool = True
    ends_shot: bool = True

    @classmethod
    def of(cls, stored: Sequence[Any]) -> Self:
        """From all its values, or from the frames, start and end of a whole shot."""
        return cls(*stored) if len(stored) > 3 else cls(*stored, *stored[1:])

    @classmethod
    def of_shot(cls, windows: Sequence[Span]) -> Self:
        frames = sum(window.frames for window in windows)
        return cls.of((frames, windows[0].start_s, windows[-1].end_s))

    def within(self, start_s: float, end_s: float) -> Self:
        """With a peak that keeps to its shot, although it saw across a split."""
        peak_s = max(self.peak_start_s, start_s), min(self.peak_end_s, end_s)
        return self._replace(peak_start_s=peak_s[0], peak_end_s=peak_s[1])


class Window(NamedTuple):
    """What is described and scored: a few seconds of a long shot, or all of a short one."""

    span: Span
    views: Mapping[str, Any]


def runs[Item](items: Iterable[Item], starts_one: Callable[[Item], bool]) -> Iterator[list[Item]]:
    """Group consecutive items, such as windows into their shots."""
    run: list[Item] = []
    for item in items:
        if run and starts_one(item):
            yield run
            run = []
        run.append(item)
    if run:
        yield run


@dataclass(frozen=True)
class Shot:
    """A run of frames without a cut, with views of all of it."""

    frames: int
    start_s: float
    end_s: float
    views: dict[str, Image]


class Header(TypedDict):
    """The name of the tape or card that a file came from, and each sound stream's channels."""

    reel: str | None
    channels: list[int]
    sample_rate: int | None


@dataclass(frozen=True)
class VideoInfo:
    """A video's size as displayed, and what its header claims. A photo has no frame rate."""

    width: int
    height: int
    frame_rate: Fraction | None
    start_timecode: str | None
    duration_s: float | None
    has_subtitles: bool = False
    recorded_at: datetime | None = None
    header: Header | None = None
