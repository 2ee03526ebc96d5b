"""Labels: one at a time, or as a file."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import anyio
from fastapi import APIRouter, Query, Request
from fastapi.responses import FileResponse
from pydantic import BaseModel, Field

from shotrank import Collection
from shotrank.api.labels import Imported, ImportedFile
from shotrank.api.results import Match
from shotrank.errors import ShotrankError
from shotrank.formats.labels import read_labels
from shotrank_workers.web import guard, uploads
from shotrank_workers.web.common import (
    MAX_SHOTS_NAMED,
    Asking,
    Key,
    Name,
    Scratch,
    Seconds,
    Serial,
    Served,
    Text,
)

router = APIRouter(prefix="/labels", tags=["labels"])

_TIME = r"[0-9]{1,9}(\.[0-9]{1,20})?"
ShotOrStretch = Annotated[str, Field(pattern=rf"^[0-9A-Za-z_-]{{1,100}}(@{_TIME}-{_TIME})?$")]


class NewLabel(BaseModel):
    shot_id: Key
    concept: Name
    positive: bool
    create: bool = Field(default=True, description="Make the concept if there is none")
    start_s: Seconds | None = Field(default=None, description="In the video. By default the shot's")
    end_s: Seconds | None = None


@dataclass(frozen=True)
class Added:
    label_id: int


@router.get("")
def get_verdicts(
    collection: Served,
    concept: Name,
    shot: Annotated[list[ShotOrStretch], Query(min_length=1, max_length=MAX_SHOTS_NAMED)],
) -> dict[str, bool]:
    """Whether each of the shots is positive. Unjudged ones are left out.

    `SHOT@12.5-15` asks about the shot and, under that name, about those seconds of its video.
    """
    return collection.browse.verdicts(concept, shot)


@router.post("", status_code=201)
def add_label(collection: Served, label: NewLabel) -> Added:
    """Label a shot, or other times of its video, whatever any file says of it."""
    return Added(collection.labels.add(**label.model_dump()))


@router.get("/suggestions")
def suggest_labels(
    collection: Served,
    caller: Asking,
    concept: Name,
    n: Annotated[int, Query(ge=1, le=200)] = 20,
    holdout: bool = False,
) -> list[Match]:
    """The shots whose labels would teach the concept most or, with `holdout`, measure its AP."""
    if holdout and caller.read_only:  # The draw is noted, so that its labels never train.
        raise guard.read_only()
    return collection.labels.suggest(concept, n, holdout=holdout)


@router.get("/file", response_class=FileResponse)
def export_labels(collection: Served, scratch: Scratch) -> FileResponse:
    path = scratch / "labels.csv"
    with path.open("w", encoding="utf-8", newline="") as out:
        collection.labels.export(out)
    return FileResponse(path, media_type="text/csv", filename=path.name)


@router.post("/file", openapi_extra=uploads.RAW_BODY)
async def import_labels(
    collection: Served, scratch: Scratch, request: Request, name: Text | None = None
) -> Imported:
    """Import CSV or Excel labels for footage that is already ingested: all of them or none.

    With the file's `name`, a new version of it is surer to replace the old.
    """
    await uploads.receive(request, path := scratch / "labels")
    return await anyio.to_thread.run_sync(_import, collection, path, name)


@router.get("/files")
def list_label_files(collection: Served) -> list[ImportedFile]:
    return collection.labels.files()


@router.delete("/files/{file_id}", status_code=204)
def remove_label_file(collection: Served, file_id: Key) -> None:
    """Take back an import."""
    collection.labels.remove_file(file_id)


@router.delete("/{label_id}", status_code=204)
def undo_label(collection: Served, label_id: Serial) -> None:
    """Take a label back. Whatever it overruled holds again."""
    collection.labels.undo(label_id)


def _import(collection: Collection, path: Path, name: str | None) -> Imported:
    try:
        file = read_labels(path)
    except ShotrankError as error:
        raise ShotrankError(str(error).replace(str(path), "The file")) from None
    return collection.labels.import_labels(replace(file, name=name), is_upload=True)
