"""Catalogue sheets: a row for each video, and a column for each key of its metadata."""

import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from shotrank.dates import DateOrder, order_in
from shotrank.errors import ShotrankError
from shotrank.formats import fields
from shotrank.formats.fields import Record
from shotrank.formats.label_columns import word_of
from shotrank.formats.tables import MAX_HEADER_LINE, Faults, Row, is_filler, read_table

MAX_VALUES = 5_000_000

# As `word_of` spells them, the surest first. In a catalogue, a `source` is often a donor.
ID_HEADINGS = ("videoid",)
PATH_HEADINGS = ("path", "filepath", "file", "filename", "source", "video", "url")
KEY_HEADINGS = ("key", "cataloguekey", "catalogkey", "externalid", "id")
_OWN_HEADINGS = tuple(
    f"{thing}{ending}"
    for thing in ("tape", "reel", "clip", "catalogue", "catalog", "accession", "reference", "ref")
    for ending in ("", "id", "no", "number", "name")
)
"""These say something of a video besides naming it, so they are metadata too."""
_NAMING = (*ID_HEADINGS, *PATH_HEADINGS, *KEY_HEADINGS, *_OWN_HEADINGS, "identifier", "name")


@dataclass(frozen=True)
class Sheet:
    """A catalogue as it was read.

    Attributes:
        header: Each column's key. It is empty for one that has no heading.
        rows: Each is as long as the header.
        naming: The columns that may name the video, the likeliest first.
        dates: By line, what was read from the columns that hold dates.
        notes: What was left out of it.
    """

    path: str
    header: list[str]
    rows: list[Row]
    naming: list[int]
    dates: dict[int, dict[str, str]]
    notes: list[str]

    def keys_beside(self, column: int) -> dict[int, str]:
        """The columns that are metadata, if one names the video."""
        words = list(map(word_of, self.header))
        is_only_a_name = words[column] in (*PATH_HEADINGS, *KEY_HEADINGS)
        only_names = [*ID_HEADINGS, *[words[column]] * is_only_a_name]
        return {
            at: key for at, key in enumerate(self.header) if key and words[at] not in only_names
        }

    def record(self, row: Row, keys: dict[int, str]) -> Record:
        line, cells = row
        said = {key: cells[at] for at, key in keys.items() if cells[at]}
        return Record(said, self.dates.get(line, {}))


def read_sheet(path: Path, match: str | None = None, date_order: DateOrder | None = None) -> Sheet:
    """Read CSV or Excel.

    Args:
        match: The heading of the column that names each row's video.
        date_order: Of dates such as 03/05/1987, if the others in their column do not show it.

    Raises:
        ShotrankError: With the line and cause of each bad row.
    """
    wanted = _NAMING if match is None else (word_of(match),)

    def is_header(cells: list[str]) -> bool:
        return sum(map(bool, cells)) > 1 and any(cell and word_of(cell) in wanted for cell in cells)

    table = read_table(path, is_header, as_shown=True)
    header_line, written = next(table, (0, []))
    if not written:
        column = "`path`, `key` or `video_id`" if match is None else f"`{match}`"
        raise ShotrankError(
            f"{path} has no header with the column {column}, and another, in its first "
            f"{MAX_HEADER_LINE} lines. Say which column names the videos with `--match HEADING`."
        )
    try:
        header = _keys(written)
    except ShotrankError as error:
        raise ShotrankError(f"{path}, line {header_line}: {error}") from None

    faults = Faults(f"{path} has bad rows, so no metadata was read:")
    rows = _checked(path, (row for row in table if not is_filler(row[1], written)), header, faults)
    dates: dict[int, dict[str, str]] = {}
    notes = [
        f"Column {at + 1} has no heading, so it was left out."
        for at, key in enumerate(header)
        if not key and any(cells[at] for _, cells in rows)
    ]
    for at, key in enumerate(header):
        if key and fields.date_rank(key) is not None:
            cells = {line: cells[at] for line, cells in rows if cells[at]}
            notes += _read_dates(key, cells, date_order or _order_of(cells.values()), dates, faults)
    faults.check()
    if not rows:
        raise ShotrankError(f"{path} has no row below its header.")
    words = [word_of(key) if key else None for key in header]
    naming = [words.index(word) for word in wanted if word in words]
    return Sheet(os.path.abspath(path), header, rows, naming, dates, notes)  # noqa: PTH100


def _keys(header: list[str]) -> list[str]:
    keys = [cell and fields.check_key(cell) for cell in header]
    folded = [fields.fold(key) for key in keys if key]
    fields.check_count(len(folded) - 1)
    if twice := next((key for key in folded if folded.count(key) > 1), None):
        raise ShotrankError(f"Two columns are `{twice}`. Rename one.")
    return keys


def _checked(path: Path, table: Iterable[Row], header: list[str], faults: Faults) -> list[Row]:
    rows, n_values = [], 0
    for line, cells in table:
        if (n_values := n_values + len(header)) > MAX_VALUES:
            raise ShotrankError(f"{path} has more than {MAX_VALUES:,} cells. Split it into parts.")
        if any(cells[len(header) :]):
            faults.add(line, "more cells than the header; quote any that holds a separator")
            continue
        cells += [""] * (len(header) - len(cells))
        try:
            rows.append((line, list(map(fields.check_value, header, cells, strict=False))))
        except ShotrankError as error:
            faults.add(line, error)
    return rows


def _order_of(cells: Collection[str]) -> DateOrder | None:
    """A column has one order, so a 14/06 in it settles what 03/05 means."""
    orders = set(filter(None, map(order_in, cells)))
    return orders.pop() if len(orders) == 1 else None


def _read_dates(
    key: str,
    cells: dict[int, str],
    order: DateOrder | None,
    dates: dict[int, dict[str, str]],
    faults: Faults,
) -> list[str]:
    """Add one column's to `dates`. Returns a note if any of its cells is none."""
    unread = []
    for line, text in cells.items():
        try:
            if date := fields.date_of(key, text, order):
                dates.setdefault(line, {})[key] = date
            else:
                unread.append(line)
        except fields.UnclearOrderError as error:
            faults.add(line, f"{error} Or give `--date-order day-first` or `month-first`.")
        except ShotrankError as error:
            faults.add(line, error)
    return [
        f"Cells of `{key}` that are kept as text but are no date: {len(unread):,}, "
        f"the first on line {line}, {cells[line][:40]!r}."
        for line in unread[:1]
    ]
