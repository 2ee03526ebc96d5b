"""Labels files: CSV, Excel, or one folder per concept."""

import os
import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, TextIO

from shotrank.errors import ShotrankError
from shotrank.formats.label_columns import Columns, Role, find_named, plain
from shotrank.formats.tables import (
    MAX_HEADER_LINE,
    Faults,
    is_filler,
    located,
    read_table,
    write_csv,
)
from shotrank.formats.times import Frames, Time, read_time

Split = Literal["train", "test", "measure"]
"""A "measure" label is held out for its own concept, and a "test" label for all."""

_COLUMNS = ("path", "concept", "start", "end", "label", "group", "split")
_EXPORT_COLUMNS = ("video_id", "label_id", "origin", "correction", "scope")
_VERDICTS = {
    **dict.fromkeys(["positive", "pos", "yes", "y", "true", "1", "1.0", "+1", "+"], True),
    **dict.fromkeys(["negative", "neg", "no", "n", "false", "0", "0.0", "-1", "-1.0"], False),
}
_SPLITS: dict[str, Split] = {
    "train": "train",
    "training": "train",
    "test": "test",
    "testing": "test",
    "measure": "measure",
}
_VIDEO_ID = re.compile(r"[0-9a-f]{24}")
_SHOT_ID = re.compile(r"([0-9a-f]{24})_(\d{1,10})_(\d{1,10})")


@dataclass(frozen=True, slots=True)
class Span:
    """A range that becomes seconds only once its video is known."""

    start: Time | None
    end: Time | None
    duration: Time | None = None


@dataclass(frozen=True, slots=True)
class Label:
    """A judgement of one concept on a video, or on a time range of it."""

    source: str
    """An absolute path, or a URL as written."""
    concept: str | None
    """None marks footage that is negative for every concept."""
    positive: bool = True
    start_s: float | None = None
    """None: from the first frame."""
    end_s: float | None = None
    """None: to the last frame."""
    group: str | None = None
    split: Split | None = None
    line: int | None = None
    """Where the file says so, for messages."""
    span: Span | None = None
    """In place of `start_s` and `end_s`."""
    video_id: str | None = None
    """The content, which counts for more than the source."""
    correction: bool = False
    """A person's verdict on one shot."""
    label_id: int | None = None
    """In an export, as are the fields below."""
    origin: str | None = None
    scope: str | None = None


@dataclass(frozen=True)
class LabelFile:
    """Labels that are imported together.

    Attributes:
        exhaustive: Whether a video listed whole is negative for the file's other concepts.
        path: Where it was read. A later file from there is its new version.
        name: What an upload was called. Its paths are matched without looking at any disk.
        notes: What was left out of it.
    """

    labels: list[Label]
    exhaustive: bool
    path: str | None = None
    name: str | None = None
    is_export: bool = False
    notes: Sequence[str] = ()


class _BadRowError(Exception):
    """Why one row cannot be read."""


def read_labels(path: Path) -> LabelFile:
    """Read a table of labels, or a folder with one sub-folder per concept.

    Raises:
        ShotrankError: With the line and cause of each bad row.
    """
    return _read_folder(path) if path.is_dir() else _read_file(path)


def write_labels(labels: Iterable[Label], out: TextIO, *, is_export: bool = False) -> None:
    """Write a CSV that `read_labels` reads back as the same labels."""
    rows = (
        {
            "path": label.source,
            "concept": label.concept,
            "start": label.start_s,
            "end": label.end_s,
            "label": "positive" if label.positive and label.concept else "negative",
            "group": label.group,
            "split": label.split,
            "video_id": label.video_id,
            "label_id": label.label_id,
            "origin": label.origin,
            "correction": "yes" if label.correction else None,
            "scope": label.scope,
        }
        for label in labels
    )
    write_csv(rows, _COLUMNS + _EXPORT_COLUMNS if is_export else _COLUMNS, out)


