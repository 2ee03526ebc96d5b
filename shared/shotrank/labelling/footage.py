"""Which video each row of a labels file means, and which seconds of it."""

import re
from bisect import bisect_right
from dataclasses import dataclass, field, replace
from fractions import Fraction

from shotrank.errors import ShotrankError
from shotrank.formats.labels import Label, LabelFile
from shotrank.formats.tables import Faults
from shotrank.formats.timecode import Timecode
from shotrank.formats.times import Frames, Time
from shotrank.labelling.finding import Finder
from shotrank.sources.names import locate, public_name, stamp
from shotrank.sources.opening import open_source
from shotrank.store import labelled_footage
from shotrank.store.store import Store

_OVERSHOOT_S = 1
"""Ends are often rounded up."""
_REFUSED = "No label was imported, because"


@dataclass(frozen=True)
class _Clock:
    """How a video's frames and timecodes map to its seconds."""

    duration_s: float | None
    rate: Fraction | None = None
    start_timecode: str | None = None
    cuts: list[tuple[int, float]] = field(default_factory=list)

    def seconds(self, time: Time, *, is_length: bool = False) -> float:
        if isinstance(time, float):
            return time
        if not self.rate:
            raise ShotrankError("frames and timecodes need a video with a frame rate")
        if isinstance(time, Frames):
            return float(time.count / self.rate) if is_length else self._of(time.count)
        if int(re.split("[:;]", time)[-1]) >= round(self.rate):
            raise ShotrankError(f"{time} is no timecode at {float(self.rate):g} frames a second")
        origin = Timecode.parse(self.start_timecode, self.rate)
        # Editors often print colons where frames are dropped.
        spelled = re.sub(":(?=\\d+$)", ";", time) if origin.drop_frame else time
        frame = Timecode.parse(spelled, self.rate).frame
        # One that comes before the file's own timecode can only count from zero.
        first = 0 if is_length or frame < origin.frame else origin.frame
        return round(float((frame - first) / self.rate), 6)

    def _of(self, frame: int) -> float:
        """Exact at the cuts, and so right at a variable rate too."""
        after = bisect_right(self.cuts, (frame, float("inf")))
        first, start_s = self.cuts[after - 1] if self.cuts else (0, 0.0)
        if frame == first:
            return start_s
        frame_s = 1 / float(self.rate or 1)
        if after < len(self.cuts):
            frame_s = (self.cuts[after][1] - start_s) / (self.cuts[after][0] - first)
        return round(start_s + (frame - first) * frame_s, 6)


class Footage:
    """Finds the footage of one file's labels.

    Args:
        on_disk: Whether its paths may be opened. An upload's may not.
    """

    def __init__(self, store: Store, file: LabelFile, *, on_disk: bool) -> None:
        self.notes: list[str] = []
        self._store, self._file, self._on_disk = store, file, on_disk
        sources = list({label.source for label in file.labels})
        self._finder = Finder(store, file.path, sources, on_disk=on_disk)

    def labels(self) -> list[Label]:
        """The file's labels, each with its `video_id`, its source's name, and times in seconds."""
        places = self._identify()
        with self._store.read() as db:
            self._videos = labelled_footage.stored_videos(db, [it[0] for it in places.values()])
        self._clocks: dict[str, _Clock] = {}
        self._overshoots: list[int | None] = []
        found, faults = [], Faults(f"{_REFUSED} some times do not fit their video:")
        for label in self._file.labels:
            video_id, location = places[label.source, label.video_id]
            try:
                start_s, end_s = self._times(label, video_id, location)
            except ShotrankError as error:
                self._fault(faults, label, error)
                continue
            name = public_name(location)
            found.append(
                replace(
                    label, source=name, video_id=video_id, span=None, start_s=start_s, end_s=end_s
                )
            )
        faults.check()
        if self._overshoots:
            self.notes.append(
                f"Ranges that end after their video: {len(self._overshoots):,}, the first on line "
                f"{self._overshoots[0]}. If those times are not seconds, say so in the headings."
            )
        self.notes += self._finder.notes()
        return found

    def _identify(self) -> dict[tuple[str, str | None], tuple[str, str]]:
        """The video and the location for each source and id that the file names."""
        first: dict[tuple[str, str | None], Label] = {}
        for label in self._file.labels:
            first.setdefault((label.source, label.video_id), label)
        places, faults = {}, Faults(f"{_REFUSED} some footage cannot be identified:")
        for key, label in first.items():
            try:
                if label.video_id and self._is_ours(label):
                    name = locate if self._on_disk else self._finder.written
                    places[key] = label.video_id, name(label.source)
                else:
                    places[key] = self._finder.find(label.source)
            except (OSError, ShotrankError) as error:
                self._fault(faults, label, error)
        faults.check()
        return places

    def _is_ours(self, label: Label) -> bool:
        """Whether a `video_id` names content, and is not some catalogue's own key."""
        return self._file.is_export or label.correction or label.video_id in self._finder.known_ids

    def _times(
        self, label: Label, video_id: str, location: str
    ) -> tuple[float | None, float | None]:
        start_s, end_s, span = label.start_s, label.end_s, label.span
        if not span and (self._file.is_export or not (start_s or end_s)):
            return start_s, end_s
        clock = self._clock(video_id, location, with_cuts=bool(span))
        if span:
            start_s = None if span.start is None else clock.seconds(span.start)
            end_s = None if span.end is None else clock.seconds(span.end)
        if span and span.duration is not None:
            end_s = round((start_s or 0) + clock.seconds(span.duration, is_length=True), 6)
            if start_s is None and abs(end_s - (clock.duration_s or 0)) <= _OVERSHOOT_S:
                return None, None  # It is the video's own length.
            if start_s is None:
                raise ShotrankError("it has a duration that is not the video's, but no start")
        if end_s is not None and end_s <= (start_s or 0):
            raise ShotrankError(
                f"the end ({end_s:g} s) is not after the start ({start_s or 0:g} s)"
            )
        if clock.duration_s is not None and start_s and start_s >= clock.duration_s:
            raise ShotrankError(
                f"{start_s:g} s is past the end of the video, which lasts {clock.duration_s:g} s. "
                "If the times are not seconds, say so in the headings: `start_frame`, `start_ms`"
            )
        if clock.duration_s and end_s and end_s > clock.duration_s + _OVERSHOOT_S:
            self._overshoots.append(label.line)
        return start_s, end_s

    def _clock(self, video_id: str, location: str, *, with_cuts: bool) -> _Clock:
        clock = self._clocks.get(video_id)
        if (row := self._videos.get(video_id)) and (not clock or (with_cuts and not clock.cuts)):
            rate = row.rate_numerator and Fraction(row.rate_numerator, row.rate_denominator)
            with self._store.read() as db:
                cuts = labelled_footage.cuts(db, video_id) if with_cuts else []
            clock = _Clock(row.duration_s, rate, row.start_timecode, cuts)
        self._clocks[video_id] = clock = clock or self._read_header(location)
        return clock

    def _read_header(self, location: str) -> _Clock:
        from shotrank.media.segment import Segmenter

        if not self._on_disk or not stamp(location):
            return _Clock(None)
        with open_source(location) as file, Segmenter(file) as segmenter:
            info = segmenter.info
        return _Clock(info.duration_s, info.frame_rate, info.start_timecode)

    def _fault(self, faults: Faults, label: Label, error: Exception) -> None:
        name = public_name(label.source if self._on_disk else self._finder.written(label.source))
        faults.add(label.line, f"{name}: {getattr(error, 'strerror', error)}")
