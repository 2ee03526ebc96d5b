"""The headers of tus 1.0.0, the protocol for uploads that can be resumed."""

from base64 import b64decode
from email.utils import formatdate

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from shotrank.api.uploads import Resumable
from shotrank.errors import ShotrankError

VERSION = "1.0.0"
EXTENSIONS = "creation,expiration,termination"
PART_TYPE = "application/offset+octet-stream"


class Tus:
    """ASGI middleware for what the protocol asks of every request to a path, and every answer."""

    def __init__(self, app: ASGIApp, path: str) -> None:
        self._app, self._path = app, path

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_version(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)["Tus-Resumable"] = VERSION
            await send(message)

        if scope["type"] != "http" or scope["path"] != self._path:
            await self._app(scope, receive, send)
            return
        headers, app = Headers(scope=scope), self._app
        # Only a POST may stand for another method, or the guard would take a write for a read.
        if scope["method"] == "POST":
            scope = {**scope, "method": headers.get("x-http-method-override", "POST").upper()}
        if scope["method"] not in ("GET", "OPTIONS") and headers.get("tus-resumable") != VERSION:
            refusal = {"detail": f"Send the header `Tus-Resumable: {VERSION}`."}
            app = JSONResponse(refusal, 412, {"Tus-Version": VERSION})
        await app(scope, receive, send_with_version)


def read_metadata(header: str) -> dict[str, str]:
    pairs = (pair.strip().partition(" ") for pair in header.split(",") if pair.strip())
    try:
        return {key: b64decode(value, validate=True).decode() for key, _, value in pairs}
    except ValueError:
        raise ShotrankError("A value in Upload-Metadata is not UTF-8 text in Base64.") from None


def progress_headers(upload: Resumable) -> dict[str, str]:
    return {
        "Upload-Offset": str(upload.offset),
        "Upload-Length": str(upload.length),
        "Upload-Expires": formatdate(upload.expires_at, usegmt=True),
    }
