"""Files sent as a request's whole body, which go to disk as they arrive."""

from pathlib import Path

import anyio
from fastapi import Request

from shotrank.api.uploads import file_name
from shotrank.errors import ShotrankError

__all__ = ["RAW_BODY", "file_name", "receive"]

RAW_BODY = {
    "requestBody": {
        "required": True,
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
    }
}
"""How OpenAPI describes such a request."""


async def receive(request: Request, path: Path) -> None:
    async with await anyio.open_file(path, "wb") as file:
        async for chunk in request.stream():
            await file.write(chunk)
        if not await file.tell():
            raise ShotrankError("The file is empty.")
