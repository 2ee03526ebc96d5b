"""Excerpts as one record each: CSV, JSON and Parquet."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from itertools import accumulate
from pathlib import Path
from typing import Any

from shotrank.formats.excerpts import Excerpt
from shotrank.formats.tables import write_csv
from shotrank.formats.timecode import Timecode, source_range

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_COLUMNS: dict[str, type] = {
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
    "video_id": str,
    "in_s": float,
    "out_s": float,
    "wrong": bool,
    "recorded_at": datetime,
    "ingested_at": datetime,
    "keys": list,
    "metadata": dict,
}


def write_csv_file(excerpts: Sequence[Excerpt], path: Path) -> None:
    """A cell holds one value, so each key of the metadata gets a column."""
    rows = [_flat(excerpt) for excerpt in excerpts]
    fixed = [name for name in _COLUMNS if name != "metadata"]
    columns = dict.fromkeys([*fixed, *(name for row in rows for name in row if name != "metadata")])
    with path.open("w", encoding="utf-8", newline="") as out:
        write_csv(rows, list(columns), out)


def write_json(excerpts: Sequence[Excerpt], path: Path) -> None:
    records = [_record(excerpt) for excerpt in excerpts]
    text = json.dumps(records, ensure_ascii=False, indent=2, default=datetime.isoformat)
    path.write_text(f"{text}\n", encoding="utf-8")


def write_parquet(excerpts: Sequence[Excerpt], path: Path) -> None:
    from arro3 import core, io

    text = core.DataType.string()
    types = {
        str: text,
        bool: core.DataType.bool(),
        int: core.DataType.int64(),
        float: core.DataType.float64(),
    }

    def column(values: list[Any], kind: type) -> core.Array:
        if kind is datetime:
            ticks = [it and (it - _EPOCH) // timedelta(microseconds=1) for it in values]
            return core.Array(ticks, types[int]).cast(core.DataType.timestamp("us", tz="UTC"))
        if kind is list:
            offsets = list(accumulate(map(len, values), initial=0))
            items = core.Array([item for value in values for item in value], text)
            return core.list_array(core.Array(offsets, core.DataType.int32()), items)
        if kind is dict:  # The library cannot build a map.
            return core.Array([json.dumps(it, ensure_ascii=False) for it in values], text)
        return core.Array(values, types[kind])

    records = [_record(excerpt) for excerpt in excerpts]
    columns = [column([it[name] for it in records], kind) for name, kind in _COLUMNS.items()]
    io.write_parquet(
        core.Table.from_arrays(columns, names=list(_COLUMNS)), path, compression="snappy"
    )


def _record(excerpt: Excerpt) -> dict[str, object]:
    record = {column: getattr(excerpt, column, None) for column in _COLUMNS}
    if rate := excerpt.frame_rate:
        record["frame_rate"] = float(rate)
        origin = Timecode.parse(excerpt.start_timecode, rate)
        whole, peak = (excerpt.start_s, excerpt.end_s), (excerpt.peak_start_s, excerpt.peak_end_s)
        for prefix, (start_s, end_s) in ("", whole), ("peak_", peak):
            first, after = map(str, source_range(origin, start_s, end_s - start_s))
            record |= {f"{prefix}timecode_in": first, f"{prefix}timecode_out": after}
    return record


def _flat(excerpt: Excerpt) -> dict[str, object]:
    record = _record(excerpt)
    dates = {name: it.isoformat() for name, it in record.items() if isinstance(it, datetime)}
    metadata = {f"meta.{key}": value for key, value in excerpt.metadata.items()}
    return record | dates | {"keys": "; ".join(excerpt.keys)} | metadata
