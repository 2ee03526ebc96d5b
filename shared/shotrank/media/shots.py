"""What segmenting a video gives, for modules that must not import a decoder."""

from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from shotrank.arrays import Image

VIEWS_VERSION = 1
"""Raise this when boundaries or the pixels of a view change, so that footage is reindexed."""

VIEW_PX = 320
"""The longer side of a keyframe."""

_VIDEO_SUFFIXES = (
    ".3g2 .3gp .asf .avi .divx .dv .f4v .flv .gif .m2t .m2ts .m2v .m4v .mkv .mov .mp4 .mpeg .mpg "
    ".mts .mxf .ogv .qt .rm .rmvb .ts .vob .webm .wmv .y4m"
)
_PHOTO_SUFFIXES = ".avif .bmp .heic .heif .jfif .jpeg .jpg .png .tif .tiff .webp"
MEDIA_SUFFIXES = frozenset(_VIDEO_SUFFIXES.split() + _PHOTO_SUFFIXES.split())
"""Which files of a folder to ingest. How a file is read depends on its content alone."""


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
