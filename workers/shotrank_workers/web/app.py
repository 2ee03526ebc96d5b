"""The routes, the pages and the guard, put together."""

import logging
from functools import partial
from importlib.metadata import version
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from pydantic import BaseModel
from starlette.requests import ClientDisconnect

from shotrank import Collection
from shotrank.api.uploads import BusyUploadError, NoRoomError, OffsetError
from shotrank.credentials import redact
from shotrank.errors import NotFoundError, ShotrankError, StorageUnavailableError
from shotrank.formats import subtitles, tables
from shotrank.store.database import OUTAGES, DatabaseFullError, explain
from shotrank_workers.web.annotating import Annotators
from shotrank_workers.web.gate import Gate
from shotrank_workers.web.guard import Guard
from shotrank_workers.web.playback import Clips
from shotrank_workers.web.reach import OutOfReachError
from shotrank_workers.web.routes import (
    alerts,
    bins,
    concepts,
    exports,
    footage,
    labels,
    metadata,
    moments,
    photos,
    searches,
    session,
    shots,
    tokens,
    transcribing,
    uploads,
    words,
)
from shotrank_workers.web.tus import Tus

log = logging.getLogger(__name__)

_STATIC = Path(__file__).with_name("static")
_STATUSES: dict[type[Exception], int] = {
    ShotrankError: 400,
    ClientDisconnect: 400,
    OutOfReachError: 403,
    NotFoundError: 404,
    OffsetError: 409,
    NoRoomError: 413,
    RequestValidationError: 422,
    BusyUploadError: 423,
    **dict.fromkeys([StorageUnavailableError, OSError, *OUTAGES], 503),
}


class Refusal(BaseModel):
    """The cause and the remedy."""

    detail: str


def create_app(collection: Collection, *, closed: bool = False) -> FastAPI:
    """With `closed`, it asks for a token even if there is none."""
    settings = collection.settings
    app = FastAPI(
        title="shotrank",
        version=version("shotrank"),
        description="If the server has a token, send it as `Authorization: Bearer TOKEN`.",
        responses={"4XX": {"model": Refusal}},
        generate_unique_id_function=lambda route: route.name,
        docs=None,  # Its pages load their scripts from other hosts.
    )
    app.state.collection, app.state.clips = collection, Clips(collection)
    app.state.gate = gate = Gate(collection.store, closed=closed)
    app.state.annotators = Annotators(settings)
    for module in (
        concepts,
        bins,
        exports,
        moments,
        shots,
        photos,
        searches,
        labels,
        metadata,
        footage,
        uploads,
        transcribing,
        words,
        alerts,
        session,
        tokens,
    ):
        app.include_router(module.router, prefix="/api")
    app.mount("/static", StaticFiles(directory=_STATIC))

    @app.get("/", include_in_schema=False)
    async def page() -> FileResponse:
        return FileResponse(_STATIC / "index.html")

    @app.get("/health", response_class=Response)
    async def health() -> Response:
        """Answers, without a token and without content, while the server is up."""
        return Response()

    for kind, status in _STATUSES.items():
        app.add_exception_handler(kind, partial(_refuse, status))
    limits = {
        "/api/uploads": settings.upload_limit_mb * 2**20,
        "/api/uploads/resumable": settings.upload_limit_mb * 2**20,
        "/api/uploads/subtitles": subtitles.MAX_BYTES,
        "/api/uploads/survey": uploads.MAX_SURVEY_BYTES,
        "/api/annotate/upload": settings.upload_limit_mb * 2**20,
        "/api/labels/file": tables.MAX_BYTES,
        "/api/metadata/file": tables.MAX_BYTES,
    }
    app.add_middleware(Tus, path="/api/uploads/resumable")
    app.add_middleware(Guard, gate=gate, body_limits=limits)
    return app


def _refuse(status: int, request: Request, error: Exception) -> JSONResponse:
    if isinstance(error, RequestValidationError):
        # FastAPI's own answer repeats the input, which may be a token.
        detail = "; ".join(f"{fault['loc'][-1]}: {fault['msg']}" for fault in error.errors()[:10])
    elif isinstance(error, DatabaseFullError):
        detail = explain(error)
    elif isinstance(error, OUTAGES):
        detail = "The database is unavailable. Try again shortly."
    else:
        detail = redact(str(error))
    if status >= 500:
        log.warning("service unavailable", extra={"cause": getattr(error, "orig", error)})
    return JSONResponse({"detail": detail}, status)
