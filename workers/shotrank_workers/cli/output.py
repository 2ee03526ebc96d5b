"""Results go to standard output, as a table, JSON or CSV; remarks go to standard error."""

import dataclasses
import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from enum import StrEnum
from typing import Annotated, Any

import typer


class Format(StrEnum):
    TABLE = "table"
    JSON = "json"
    CSV = "csv"


FormatOption = Annotated[Format, typer.Option("--format", case_sensitive=False)]


def printable(text: str) -> str:
    """Text from files and users, with nothing left in it that a terminal would obey."""
    return "".join(each if each.isprintable() or each == "\n" else "\ufffd" for each in text)


def note(message: str) -> None:
    print(printable(message), file=sys.stderr)


def show_json(value: Any) -> None:
    print(json.dumps(value, indent=2, default=_as_json))


def show(
    records: Iterable[Any], form: Format = Format.TABLE, columns: Sequence[str] | None = None
) -> None:
    """Print dataclasses or mappings. A table shows only `columns`, if they are given."""
    rows = [row if isinstance(row, Mapping) else dataclasses.asdict(row) for row in records]
    if form == Format.JSON:
        show_json(rows)
    elif form == Format.CSV:
        from shotrank.formats.tables import write_csv

        rows = [{name: _flat(value) for name, value in row.items()} for row in rows]
        write_csv(rows, list(rows[0] if rows else columns or ()), sys.stdout)
    elif rows:
        _show_table(rows, columns or list(rows[0]))


def _show_table(rows: Sequence[Mapping[str, Any]], columns: Sequence[str]) -> None:
    """Plain aligned text: nothing is cut short, so that paths and ids can be copied.

    rich's Table takes fifty times as long over a ranking.
    """
    from rich.cells import cell_len

    lines = [list(columns), *([_cell(row[name]) for name in columns] for row in rows)]
    for index, name in enumerate(columns):
        width = max(cell_len(line[index]) for line in lines)
        numeric = any(isinstance(row[name], int | float) for row in rows)
        for line in lines:
            padding = " " * (width - cell_len(line[index]))
            line[index] = padding + line[index] if numeric else line[index] + padding
    header, *body = ("  ".join(line).rstrip() for line in lines)
    typer.secho(header, bold=True)
    print("\n".join(body))


def _flat(value: object) -> object:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value


def _cell(value: object) -> str:
    if isinstance(value, dict):
        value = [f"{key}={own}" for key, own in value.items()]
    if isinstance(value, list):
        value = ", ".join(map(str, value)) or None
    if isinstance(value, float):
        return f"{value:.3f}"
    if isinstance(value, datetime):
        return f"{value.astimezone():%Y-%m-%d %H:%M}"
    return "-" if value is None else printable(str(value)).replace("\n", " ")


def _as_json(value: Any) -> Any:
    return value.isoformat() if isinstance(value, datetime) else dataclasses.asdict(value)