class _Spellings(dict[str, str]):
    """Maps names that differ only in case, spacing or Unicode form to the first one seen."""

    def __missing__(self, written: str) -> str:
        name = " ".join(unicodedata.normalize("NFC", written).split())
        self[written] = self.setdefault(plain(name), name)
        return self[written]


def _read_folder(folder: Path) -> LabelFile:
    from shotrank.sources import listing

    root, concepts = _absolute(folder), _Spellings()
    loose, children, left_out = listing.read_folder(root, lambda _: None)
    left_out |= dict.fromkeys(loose, "in no concept's folder")
    labels = []
    for child in children:
        own = listing.survey(child)
        labels += [Label(file, concepts[Path(child).name]) for file in own.found]
        left_out |= own.left_out if own.found else own.left_out | {child: "no video or photo"}
    notes = listing.summary(left_out)
    # The labels of what cannot be read would be taken for withdrawn.
    if any(reason.startswith(listing.UNREADABLE) for reason in left_out.values()):
        raise ShotrankError("\n  ".join([f"No label was read from {folder}:", *notes]))
    if not labels:
        raise ShotrankError(
            f"{folder} has no sub-folder with videos or photos. "
            "Put each concept's examples in a sub-folder named after it, or give a labels file."
        )
    return LabelFile(labels, exhaustive=True, path=root, notes=notes)


def _read_file(path: Path) -> LabelFile:
    rows = read_table(path, lambda cells: {"path", "concept"} <= find_named(cells).keys())
    header_line, header = next(rows, (0, []))
    if not header:
        raise ShotrankError(
            f"{path} has no header with the columns `path` and `concept` in its first "
            f"{MAX_HEADER_LINE} lines. Add one, and save the file as CSV UTF-8 or .xlsx."
        )
    try:
        table = _Table(Columns.of(header), _absolute(path.parent))
    except ValueError as error:
        raise ShotrankError(f"{path}, line {header_line}: {error}.") from None

    labels: list[Label] = []
    faults = Faults(f"{path} has bad rows, so no label was read:")
    for line, cells in rows:
        if is_filler(cells, header):
            continue
        try:
            if any(cells[len(header) :]):
                raise _BadRowError("more cells than the header; quote any that holds a separator")
            labels += table.read(cells, line)
        except _BadRowError as fault:
            faults.add(line, fault)
    faults.check()
    if not labels and table.n_unjudged:
        raise ShotrankError(
            f"{path} judges nothing: `label` is empty in every row. Write yes or no in it, "
            "or delete the column if every row is a positive."
        )
    if not labels and not table.is_export:
        raise ShotrankError(f"{path} has no row below its header.")
    exhaustive = "label" not in table.columns.named
    return LabelFile(labels, exhaustive, _absolute(path), None, table.is_export, table.notes())


