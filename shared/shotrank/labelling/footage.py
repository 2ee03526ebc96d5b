"""Which video each row of a labels file means, and which seconds of it."""

import os
import re
import unicodedata
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from fractions import Fraction
from functools import cached_property
from itertools import takewhile
from operator import eq
from pathlib import Path

from shotrank.errors import ShotrankError
from shotrank.formats.labels import MAX_REPORTED_ROWS, Label, LabelFile
from shotrank.formats.timecode import Timecode
from shotrank.formats.times import Frames, Time
from shotrank.sources.names import content_id, locate, public_name, scheme, stamp
from shotrank.sources.opening import open_source
from shotrank.store import labelled_footage
from shotrank.store.database import Row
from shotrank.store.store import Store

_OVERSHOOT_S = 1
"""Ends are often rounded up."""
_WINDOWS_ROOT = re.compile(r"[A-Za-z]:/|//")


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
        self._folder = f"{os.path.dirname(file.path or '')}/"  # noqa: PTH120
        self._guessed: dict[str, str] = {}  # By source: the path that was taken to mean it.
        self._faults: list[str] = []

    def labels(self) -> list[Label]:
        """The file's labels, each with its `video_id`, its source's name, and times in seconds."""
        places = self._identify()
        self._raise_faults("some footage cannot be identified")
        with self._store.read() as db:
            self._videos = labelled_footage.stored_videos(db, [it[0] for it in places.values()])
        self._clocks: dict[str, _Clock] = {}
        self._overshoots: list[int | None] = []
        found = []
        for label in self._file.labels:
            video_id, location = places[label.source, label.video_id]
            try:
                start_s, end_s = self._times(label, video_id, location)
            except ShotrankError as error:
                self._fault(label, error)
                continue
            name = public_name(location)
            found.append(
                replace(
                    label, source=name, video_id=video_id, span=None, start_s=start_s, end_s=end_s
                )
            )
        self._raise_faults("some times do not fit their video")
        if self._overshoots:
            self.notes.append(
                f"Ranges that end after their video: {len(self._overshoots):,}, the first on line "
                f"{self._overshoots[0]}. If those times are not seconds, say so in the headings."
            )
        if self._guessed:
            source, written = next(iter(self._guessed.items()))
            self.notes.append(
                f"Paths matched by their ends: {len(self._guessed):,}, as {written} to {source}."
            )
        return found

    def _identify(self) -> dict[tuple[str, str | None], tuple[str, str]]:
        """The video and the location for each source and id that the file names."""
        first: dict[tuple[str, str | None], Label] = {}
        for label in self._file.labels:
            first.setdefault((label.source, label.video_id), label)
        with self._store.read() as db:
            ingested = labelled_footage.sources_at(db, [locate(source) for source, _ in first])
        places = {}
        for key, label in first.items():
            location = locate(label.source)
            row, mark = ingested.get(location), stamp(location) if self._on_disk else None
            try:
                if label.video_id and self._is_ours(label):
                    places[key] = (
                        label.video_id,
                        location if self._on_disk else self._written(label),
                    )
                elif row and (not mark or (mark == row.stamp and row.state in (None, "done"))):
                    places[key] = row.video_id, location
                else:
                    places[key] = self._look_for(location, self._written(label))
            except (OSError, ShotrankError) as error:
                self._fault(label, error)
        return places

    def _is_ours(self, label: Label) -> bool:
        """Whether a `video_id` names content, and is not some catalogue's own key."""
        return self._file.is_export or label.correction or label.video_id in self._known_ids

    def _look_for(self, location: str, written: str) -> tuple[str, str]:
        if self._on_disk and not scheme(location) and (path := _spelled_on_disk(Path(location))):
            with open_source(str(path)) as file:
                return content_id(file), str(path)
        for shown in self._shown, self._labelled:
            for exact in dict.fromkeys([location, written]):
                if video_ids := shown.get(exact):
                    return _only(video_ids), exact
        if not scheme(location) and (fitting := self._ending_like(written)):
            video_id = _only(fitting.values())
            name = next(iter(fitting))
            if (other := self._guessed.setdefault(name, written)) != written:
                raise ShotrankError(f"it fits {name}, but so does {other}")
            return video_id, name
        if scheme(location):
            raise ShotrankError("ingest this URL before labelling it")
        absent = "No such file, and it" if self._on_disk else "it"
        raise ShotrankError(f"{absent} is not ingested")

    def _ending_like(self, written: str) -> dict[str, str]:
        """The sources, with their videos, that a path from elsewhere fits best.

        A folder that differs rules a source out, unless it cannot be expected to agree: an upload
        has lost its folders, and a Windows path lies on another machine.
        """
        parts = _parts(written)
        is_foreign = bool(_WINDOWS_ROOT.match(written))
        uploads = locate(self._store.upload_folder)
        best: dict[int, dict[str, str]] = defaultdict(dict)
        for name, video_id in self._by_file_name[parts[-1]]:
            shared = sum(takewhile(bool, map(eq, _parts(name)[::-1], parts[::-1], strict=False)))
            needed = 2 if written.startswith("/") else len(parts)
            if is_foreign or shared >= needed or name.startswith(f"{uploads}/"):
                best[shared][name] = video_id
        return best[max(best, default=0)]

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

    def _written(self, label: Label) -> str:
        return label.source.removeprefix(self._folder) if self._file.path else label.source

    def _fault(self, label: Label, error: Exception) -> None:
        line = f"line {label.line}: " if label.line else ""
        name = public_name(label.source if self._on_disk else self._written(label))
        self._faults.append(f"{line}{name}: {getattr(error, 'strerror', error)}")
        if len(self._faults) == MAX_REPORTED_ROWS:
            self._raise_faults("of these rows, and perhaps of more")

    def _raise_faults(self, cause: str) -> None:
        if self._faults:
            raise ShotrankError(
                "\n  ".join([f"No label was imported, because {cause}:", *self._faults])
            )

    @cached_property
    def _shown(self) -> dict[str, set[str]]:
        with self._store.read() as db:
            return _videos_by_name(labelled_footage.shown_names(db))

    @cached_property
    def _labelled(self) -> dict[str, set[str]]:
        with self._store.read() as db:
            return _videos_by_name(labelled_footage.labelled_names(db))

    @cached_property
    def _known_ids(self) -> set[str]:
        return set().union(*self._shown.values(), *self._labelled.values())

    @cached_property
    def _by_file_name(self) -> dict[str, list[tuple[str, str]]]:
        found: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for name, video_ids in self._shown.items():
            found[_parts(name)[-1]] += [(name, video_id) for video_id in video_ids]
        return found


def _videos_by_name(pairs: Iterable[Row]) -> dict[str, set[str]]:
    found = defaultdict(set)
    for row in pairs:
        found[row[0]].add(row[1])
    return dict(found)


def _only(video_ids: Iterable[str]) -> str:
    first, *others = sorted(set(video_ids))
    if others:
        raise ShotrankError(
            f"it names several videos ({first}, {', '.join(others[:3])}); "
            "give its whole path, or the id in a `video_id` column"
        )
    return first


def _parts(path: str) -> list[str]:
    return unicodedata.normalize("NFC", path).casefold().split("/")


def _spelled_on_disk(path: Path) -> Path | None:
    """The path, with each accent composed or not, as the disk has it."""
    if path.exists():
        return path
    if str(path).isascii() or not (parent := _spelled_on_disk(path.parent)):
        return None
    return next((parent / name for name in _forms(path.name) if (parent / name).exists()), None)


def _forms(name: str) -> Iterator[str]:
    yield name
    yield unicodedata.normalize("NFC", name)
    yield unicodedata.normalize("NFD", name)
