"""Rankings as one record a shot: CSV, JSON and Parquet."""

import json
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from shotrank.formats.excerpts import Excerpt
from shotrank.formats.tables import write_csv
from shotrank.formats.timecode import source_range

_COLUMNS = {
    "concept": str,
    "rank": int,
    "score": float,
    "shot_id": str,
    "source": str,
    "start_s": float,
    "end_s": float,
    "model_version": int,
    "first_frame": int,
    "last_frame": int,
    "frame_rate": float,
    "timecode_in": str,
    "timecode_out": str,
    "peak_start_s": float,
    "peak_end_s": float,
    "present": bool,
    "peak_timecode_in": str,
    "peak_timecode_out": str,
}


def write_csv_file(excerpts: Sequence[Excerpt], path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as out:
        write_csv(map(_record, excerpts), list(_COLUMNS), out)


def write_json(excerpts: Sequence[Excerpt], path: Path) -> None:
    with path.open("w", encoding="utf-8") as out:
        json.dump([_record(excerpt) for excerpt in excerpts], out, ensure_ascii=False, indent=2)
        out.write("\n")


def write_parquet(excerpts: Sequence[Excerpt], path: Path) -> None:
    from arro3 import core, io

    types = {
        str: core.DataType.string(),
        bool: core.DataType.bool(),
        int: core.DataType.int64(),
        float: core.DataType.float64(),
    }
    records = [_record(excerpt) for excerpt in excerpts]
    columns = [
        core.Array([record[name] for record in records], types[kind])
        for name, kind in _COLUMNS.items()
    ]
    io.write_parquet(
        core.Table.from_arrays(columns, names=list(_COLUMNS)), path, compression="snappy"
    )


def _record(excerpt: Excerpt) -> dict[str, object]:
    record = {column: getattr(excerpt, column, None) for column in _COLUMNS}
    if rate := excerpt.frame_rate:
        record["frame_rate"] = float(rate)
        whole = replace(excerpt, peak_start_s=excerpt.start_s, peak_end_s=excerpt.end_s)
        for prefix, stretch in ("", whole), ("peak_", excerpt):
            first, after = map(str, source_range(stretch, rate))
            record |= {f"{prefix}timecode_in": first, f"{prefix}timecode_out": after}
    return record
