"""What stands between the network and the routes: who may ask, from where, and how much."""

import re
from collections.abc import Callable, Mapping
from ipaddress import ip_address

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from shotrank.store.database import OUTAGES
from shotrank_workers.web.gate import Gate

MAX_JSON_BYTES = 256 * 2**10

_PUBLIC = ("/", "/health", "/openapi.json", "/api/session")
_FOR_READ_ONLY = re.compile(
    r"(GET|HEAD) (?!/api/tokens).*|POST /api/exports|DELETE /api/exports/[^/]+"
)
"""Whatever is not named here is taken to change something."""
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "media-src 'self'; connect-src 'self'; form-action 'none'; base-uri 'none'; "
        "frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


class Guard:
    """ASGI middleware that refuses a request before any route sees it.

    Args:
        gate: Until it closes, only requests addressed to this machine's own names are served.
        body_limits: The most bytes that each path takes, where that is not `MAX_JSON_BYTES`.
    """

    def __init__(self, app: ASGIApp, gate: Gate, body_limits: Mapping[str, int]) -> None:
        self._app, self._gate, self._body_limits = app, gate, body_limits

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
                # A browser's copy of footage would outlast the session, and the video's erasure.
                headers["Cache-Control"] = "no-cache" if _is_static(scope["path"]) else "no-store"
            await send(message)

        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        request = HTTPConnection(scope)
        limit = self._body_limits.get(scope["path"], MAX_JSON_BYTES)
        try:
            await self._check(request)
            if int(request.headers.get("content-length", 0)) > limit:
                raise HTTPException(
                    413, f"This is larger than the limit of {limit / 2**20:,g} MiB."
                )
        except HTTPException as refusal:
            response = JSONResponse(
                {"detail": refusal.detail}, refusal.status_code, refusal.headers
            )
            await response(scope, receive, send_with_headers)
        else:  # A chunked body states no length, so it is counted as it comes.
            await RequestBodyLimitMiddleware(self._app, limit)(scope, receive, send_with_headers)

    async def _check(self, request: HTTPConnection) -> None:
        path, gate = request.scope["path"], self._gate
        # Another site can point its own name at 127.0.0.1. That gets it no session cookie.
        is_local = is_loopback(_host_name(request.headers.get("host", "")))
        if not (is_local or gate.closed or await _asking_database(gate.has_closed)):
            raise HTTPException(
                403,
                "Without SHOTRANK_TOKEN or a named token, this server answers only as localhost.",
            )
        if path != "/" and _is_cross_origin(request):
            raise HTTPException(403, "Other sites may not use this server.")
        if path in _PUBLIC or _is_static(path):
            return
        if not (caller := await _asking_database(lambda: gate.caller(request))):
            raise unauthorised("Sign in, or send the header `Authorization: Bearer TOKEN`.")
        if caller.read_only and not _FOR_READ_ONLY.fullmatch(f"{request.scope['method']} {path}"):
            raise read_only()
        request.state.caller = caller


async def _asking_database[Answer](question: Callable[[], Answer]) -> Answer:
    try:
        return await run_in_threadpool(question)
    except OUTAGES:  # The app's own handlers lie inside this middleware.
        raise HTTPException(503, "The database is unavailable. Try again shortly.") from None


def read_only() -> HTTPException:
    return HTTPException(403, "Your token is read-only: it can only look, search, play and export.")


def unauthorised(remedy: str) -> HTTPException:
    return HTTPException(401, remedy, {"WWW-Authenticate": "Bearer"})


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def _is_static(path: str) -> bool:
    return path.startswith("/static/")


def _host_name(authority: str) -> str:
    name, _, port = authority.rpartition(":")
    return (name if port.isdigit() else authority).strip("[]")


def _is_cross_origin(request: HTTPConnection) -> bool:
    """Browsers name the site only to HTTPS and loopback. Elsewhere they name a write's origin."""
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("origin")
    return origin is not None and origin.partition("://")[2] != request.headers.get("host")
