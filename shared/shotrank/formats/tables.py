"""Tables in and out: CSV that is safe to open in a spreadsheet, and rows from CSV or Excel."""

import csv
import datetime
import io
import os
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

from shotrank.errors import ShotrankError
from shotrank.formats.cells import shown, since_midnight

MAX_ROWS = 2_000_000
MAX_BYTES = 256 * 2**20
MAX_WORKBOOK_TAGS = 3_000_000
"""In a workbook's XML, where each costs memory. A row of seven cells has about thirty."""
MAX_WORKBOOK_COLUMNS = 256
MAX_HEADER_LINE = 50
MAX_ROW_LENGTH = 2**20
"""Of a row of text, or of a cell in a workbook's XML."""
MAX_CELLS = 50_000_000
MAX_REPORTED_ROWS = 20

Row = tuple[int, list[str]]
"""A line number, from 1, and the cells on that line."""

_URL = re.compile(r"[a-z][a-z0-9+.-]+://", re.IGNORECASE)
_MAX_HEADER_LENGTH = 10_000
_DELIMITERS = ",;\t|"  # Tried on the header: csv.Sniffer guesses from counts, which cells upset.
# Leading apostrophes count too, so that adding one can always be undone.
_NEEDS_GUARD = re.compile(r"'*[\s=+\-@\uff1d\uff0b\uff0d\uff20]")


class Faults:
    """Gathers a table's bad rows, to name the first of them in one error."""

    def __init__(self, cause: str, remedy: str = "") -> None:
        self._cause, self._remedy, self._lines = cause, remedy, list[str]()

    def add(self, line: int | None, fault: object) -> None:
        """Raises the error once there are more than it names."""
        if len(self._lines) == MAX_REPORTED_ROWS:
            self._lines.append(f"and more from line {line} on" if line else "and more")
            self.check()
        self._lines.append(f"line {line}: {fault}" if line else str(fault))

    def check(self) -> None:
        if self._lines:
            listed = "\n  ".join([self._cause, *self._lines])
            raise ShotrankError(f"{listed}\n{self._remedy}".rstrip())


def write_csv(rows: Iterable[Mapping[str, object]], columns: Sequence[str], out: TextIO) -> None:
    """Write a header and the rows. Text that a spreadsheet would run gets a leading apostrophe."""
    plain = csv.writer(out, lineterminator="\n")
    quoted = csv.writer(out, lineterminator="\n", quoting=csv.QUOTE_ALL)
    plain.writerow(map(_guard, columns))
    for row in rows:
        cells = [_guard(row.get(column)) for column in columns]
        # Other locales split at semicolons and tabs, and the csv module leaves "\r" unquoted.
        splits = any(isinstance(cell, str) and re.search("[;\t\r]", cell) for cell in cells)
        (quoted if splits else plain).writerow(cells)


def read_table(
    path: Path, is_header: Callable[[list[str]], bool], *, as_shown: bool = False
) -> Iterator[Row]:
    """Yield the header and then each row that is not blank, or nothing if there is no header.

    The header decides which separator a text file uses, and which sheet of a workbook is read.

    Args:
        as_shown: Give a workbook's numbers and dates as they look, instead of exactly.
    """
    try:
        _check_size(path, path.stat().st_size)
        from_workbook = partial(_workbook_rows, text=_shown_text if as_shown else _cell_text)
        read = from_workbook if zipfile.is_zipfile(path) else _text_rows
        yield from (row for row in read(path, is_header) if any(row[1]))
    except OSError as error:
        raise ShotrankError(f"Cannot read {path}: {error.strerror or error}.") from error


def is_filler(cells: list[str], header: list[str]) -> bool:
    """Whether a row repeats the header, or is a comment."""
    return cells == header or (cells[0].startswith("# ") and not any(cells[1:]))


def located(written: str, folder: str) -> str:
    """A cell's URL as it is, or its path from the table's folder."""
    if _URL.match(written):
        return written
    if not written.startswith("/"):
        written = written.replace("\\", "/")  # A relative path written on Windows.
    return os.path.abspath(os.path.join(folder, written))  # noqa: PTH100, PTH118


