"""Where concepts are present: in the collection, or in footage that is not added to it."""

from dataclasses import dataclass
from typing import Annotated

import anyio
from fastapi import APIRouter, Query, Request
from pydantic import BaseModel, Field

from shotrank import Collection
from shotrank.api.annotation import Verdict
from shotrank.errors import ShotrankError, StorageUnavailableError
from shotrank.sources.names import public_name
from shotrank.store.moments import Moment
from shotrank.store.uploads import drafting
from shotrank_workers.web import uploads
from shotrank_workers.web.common import Count, Name, Offset, Scratch, Served, Text
from shotrank_workers.web.reach import allowed_requests

router = APIRouter(tags=["moments"])

_MOST_CONCEPTS = 1000


class ToAnnotate(BaseModel, extra="forbid"):
    source: Text
    concepts: list[Name] = Field([], max_length=_MOST_CONCEPTS, description="By default, all")


@dataclass(frozen=True)
class Annotation:
    """`failed` and `left_out` give the cause for each file of a folder that has no verdicts."""

    verdicts: list[Verdict]
    failed: dict[str, str]
    left_out: dict[str, str]


@router.get("/moments")
def list_moments(
    collection: Served,
    concept: Name | None = None,
    video: Text | None = None,
    n: Count = 100,
    offset: Offset = 0,
) -> list[Moment]:
    """The stretches judged present, the surest first. `video` is an id, a source or a key."""
    return collection.moments(concept, n, video=video, offset=offset)


@router.post("/annotate")
async def annotate(
    collection: Served, scratch: Scratch, request: Request, given: ToAnnotate
) -> Annotation:
    """The moments of a file, a folder or a URL that could be ingested. Nothing is stored."""
    sources, left_out = await anyio.to_thread.run_sync(allowed_requests, collection, given.source)
    await anyio.to_thread.run_sync(_check_models, collection, given.concepts)
    verdicts, failed = [], {}
    for source in sources:
        name = public_name(source.location)
        try:
            verdicts += await request.app.state.annotators.annotate(
                request, source.location, name, given.concepts, scratch
            )
        except StorageUnavailableError:
            raise
        except ShotrankError as error:
            failed[name] = str(error)
    if failed and not verdicts:
        raise ShotrankError("{}: {}".format(*next(iter(failed.items()))))
    return Annotation(verdicts, failed, left_out)


@router.post("/annotate/upload", openapi_extra=uploads.RAW_BODY)
async def annotate_upload(
    collection: Served,
    scratch: Scratch,
    request: Request,
    name: Text = "upload",
    concept: Annotated[list[Name] | None, Query(max_length=_MOST_CONCEPTS)] = None,
) -> Annotation:
    """The moments of the video or photo that is the request's body. Nothing is stored."""
    await anyio.to_thread.run_sync(_check_models, collection, concepts := concept or [])
    with drafting(collection.store.upload_folder) as folder:
        await uploads.receive(request, path := folder / uploads.file_name(name))
        annotators = request.app.state.annotators
        verdicts = await annotators.annotate(request, str(path), path.name, concepts, scratch)
    return Annotation(verdicts, {}, {})


def _check_models(collection: Collection, concepts: list[str]) -> None:
    """Refuse at once, rather than after an upload or for each file of a folder."""
    for concept in concepts:
        collection.models.show(concept)
    if not concepts and not any(each.model_version for each in collection.concepts.list()):
        raise ShotrankError("No concept has a model yet. Train one first.")
