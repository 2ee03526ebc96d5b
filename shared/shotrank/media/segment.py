"""One pass over a file that finds its shots and gathers their views."""

from collections.abc import Callable, Iterator, Sequence
from typing import BinaryIO, Self

from shotrank.media.cutting import WHOLE, shots_of
from shotrank.media.photos import read_photo
from shotrank.media.shots import Shot
from shotrank.media.video import Video


def _ignore(seconds: float) -> None:
    pass


class Segmenter:
    """Cuts a video or a photo into shots.

    Raises UnreadableMediaError if the file holds no picture. An OSError from the file itself
    passes through, since trying again may help.

    Attributes:
        info: The size as displayed, and what the header claims.
        damage: After `shots` has run, what was missing or could not be decoded, if anything.
    """

    def __init__(self, file: BinaryIO) -> None:
        self.damage: str | None = None
        self._video: Video | None = None
        if photo := read_photo(file):
            self.info, self._keyframe = photo
        else:
            self._video = Video(file)
            self.info = self._video.info

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._video:
            self._video.close()

    def parts(self, length_s: float) -> list[tuple[float, float]]:
        """Time ranges that workers can share, or the whole if sharing could change the result."""
        return [WHOLE]

    def shots(
        self,
        part: tuple[float, float] = WHOLE,
        *,
        first_frames: Sequence[int] | None = None,
        on_progress: Callable[[float], None] = _ignore,
    ) -> Iterator[Shot]:
        video = self._video
        if video is None:
            yield Shot(1, 0.0, 0.0, {"keyframe": self._keyframe})
            return
        frames = video.frames(on_progress)
        yield from shots_of(frames, video.geometry, video.frame_rate, part, first_frames)
