"""Labels files: CSV, Excel, or one folder per concept."""

import os
import re
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TextIO, TypeVar

from shotrank.errors import ShotrankError
from shotrank.formats.tables import MAX_HEADER_LINE, read_table, write_csv

Split = Literal["train", "test"]
T = TypeVar("T")

MAX_REPORTED_ROWS = 20

# Each column's accepted names, best first, as `_word` spells them.
_COLUMNS = {
    "path": ("path", "source", "filepath", "file", "filename", "video", "url"),
    "concept": ("concept", "class", "category", "tag"),
    "start": ("start", "starts", "startsec", "startseconds", "starttime"),
    "end": ("end", "ends", "endsec", "endseconds", "endtime"),
    "label": ("label",),
    "group": ("group",),
    "split": ("split",),
}
_VERDICTS = {
    **dict.fromkeys(["positive", "pos", "yes", "y", "true", "1", "1.0", "+1", "+"], True),
    **dict.fromkeys(["negative", "neg", "no", "n", "false", "0", "0.0", "-1", "-1.0"], False),
}
_SPLITS: dict[str, Split] = {
    "train": "train",
    "training": "train",
    "test": "test",
    "testing": "test",
}
_URL = re.compile(r"[a-z][a-z0-9+.-]+://", re.IGNORECASE)
_SECONDS = re.compile(
    r"\+?((?:\d{1,9}(?:\.\d*)?|\.\d+)(?:e(?:-\d+|\+?0?\d))?)\s*(?:s|secs?|seconds?)?"
)
# A mark between thousands is plain when it is a space, or when decimals follow.
_THOUSANDS = re.compile(r"\d{1,3}([ ']|[.,](?=\d{3}[.,]))\d{3}(?:(?!\1)[.,]\d+)?")
_CLOCK = re.compile(r"(?:(\d{1,5}):(?=[0-5]?\d:))?(\d{1,5}):([0-5]?\d(?:\.\d*)?)")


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


@dataclass(frozen=True)
class LabelFile:
    labels: list[Label]
    exhaustive: bool
    """Whether a video listed whole is negative for the file's other concepts."""


class _BadRowError(Exception):
    """Why one row cannot be read."""


def read_labels(path: Path) -> LabelFile:
    """Read a table of labels, or a folder with one sub-folder per concept.

    Raises:
        ShotrankError: With the line and cause of each bad row.
    """
    return _read_folder(path) if path.is_dir() else _read_file(path)


def write_labels(labels: Iterable[Label], out: TextIO) -> None:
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
        }
        for label in labels
    )
    write_csv(rows, list(_COLUMNS), out)


class _Spellings(dict[str, str]):
    """Maps names that differ only in case, spacing or Unicode form to the first one seen."""

    def __missing__(self, written: str) -> str:
        name = " ".join(unicodedata.normalize("NFC", written).split())
        self[written] = self.setdefault(_plain(name), name)
        return self[written]


def _read_folder(folder: Path) -> LabelFile:
    from shotrank.listing import may_hold_media, media_files

    concepts = _Spellings()
    labels = [
        Label(_absolute(file), concepts[child.name])
        for child in sorted(folder.iterdir())
        if child.is_dir() and may_hold_media(child.name)
        for file in media_files(child)
    ]
    if not labels:
        raise ShotrankError(
            f"{folder} has no sub-folder with videos or photos. "
            "Put each concept's examples in a sub-folder named after it, or give a labels file."
        )
    return LabelFile(labels, exhaustive=True)


