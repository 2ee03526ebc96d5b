"""What segmenting a video gives, for modules that must not import a decoder."""

from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from shotrank.arrays import Image

CUTS_VERSION = 1
"""Raise this to have `reindex` cut stored videos anew."""

VIEW_PX = 320
"""The longer side of a keyframe."""


@dataclass(frozen=True)
class Shot:
    """A run of frames without a cut. Times are seconds from the video's first frame shown."""

    frames: int
    start_s: float
    end_s: float
    views: dict[str, "Image"]


@dataclass(frozen=True)
class VideoInfo:
    """A video's size as displayed, and what its header claims. A photo has no frame rate."""

    width: int
    height: int
    frame_rate: Fraction | None
    start_timecode: str | None
    duration_s: float | None
