"""Footage that is sent to the server: whole, or in parts by the tus protocol."""

from collections.abc import AsyncIterator
from typing import Annotated

import anyio
from fastapi import APIRouter, Header, HTTPException, Query, Request, Response
from fastapi.concurrency import contextmanager_in_threadpool, run_in_threadpool
from pydantic import BaseModel, Field, TypeAdapter, ValidationError

from shotrank.api.uploads import Resumable, Survey, Upload, file_name
from shotrank.errors import ShotrankError
from shotrank.formats.fields import read_pairs
from shotrank.store import sources
from shotrank_workers.web import tus
from shotrank_workers.web.common import Key, Served, Text
from shotrank_workers.web.uploads import RAW_BODY, receive

router = APIRouter(tags=["uploads"], prefix="/uploads")

MAX_SURVEY_BYTES = 16 << 20
SILENCE_S = 30
"""A sender that is cut off may never close its connection, which would keep its upload locked."""

_META = TypeAdapter(dict[str, str])

Bytes = Annotated[int, Header(ge=0)]


class Paths(BaseModel):
    paths: Annotated[list[Text], Field(max_length=100_000)]


@router.post("", status_code=202, openapi_extra=RAW_BODY)
async def upload(
    collection: Served,
    request: Request,
    name: Text,
    id: str | None = None,
    meta: Annotated[list[Text] | None, Query()] = None,
) -> Upload:
    """Keep and ingest the video or photo that is the request's body.

    `id` is a catalogue key, and each `meta` a KEY=VALUE.
    """
    wish = sources.Request(file_name(name), id, meta=read_pairs(meta or []))
    length = int(request.headers.get("content-length", 0))
    async with contextmanager_in_threadpool(collection.uploads.draft(length)) as draft:
        await receive(request, draft)
        return await run_in_threadpool(collection.uploads.keep, draft, wish)


@router.post("/survey")
def survey_uploads(collection: Served, given: Paths) -> Survey:
    """Which of a folder's files to send, with which subtitles, judged by their relative paths."""
    return collection.uploads.survey(given.paths)


@router.options("/resumable", status_code=204)
def describe_resumable_uploads(collection: Served, response: Response) -> None:
    response.headers["Tus-Version"] = tus.VERSION
    response.headers["Tus-Extension"] = tus.EXTENSIONS
    response.headers["Tus-Max-Size"] = str(collection.settings.upload_limit_mb << 20)


@router.post("/resumable", status_code=201, response_class=Response)
def begin_upload(
    collection: Served, upload_length: Bytes, upload_metadata: Annotated[str, Header()] = ""
) -> Response:
    """Begin a tus upload.

    Its metadata has `filename`, which may have folders, and perhaps `id`, a catalogue key, and
    `meta`, a JSON object of texts.
    """
    given = tus.read_metadata(upload_metadata)
    if not given.get("filename"):
        raise ShotrankError("Give the file's name as `filename` in Upload-Metadata.")
    try:
        meta = _META.validate_json(given.get("meta") or "{}")
    except ValidationError:
        raise ShotrankError("`meta` must be a JSON object whose values are texts.") from None
    upload_id = collection.uploads.begin(
        given["filename"],
        upload_length,
        id=given.get("id") or None,
        meta=meta,
        note=upload_metadata,
    )
    headers = tus.progress_headers(collection.uploads.get(upload_id))
    # It is relative, since a proxy may serve the app under any path.
    return Response(
        status_code=201, headers=headers | {"Location": f"resumable?upload={upload_id}"}
    )


@router.head("/resumable", response_class=Response)
def find_offset(collection: Served, upload: Key) -> Response:
    found = collection.uploads.get(upload)
    return Response(headers=tus.progress_headers(found) | {"Upload-Metadata": found.note})


@router.get("/resumable")
def get_upload(collection: Served, upload: Key) -> Resumable:
    """How far an upload is and, once it is finished, what came of it."""
    return collection.uploads.get(upload)


@router.patch("/resumable", status_code=204)
async def continue_upload(
    collection: Served, request: Request, response: Response, upload: Key, upload_offset: Bytes
) -> None:
    """Add the request's body to an upload. The answer to the last part waits until it is queued."""
    if request.headers.get("content-type") != tus.PART_TYPE:
        raise HTTPException(415, f"Send the header `Content-Type: {tus.PART_TYPE}`.")
    part = collection.uploads.part(upload, upload_offset)
    async with contextmanager_in_threadpool(part) as write:
        async for chunk in _unless_silent(request):
            await run_in_threadpool(write, chunk)
    response.headers.update(
        tus.progress_headers(await run_in_threadpool(collection.uploads.get, upload))
    )


@router.delete("/resumable", status_code=204)
def cancel_upload(collection: Served, upload: Key) -> None:
    """Delete what has come of an unfinished upload. A finished one's video stays."""
    collection.uploads.cancel(upload)


@router.post("/subtitles", status_code=204, openapi_extra=RAW_BODY)
async def add_subtitles(collection: Served, request: Request, upload: Key, name: Text) -> None:
    """Give an unfinished upload the SRT or VTT file that is the request's body."""
    await run_in_threadpool(collection.uploads.add_subtitles, upload, name, await request.body())


async def _unless_silent(request: Request) -> AsyncIterator[bytes]:
    chunks = request.stream()
    while True:
        with anyio.move_on_after(SILENCE_S) as wait:
            chunk = await anext(chunks, None)
        if wait.cancelled_caught:
            raise HTTPException(408, "The upload fell silent. Resume it.", {"Connection": "close"})
        if chunk is None:
            return
        yield chunk