def _read_file(path: Path) -> LabelFile:
    rows = read_table(path, lambda cells: {"path", "concept"} <= _find_columns(cells).keys())
    header_line, header = next(rows, (0, []))
    if not header:
        raise ShotrankError(
            f"{path} has no header with the columns `path` and `concept` in its first "
            f"{MAX_HEADER_LINE} lines. Add one, and save the file as CSV UTF-8 or .xlsx."
        )
    columns = _find_columns(header)
    words = [_word(cell) for cell in header]
    if twice := [words[index] for index in columns.values() if words.count(words[index]) > 1]:
        raise ShotrankError(f"{path}, line {header_line}: two columns are `{twice[0]}`. Keep one.")

    folder, concepts = _absolute(path.parent), _Spellings()
    labels: list[Label] = []
    faults: list[str] = []
    for line, cells in rows:
        if cells == header or (cells[0].startswith("# ") and not any(cells[1:])):
            continue
        row = {column: cells[index] for column, index in columns.items() if index < len(cells)}
        try:
            if any(cells[len(header) :]):
                raise _BadRowError("more cells than the header; quote any that holds a separator")
            if "label" not in columns or row.get("label"):
                labels.append(_parse_row(row, line, folder, concepts))
        except _BadRowError as fault:
            if len(faults) == MAX_REPORTED_ROWS:
                faults.append(f"and more from line {line} on")
                break
            faults.append(f"line {line}: {fault}")
    if faults:
        raise ShotrankError("\n  ".join([f"{path} has bad rows, so no label was read:", *faults]))
    return LabelFile(labels, exhaustive="label" not in columns)


def _plain(text: str) -> str:
    """Lower case, with full-width letters and digits and unusual spaces made ordinary."""
    return unicodedata.normalize("NFKC", text).casefold()


def _word(heading: str) -> str:
    return re.sub(r"[\W_]", "", _plain(heading))


def _find_columns(header: list[str]) -> dict[str, int]:
    words = [_word(cell) for cell in header]
    return {
        column: words.index(name)
        for column, names in _COLUMNS.items()
        for name in reversed(names)
        if name in words
    }


def _parse_row(row: Mapping[str, str], line: int, folder: str, concepts: _Spellings) -> Label:
    if not row.get("path"):
        raise _BadRowError("`path` is empty")
    if any("\0" in cell for cell in row.values()):
        raise _BadRowError("a cell holds a NUL character")
    concept = concepts[row.get("concept", "")] or None
    verdict = _choice(row, "label", _VERDICTS, "positive or negative")
    if verdict and concept is None:
        raise _BadRowError("a positive label needs a `concept`")
    start_s, end_s = _seconds(row, "start"), _seconds(row, "end")
    if end_s is not None and end_s <= (start_s or 0):
        raise _BadRowError(f"`end` ({end_s:g} s) is not after `start` ({start_s or 0:g} s)")
    return Label(
        source=_locate(row["path"], folder),
        concept=concept,
        positive=concept is not None and verdict is not False,
        start_s=start_s,
        end_s=end_s,
        group=row.get("group") or None,
        split=_choice(row, "split", _SPLITS, "train or test"),
        line=line,
    )


def _locate(written: str, folder: str) -> str:
    if _URL.match(written):
        return written
    if not written.startswith("/"):
        written = written.replace("\\", "/")  # A relative path written on Windows.
    return _absolute(os.path.join(folder, written))  # noqa: PTH118


def _absolute(path: str | Path) -> str:
    return os.path.abspath(path)  # noqa: PTH100 (resolve() would follow links)


def _choice(row: Mapping[str, str], column: str, known: Mapping[str, T], advice: str) -> T | None:
    text = row.get(column, "")
    word = _plain(text).removesuffix(".")
    if text and word not in known:
        raise _BadRowError(f"`{column}` is {text[:40]!r}; write {advice}")
    return known.get(word)


def _seconds(row: Mapping[str, str], column: str) -> float | None:
    text = _plain(row.get(column, ""))
    if not text:
        return None
    if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
        thousands, decimal = text.replace(",", ""), text.replace(",", ".")
        raise _BadRowError(
            f"`{column}` is {text!r}, which may mean {decimal} or {thousands}; write one"
        )
    grouped = _THOUSANDS.fullmatch(text)
    spelled = (text.replace(grouped[1], "") if grouped else text).replace(",", ".")
    if match := _SECONDS.fullmatch(spelled):
        return float(match[1])
    if match := _CLOCK.fullmatch(spelled):
        return round(int(match[1] or 0) * 3600 + int(match[2]) * 60 + float(match[3]), 6)
    raise _BadRowError(
        f"`{column}` is {text[:40]!r}; write seconds (83.5) or h:mm:ss.f (0:01:23.5)"
    )
