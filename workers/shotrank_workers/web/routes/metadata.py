"""The user's own metadata: of one video, or as a catalogue sheet."""

from functools import partial
from typing import Annotated

import anyio
from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, Field

from shotrank.api.metadata import Catalogued, Entry, ImportedSheet, KeyInUse
from shotrank.dates import DateOrder
from shotrank.errors import ShotrankError
from shotrank.formats.fields import MAX_KEYS
from shotrank_workers.web import uploads
from shotrank_workers.web.common import Key, Scratch, Served, Text

router = APIRouter(prefix="/metadata", tags=["metadata"])


class Values(BaseModel):
    video: Text = Field(description="Its id, a source or a catalogue key")
    meta: dict[str, str]


@router.get("")
def list_metadata(
    collection: Served, key: Text | None = None, n: Annotated[int, Query(ge=0, le=1000)] = 20
) -> list[KeyInUse]:
    """The keys in use, or one of them, each with its `n` commonest values."""
    return collection.metadata.list(key, n)


@router.get("/video")
def show_metadata(collection: Served, video: Text) -> Entry:
    return collection.metadata.show(video)


@router.patch("/video")
def set_metadata(collection: Served, given: Values) -> Entry:
    """Give a video values, whatever any sheet says. It keeps its other keys."""
    return collection.metadata.set(given.video, given.meta)


@router.delete("/video")
def unset_metadata(
    collection: Served,
    video: Text,
    key: Annotated[list[Text], Query(min_length=1, max_length=MAX_KEYS)],
) -> Entry:
    return collection.metadata.unset(video, key)


@router.post("/file", openapi_extra=uploads.RAW_BODY)
async def import_metadata(
    collection: Served,
    scratch: Scratch,
    request: Request,
    name: Text | None = None,
    match: Text | None = None,
    date_order: DateOrder | None = None,
    skip_unmatched: bool = False,
    replace: bool = False,
) -> Catalogued:
    """Import a CSV or Excel sheet for footage that is already ingested: all of it or nothing.

    With the file's `name`, a new version of it is surer to replace the old.
    """
    await uploads.receive(request, path := scratch / "sheet")
    importing = partial(
        collection.metadata.import_file,
        match=match,
        date_order=date_order,
        skip_unmatched=skip_unmatched,
        replace=replace,
        upload=name or "",
    )
    try:
        return await anyio.to_thread.run_sync(importing, path)
    except ShotrankError as error:
        raise type(error)(str(error).replace(str(path), "The file")) from None


@router.get("/files")
def list_metadata_files(collection: Served) -> list[ImportedSheet]:
    return collection.metadata.files()


@router.delete("/files/{file_id}", status_code=204)
def remove_metadata_file(collection: Served, file_id: Key) -> None:
    """Take back an import."""
    collection.metadata.remove_file(file_id)
