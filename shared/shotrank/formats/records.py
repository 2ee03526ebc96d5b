"""Rankings as one record a shot: CSV, JSON and Parquet."""

import json
from collections.abc import Sequence
from pathlib import Path

from shotrank.formats.excerpts import Excerpt
from shotrank.formats.tables import write_csv
from shotrank.formats.timecode import source_range

# With Arrow's name for each type.
_COLUMNS = {
    "concept": "string",
    "rank": "int64",
    "score": "double",
    "shot_id": "string",
    "source": "string",
    "start_s": "double",
    "end_s": "double",
    "model_version": "int64",
    "first_frame": "int64",
    "last_frame": "int64",
    "frame_rate": "double",
    "timecode_in": "string",
    "timecode_out": "string",
}


def write_csv_file(excerpts: Sequence[Excerpt], path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as out:
        write_csv(map(_record, excerpts), list(_COLUMNS), out)


def write_json(excerpts: Sequence[Excerpt], path: Path) -> None:
    with path.open("w", encoding="utf-8") as out:
        json.dump([_record(excerpt) for excerpt in excerpts], out, ensure_ascii=False, indent=2)
        out.write("\n")


def write_parquet(excerpts: Sequence[Excerpt], path: Path) -> None:
    import pyarrow
    import pyarrow.parquet

    records = [_record(excerpt) for excerpt in excerpts]
    table = pyarrow.Table.from_pylist(records, pyarrow.schema(_COLUMNS.items()))
    with path.open("wb") as out:
        pyarrow.parquet.write_table(table, out)


def _record(excerpt: Excerpt) -> dict[str, object]:
    record = {column: getattr(excerpt, column, None) for column in _COLUMNS}
    if rate := excerpt.frame_rate:
        first, after = source_range(excerpt, rate)
        record.update(frame_rate=float(rate), timecode_in=str(first), timecode_out=str(after))
    return record
