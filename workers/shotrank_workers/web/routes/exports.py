"""Exports: downloaded at once, or started as jobs that can be followed and cancelled."""

import json
from dataclasses import dataclass
from itertools import chain
from typing import Annotated, Any, Literal, cast
from urllib.parse import quote

from fastapi import APIRouter, Depends, HTTPException, Query
from fastapi.responses import FileResponse, StreamingResponse

from shotrank import Collection
from shotrank.api.exports import Choices, ExportStatus
from shotrank.errors import ShotrankError
from shotrank.formats.exports import EXPORTS
from shotrank.store.public import Order
from shotrank_workers.web.common import Count, Key, Name, Scratch, Seconds, Serial, Served, Text
from shotrank_workers.web.filters import Examples, Filtered
from shotrank_workers.web.searching import prepare_example, prepare_text

router = APIRouter(tags=["exports"])

Format = Annotated[str, Query(json_schema_extra={"enum": list(EXPORTS)})]
Where = Annotated[list[Literal["picture", "speech", "screen", "sound"]] | None, Query(alias="in")]

_NOTES_IN_HEADER = 5


@dataclass(frozen=True)
class _Wish:
    concepts: list[str]
    format: str
    n: int | None
    model_version: int | None
    choices: Choices
    notes: list[str]


def _wish(
    collection: Served,
    filters: Filtered,
    concept: Annotated[list[Name] | None, Query(max_length=1000)] = None,
    bin: Name | None = None,
    search: Text | None = None,
    similar: Annotated[Key | None, Query(description="A shot's id")] = None,
    order: Annotated[Order | None, Query(description="Export what browsing lists")] = None,
    format: Format = "csv",
    n: Annotated[Count | None, Query(description="By default 100, or a whole bin")] = None,
    handles: Seconds = 0,
    source_order: bool = False,
    keep_wrong: bool = False,
    in_: Where = None,
    at_s: Seconds | None = None,
    like: Examples = None,
    unlike: Examples = None,
    model_version: Annotated[
        Serial | None, Query(description="Answers 409 if another has replaced it")
    ] = None,
) -> _Wish:
    if not (concept or bin or search or similar or order):
        raise ShotrankError("Put a concept, bin, search, similar or order in the query string.")
    where = cast(Any, in_[-1] if in_ and similar else in_)
    job_id = None
    if similar:
        job_id = prepare_example(collection, similar, where)
    elif search:
        job_id = prepare_text(collection, where, bool(like or unlike))
    notes = ["Footage that is not searchable yet was left out."] if job_id else []
    choices = Choices(
        **filters,
        bin=bin,
        search=search,
        similar=similar,
        order=order,
        in_=where,
        at_s=at_s,
        like=like,
        unlike=unlike,
        handles=handles,
        source_order=source_order,
        keep_wrong=keep_wrong,
    )
    wish = _Wish(concept or [], format, n, model_version, choices, notes)
    _check_active(collection, wish)
    return wish


Wished = Annotated[_Wish, Depends(_wish)]


@router.get("/export", response_class=FileResponse)
def export_rankings(collection: Served, scratch: Scratch, wish: Wished) -> FileResponse:
    """Download each concept's best shots, a bin or a search, however long that takes to write.

    The header `Shotrank-Notes` is a JSON list of what was left out or is amiss.
    """
    path = scratch / "export"
    written = collection.exports.write(
        wish.concepts, wish.format, path, wish.n, wait=False, **wish.choices
    )
    _check_active(collection, wish)  # A training may have ended meanwhile.
    notes = [*wish.notes, *written.left_out, *written.faults][:_NOTES_IN_HEADER]
    headers = {"Shotrank-Notes": json.dumps([said[:120] for said in notes]).replace("\x7f", " ")}
    media_type = EXPORTS[wish.format].media_type
    return FileResponse(path, media_type=media_type, filename=written.name, headers=headers)


@router.post("/exports", status_code=202)
def start_export(collection: Served, wish: Wished) -> ExportStatus:
    """The same as a job. Follow it at `/api/exports/{id}`. Its file is kept for a day."""
    status = collection.exports.start(
        wish.concepts, wish.format, wish.n, wait=False, notes=wish.notes, **wish.choices
    )
    try:
        _check_active(collection, wish)
    except HTTPException:
        collection.exports.cancel(status.id)
        raise
    return status


@router.get("/exports/{export_id}")
def get_export(collection: Served, export_id: Serial) -> ExportStatus:
    return collection.exports.get(export_id)


@router.get("/exports/{export_id}/file", response_class=FileResponse)
def download_export(collection: Served, export_id: Serial) -> StreamingResponse:
    pieces, status = collection.exports.read(export_id), collection.exports.get(export_id)
    first = next(pieces, b"")  # While an outage can still be answered as one.
    headers = {
        "Content-Length": str(status.size),
        "Content-Disposition": f"attachment; filename*=utf-8''{quote(status.name)}",
    }
    media_type = EXPORTS[status.format].media_type
    return StreamingResponse(chain([first], pieces), media_type=media_type, headers=headers)


@router.delete("/exports/{export_id}", status_code=204)
def cancel_export(collection: Served, export_id: Serial) -> None:
    """Stop an export, or delete one that is over."""
    collection.exports.cancel(export_id)


def _check_active(collection: Collection, wish: _Wish) -> None:
    for concept in wish.concepts if wish.model_version else ():
        if (active := collection.models.show(concept).version) != wish.model_version:
            raise HTTPException(
                409,
                f"{concept!r} now ranks by version {active}, not {wish.model_version}. "
                "Show the new ranking, and export that.",
            )
