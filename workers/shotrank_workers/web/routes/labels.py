"""Labels: one at a time, or as a file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import anyio
from fastapi import APIRouter, Query, Request
from fastapi.responses import FileResponse
from pydantic import BaseModel

from shotrank import Collection
from shotrank.api.labels import Imported
from shotrank.api.search import Match
from shotrank.errors import ShotrankError
from shotrank.formats.labels import read_labels
from shotrank_workers.web import uploads
from shotrank_workers.web.common import MAX_SHOTS_NAMED, Key, Name, Scratch, Serial, Served
from shotrank_workers.web.label_paths import on_ingested_footage

router = APIRouter(prefix="/labels", tags=["labels"])


class NewLabel(BaseModel):
    shot_id: Key
    concept: Name
    positive: bool


@dataclass(frozen=True)
class Added:
    label_id: int


@router.get("")
def get_verdicts(
    collection: Served,
    concept: Name,
    shot: Annotated[list[Key], Query(min_length=1, max_length=MAX_SHOTS_NAMED)],
) -> dict[str, bool]:
    """Whether each of the shots is positive. Unjudged ones are left out."""
    return collection.browse.verdicts(concept, shot)


@router.post("", status_code=201)
def add_label(collection: Served, label: NewLabel) -> Added:
    """Label a shot, making the concept if it is new."""
    return Added(collection.labels.add(label.shot_id, label.concept, label.positive))


@router.get("/suggestions")
def suggest_labels(
    collection: Served,
    concept: Name,
    n: Annotated[int, Query(ge=1, le=200)] = 20,
    holdout: bool = False,
) -> list[Match]:
    """The shots whose labels would teach the concept most or, with `holdout`, measure its AP."""
    return collection.labels.suggest(concept, n, holdout=holdout)


@router.get("/file", response_class=FileResponse)
def export_labels(collection: Served, scratch: Scratch) -> FileResponse:
    path = scratch / "labels.csv"
    with path.open("w", encoding="utf-8", newline="") as out:
        collection.labels.export(out)
    return FileResponse(path, media_type="text/csv", filename=path.name)


@router.post("/file", openapi_extra=uploads.RAW_BODY)
async def import_labels(collection: Served, scratch: Scratch, request: Request) -> Imported:
    """Import CSV or Excel labels for footage that is already ingested: all of them or none."""
    await uploads.receive(request, path := scratch / "labels")
    return await anyio.to_thread.run_sync(_import, collection, path)


@router.delete("/{label_id}", status_code=204)
def undo_label(collection: Served, label_id: Serial) -> None:
    """Take a label back. Whatever it overruled holds again."""
    collection.labels.undo(label_id)


def _import(collection: Collection, path: Path) -> Imported:
    try:
        file = read_labels(path)
    except ShotrankError as error:
        raise ShotrankError(str(error).replace(str(path), "The file")) from None
    ingested = collection.browse.sources()
    return collection.labels.import_labels(on_ingested_footage(file, path.parent, ingested))