class _Table:
    """Reads rows under one header."""

    def __init__(self, columns: Columns, folder: str) -> None:
        self.columns, self.n_unjudged = columns, 0
        self.is_export = {"video_id", "label_id", "scope"} <= columns.named.keys()
        self._folder, self._concepts = folder, _Spellings()
        # With both ends in columns of their own, no other column can be the range.
        self._may_miss_times = not {"start", "end"} <= columns.times.keys()
        self._unread: dict[str, None] = {}

    def read(self, cells: list[str], line: int) -> list[Label]:
        """The row's label, or none if it judges nothing."""
        row = {name: cells[at] for name, at in self.columns.named.items() if at < len(cells)}
        if "label" in self.columns.named and not row.get("label"):
            self.n_unjudged += 1
            return []
        if not row.get("path"):
            raise _BadRowError("`path` is empty")
        if any("\0" in cell for cell in row.values()):
            raise _BadRowError("a cell holds a NUL character")
        concept = self._concepts[row.get("concept", "")] or None
        verdict = _choice(row, "label", _VERDICTS, "positive or negative")
        if verdict and concept is None:
            raise _BadRowError("a positive label needs a `concept`")
        shot = _SHOT_ID.fullmatch(row.get("shot_id", ""))
        video = _VIDEO_ID.fullmatch(row.get("video_id", ""))
        start_s, end_s, span = self._range(cells, shot)
        label = Label(
            source=located(row["path"], self._folder),
            concept=concept,
            positive=concept is not None and verdict is not False,
            start_s=start_s,
            end_s=end_s,
            group=row.get("group") or None,
            split=_choice(row, "split", _SPLITS, "train or test"),
            line=line,
            span=span,
            video_id=shot[1] if shot else video[0] if video else None,
            correction=bool(shot and concept),
        )
        return [_as_exported(label, row) if self.is_export else label]

    def notes(self) -> list[str]:
        unjudged = f"Rows left out for an empty `label`: {self.n_unjudged:,}."
        unread = f"Numbers in {', '.join(self._unread)} were not taken for times."
        return [unjudged] * bool(self.n_unjudged) + [unread] * bool(self._unread)

    def _range(
        self, cells: list[str], shot: re.Match[str] | None
    ) -> tuple[float | None, float | None, Span | None]:
        start, end = self._time(cells, "start"), self._time(cells, "end")
        duration = self._time(cells, "duration") if end is None else None
        if shot and not (start or end or duration):  # A photo's times are both 0.
            is_photo = end is not None or shot[3] == "0"
            return None, None, None if is_photo else Span(*_frames_of(shot))
        if self._may_miss_times and (start is None or (end is None and duration is None)):
            self._check_others(cells)
        if isinstance(start, float) and isinstance(duration, float):
            end, duration = round(start + duration, 6), None
        if duration is None and isinstance(start, float | None) and isinstance(end, float | None):
            if end is not None and end <= (start or 0):
                raise _BadRowError(f"`end` ({end:g} s) is not after `start` ({start or 0:g} s)")
            return start, end, None
        return None, None, Span(start, end, duration)

    def _time(self, cells: list[str], role: Role) -> Time | None:
        for column in self.columns.times.get(role, ()):
            text = plain(cells[column.index]) if column.index < len(cells) else ""
            if text and (not column.is_everyday or re.search(r"\d", text)):
                try:
                    return read_time(text, column.unit)
                except ValueError as advice:
                    raise _BadRowError(f"`{column.heading}` is {text[:40]!r}{advice}") from None
        return None

    def _check_others(self, cells: list[str]) -> None:
        """An open range must not be what is left of one that was not understood."""
        if name := self.columns.unread_time(cells):
            raise _BadRowError(
                f"{name} may say when, but is not understood; give the range as `start` and "
                "`end`, and leave those empty to label whole videos"
            )
        for index in self.columns.others:
            if index < len(cells) and re.fullmatch(r"\d+([.,]\d+)?", cells[index]):
                self._unread[self.columns.name(index)] = None


def _frames_of(shot: re.Match[str]) -> tuple[Frames, Frames]:
    return Frames(int(shot[2])), Frames(int(shot[3]) + 1)


def _as_exported(label: Label, row: Mapping[str, str]) -> Label:
    label_id = re.fullmatch(r"\d{1,18}", row.get("label_id", ""))
    return replace(
        label,
        correction=bool(_choice(row, "correction", _VERDICTS, "yes, or nothing")),
        label_id=int(label_id[0]) if label_id else None,
        origin=row.get("origin") or None,
        scope=row.get("scope", "")[:100] or None,
    )


def _absolute(path: str | Path) -> str:
    return os.path.abspath(path)  # noqa: PTH100 (resolve() would follow links)


def _choice[T](
    row: Mapping[str, str], column: str, known: Mapping[str, T], advice: str
) -> T | None:
    text = row.get(column, "")
    word = plain(text).removesuffix(".")
    if text and word not in known:
        raise _BadRowError(f"`{column}` is {text[:40]!r}; write {advice}")
    return known.get(word)
