"""Files sent as a request's whole body, which go to disk as they arrive."""

import re
from dataclasses import dataclass
from pathlib import Path

import anyio
from fastapi import Request

from shotrank.collection import Ingestion
from shotrank.errors import ShotrankError
from shotrank.store import uploads
from shotrank.store.sources import check_id
from shotrank.store.store import Store

RAW_BODY = {
    "requestBody": {
        "required": True,
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
    }
}
"""How OpenAPI describes such a request."""

_MAX_NAME_BYTES = 200


@dataclass(frozen=True)
class Upload(Ingestion):
    """`duplicate_of` is the source of the video that the upload repeats, if it repeats one."""

    duplicate_of: str | None = None


async def receive(request: Request, path: Path) -> None:
    async with await anyio.open_file(path, "wb") as file:
        async for chunk in request.stream():
            await file.write(chunk)
        if not await file.tell():
            raise ShotrankError("The file is empty.")


async def keep(request: Request, name: str, id: str | None, store: Store) -> Upload:
    """Store and queue footage, unless the collection has a file of it already."""
    check_id(id)
    with uploads.drafting(store.upload_folder) as scratch:
        await receive(request, draft := scratch / file_name(name))
        job_ids, repeated = await anyio.to_thread.run_sync(uploads.file_away, store, draft, id)
    return Upload(job_ids, {}, duplicate_of=repeated)


def file_name(name: str) -> str:
    """The last part of a caller's name for a file, made safe for a file system."""
    last = re.sub(r"[\x00-\x1f\x7f]", "_", re.split(r"[/\\]", name)[-1])
    return last.encode()[-_MAX_NAME_BYTES:].decode(errors="ignore").lstrip(". ") or "upload"
