"""Files sent as a request's whole body, which go to disk as they arrive."""

import re
import tempfile
from pathlib import Path

import anyio
from fastapi import Request

from shotrank.errors import ShotrankError
from shotrank.settings import Settings
from shotrank.sources import content_id

RAW_BODY = {
    "requestBody": {
        "required": True,
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
    }
}
"""How OpenAPI describes such a request."""

_MAX_NAME_BYTES = 200


async def receive(request: Request, path: Path) -> None:
    async with await anyio.open_file(path, "wb") as file:
        async for chunk in request.stream():
            await file.write(chunk)
        if not await file.tell():
            raise ShotrankError("The file is empty.")


async def keep(request: Request, name: str, settings: Settings) -> Path:
    """Store footage in a folder named by its content, so that no upload replaces another."""
    folder = (settings.upload_folder or settings.home / "uploads").expanduser().absolute()
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".arriving-", dir=folder) as scratch:
        await receive(request, draft := Path(scratch, file_name(name)))
        return await anyio.to_thread.run_sync(_file_away, draft, folder)


def file_name(name: str) -> str:
    """The last part of a caller's name for a file, made safe for a file system."""
    last = re.sub(r"[\x00-\x1f\x7f]", "_", re.split(r"[/\\]", name)[-1])
    return last.encode()[-_MAX_NAME_BYTES:].decode(errors="ignore").lstrip(". ") or "upload"


def _file_away(draft: Path, folder: Path) -> Path:
    with draft.open("rb") as file:
        path = folder / content_id(file) / draft.name
    path.parent.mkdir(exist_ok=True)
    return path if path.exists() else draft.replace(path)
