"""One pass over a file that finds its shots and gathers their windows' views."""

import math
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import pairwise
from typing import BinaryIO, Self

from shotrank.media.boundaries import context_frames
from shotrank.media.cutting import LONG_TAKE_S, WHOLE, mark, shots_of, windows_of
from shotrank.media.evidence import KINDS, Kind
from shotrank.media.kinds import refuse_unread_formats
from shotrank.media.photos import read_photo
from shotrank.media.shots import Shot, Span, Window
from shotrank.media.spectrogram import Spectrogram
from shotrank.media.ticks import Marked
from shotrank.media.video import Progress, Video

SKIM_FROM_PX = 720
"""Smaller frames are so cheap to decode that leaving some out would gain little."""


def _ignore(seconds: float) -> None:
    pass


class Segmenter:
    """Cuts a video or a photo, given as a seekable file, into shots.

    Raises UnreadableMediaError if the file holds no picture. An OSError from the file itself
    passes through, since trying again may help.

    Attributes:
        info: The size as displayed, and what the header claims.
        damage: Once it has been cut, what was missing, undecodable or left out, if anything.
    """

    def __init__(self, file: BinaryIO) -> None:
        self.damage: str | None = None
        self._file = file
        self._unread: Video | None = None
        self._photo: Shot | None = None
        refuse_unread_formats(file)
        if photo := read_photo(file):
            self.info, keyframe, self.damage = photo
            self._photo = Shot(1, 0.0, 0.0, {"keyframe": keyframe})
        else:
            self._unread = Video(file, SKIM_FROM_PX)
            self.info = self._unread.info

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._unread:
            self._unread.close()

    def parts(self, length_s: float, on_progress: Progress = _ignore) -> list[tuple[float, float]]:
        """Time ranges that workers can share, or the whole if sharing could change the result.

        A long video is read to its end for this, though not decoded.
        """
        count = round((self.info.duration_s or 0) / length_s)
        if count < 2:
            return [WHOLE]
        with closing(self._open()) as video:
            if not video.can_be_shared(length_s, on_progress):
                return [WHOLE]
        return list(pairwise([*(float(index * length_s) for index in range(count)), math.inf]))

    def shots(self, *, first_frames: Sequence[int] | None = None) -> Iterator[Shot]:
        """Each shot as a whole, however long. `first_frames` is as for `windows`."""
        if self._photo:
            yield self._photo
        else:
            with self._marked(WHOLE, first_frames, _ignore, None) as marked:
                yield from shots_of(marked)

    def windows(
        self,
        part: tuple[float, float] = WHOLE,
        *,
        first_frames: Sequence[int] | None = None,
        kinds: Sequence[Kind] = KINDS,
        on_progress: Progress = _ignore,
    ) -> Iterator[Window]:
        """Of the shots that start within `part`, exactly as a single pass would give them.

        Args:
            part: The whole, or one of `parts`.
            first_frames: Where shots start, in place of the boundaries that would be found.
                Frames must then be counted from the start, so parts save no decoding.
            on_progress: Called for every packet, with the seconds of `part` decoded so far.
        """
        if self._photo:
            yield Window(Span.of((1, 0.0, 0.0)), self._photo.views)
        else:
            sound = Spectrogram(has_track=False)
            with self._marked(part, first_frames, on_progress, sound) as marked:
                yield from windows_of(marked, part, kinds, sound)

    @contextmanager
    def _marked(
        self,
        part: tuple[float, float],
        first_frames: Sequence[int] | None,
        on_progress: Progress,
        sound: Spectrogram | None,
    ) -> Iterator[Iterator[Marked]]:
        start_s = part[0] - LONG_TAKE_S if first_frames is None else 0
        with closing(self._open_before(start_s)) as video:
            frames = video.frames(part, on_progress, sound)
            yield mark(
                frames, video.geometry, video.frame_rate, first_frames, is_skimmed=video.is_skimmed
            )
            self.damage = video.damage()

    def _open(self) -> Video:
        video, self._unread = self._unread or Video(self._file, SKIM_FROM_PX), None
        return video

    def _open_before(self, time_s: float) -> Video:
        """Start early enough that every boundary from `time_s` on is judged in full context."""
        video = self._open()
        # Which frames are recalled depends on as many again.
        lead_frames = (1 + video.is_skimmed) * context_frames(float(video.frame_rate))
        if time_s <= 0 or video.seek(time_s, lead_frames):
            return video
        video.close()
        return self._open()