def _guard(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and _needs_guard(value) else value


def _needs_guard(text: str) -> bool:
    return bool(_NEEDS_GUARD.match(text)) or text[-1:].isspace()


def _clean(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and _needs_guard(cell[1:]) else cell.strip()


def _check_size(path: Path, n_bytes: int) -> None:
    if n_bytes > MAX_BYTES:
        raise ShotrankError(f"{path} holds more than {MAX_BYTES >> 20} MiB. Split it into parts.")


def _check_rows(path: Path, n_rows: int) -> None:
    if n_rows > MAX_ROWS:
        raise ShotrankError(f"{path} has more than {MAX_ROWS:,} rows. Split it into parts.")


def _text_rows(path: Path, is_header: Callable[[list[str]], bool]) -> Iterator[Row]:
    with path.open("rb") as file:
        data = file.read(MAX_BYTES + 1)  # A pipe does not know its size.
    _check_size(path, len(data))
    _check_rows(path, max(data.count(b"\n"), data.count(b"\r")) - 1)
    if max(data.count(delimiter.encode()) for delimiter in _DELIMITERS) > MAX_CELLS:
        raise ShotrankError(f"{path} has more than {MAX_CELLS:,} cells. Split it into parts.")
    decoded = io.TextIOWrapper(io.BytesIO(data), "utf-8-sig", newline="")
    text = iter(partial(decoded.readline, MAX_ROW_LENGTH + 1), "")
    line = 1
    try:
        for written in islice(text, MAX_HEADER_LINE):
            for delimiter in _DELIMITERS:
                if is_header(next(_records([written[:_MAX_HEADER_LENGTH]], delimiter))[0]):
                    for cells, n_lines in _records(chain([written], text), delimiter):
                        yield line, cells
                        line += n_lines
                    return
            line += 1
    except UnicodeDecodeError as error:
        raise ShotrankError(f"{path} is not UTF-8 text. Save it as CSV UTF-8 or .xlsx.") from error
    except csv.Error as error:
        raise ShotrankError(f"{path}, line {line}: {error}. Is a quote left open?") from error


def _records(lines: Iterable[str], delimiter: str) -> Iterator[tuple[list[str], int]]:
    """Each record's cells, and how many lines it takes."""
    parse = partial(csv.reader, delimiter=delimiter, skipinitialspace=True)
    written: list[str] = []
    length = 0

    def noting() -> Iterator[str]:
        nonlocal length
        for line in lines:
            written.append(line)
            if (length := length + len(line)) > MAX_ROW_LENGTH:
                raise csv.Error(f"the row is longer than {MAX_ROW_LENGTH:,} characters")
            yield line

    for cells in parse(noting()):
        if len(written) > 1:  # Stray quotes are forgiven, unless one swallows the rows after it.
            next(parse(written, strict=True))
        yield [cell and _clean(cell) for cell in cells], len(written)
        written.clear()
        length = 0


def _workbook_rows(
    path: Path, is_header: Callable[[list[str]], bool], text: Callable[[Any], str]
) -> Iterator[Row]:
    import openpyxl

    try:
        with zipfile.ZipFile(path) as archive:
            _check_workbook(path, archive)
        data = io.BytesIO(path.read_bytes())  # Given a path, openpyxl judges by the suffix.
        workbook = openpyxl.load_workbook(data, read_only=True, data_only=True)
    except ShotrankError:
        raise
    except Exception as error:  # openpyxl has no error class for a damaged file.
        raise _not_a_workbook(path, error) from error
    with closing(workbook):
        found = []
        for sheet in workbook.worksheets:
            rows = _sheet_rows(path, sheet, text)
            header = next((row for row in islice(rows, MAX_HEADER_LINE) if is_header(row[1])), None)
            if header and sheet.sheet_state == "visible":
                found.append((sheet.title, chain([header], rows)))
        if len(found) > 1:
            raise ShotrankError(
                f"{path} has a table on both {found[0][0]!r} and {found[1][0]!r}. "
                "Put the rows on one sheet, or hide the other."
            )
        if found:
            yield from found[0][1]


def _check_workbook(path: Path, archive: zipfile.ZipFile) -> None:
    """Refuse what would cost too much to parse, without holding it in memory."""
    if "content.xml" in archive.namelist():
        raise ShotrankError(f"{path} is an OpenDocument file. Save it as .xlsx or CSV UTF-8.")
    _check_size(path, sum(member.file_size for member in archive.infolist()))
    n_tags = 0
    for member in archive.infolist():
        with archive.open(member) as part:
            while chunk := part.read(MAX_ROW_LENGTH):
                n_tags += chunk.count(b"<")
                if len(chunk) == MAX_ROW_LENGTH and b"<" not in chunk:
                    raise ShotrankError(f"{path} has a cell of over {MAX_ROW_LENGTH:,} characters.")
                if n_tags > MAX_WORKBOOK_TAGS:
                    raise ShotrankError(
                        f"{path} has too many cells for a workbook. Save it as CSV UTF-8."
                    )


def _sheet_rows(path: Path, sheet: Any, text: Callable[[Any], str]) -> Iterator[Row]:
    sheet.reset_dimensions()  # Some programs declare fewer rows than they write.
    line = 0
    try:
        for line, cells in enumerate(islice(sheet.iter_rows(), MAX_ROWS + 2), start=1):
            yield line, [_clean(text(cell)) for cell in cells[:MAX_WORKBOOK_COLUMNS]]
    except Exception as error:
        raise _not_a_workbook(path, error) from error
    _check_rows(path, line - 1)


def _not_a_workbook(path: Path, error: Exception) -> ShotrankError:
    return ShotrankError(f"{path} is not a readable workbook ({error}). Save it as .xlsx or CSV.")


def _shown_text(cell: Any) -> str:
    return shown(cell.value, cell.number_format or "")


def _cell_text(cell: Any) -> str:
    value = cell.value
    if isinstance(value, datetime.time):
        value = since_midnight(value)
    if isinstance(value, datetime.timedelta):
        minutes, seconds = divmod(value.total_seconds(), 60)
        clock = f"{minutes // 60:.0f}:{minutes % 60:02.0f}"
        # Excel stores a typed 1:30 as hours and minutes; read it as it is shown, like a CSV.
        return f"{clock}:{seconds:09.6f}" if "s" in cell.number_format.lower() else clock
    return "" if value is None else str(value)
