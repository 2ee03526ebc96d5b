"""What stands between the network and the routes: who may ask, from where, and how much."""

import hmac
from collections.abc import Mapping
from ipaddress import ip_address

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from shotrank.store import sessions
from shotrank.store.database import OUTAGES
from shotrank.store.store import Store

COOKIE = "shotrank_session"
SESSION_S = 30 * 24 * 3600
MAX_JSON_BYTES = 256 * 2**10

_PUBLIC = ("/", "/health", "/openapi.json", "/api/session")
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
        store: Holds the sessions. If its settings have no token, only requests addressed to this
            machine's own names are served.
        body_limits: The most bytes that each path takes, where that is not `MAX_JSON_BYTES`.
    """

    def __init__(self, app: ASGIApp, store: Store, body_limits: Mapping[str, int]) -> None:
        self._app, self._store, self._body_limits = app, store, body_limits
        self._token = store.settings.token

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
        path = request.scope["path"]
        # Another site can point its own name at 127.0.0.1. That gets it no session cookie.
        if not self._token and not is_loopback(_host_name(request.headers.get("host", ""))):
            raise HTTPException(
                403, "Without SHOTRANK_TOKEN, this server answers only as localhost."
            )
        if path != "/" and _is_cross_origin(request):
            raise HTTPException(403, "Other sites may not use this server.")
        public = path in _PUBLIC or _is_static(path)
        if self._token and not public and not await self._is_signed_in(request, self._token):
            raise unauthorised("Sign in, or send the header `Authorization: Bearer TOKEN`.")

    async def _is_signed_in(self, request: HTTPConnection, token: str) -> bool:
        kind, _, credentials = request.headers.get("authorization", "").partition(" ")
        if kind.lower() == "bearer":
            return same_secret(credentials, token)
        cookie = request.cookies.get(COOKIE)
        return cookie is not None and await run_in_threadpool(
            self._is_open, session_key(cookie, token)
        )

    def _is_open(self, key: str) -> bool:
        try:
            with self._store.read() as db:
                return sessions.is_open(db, key)
        except OUTAGES:  # The app's own handlers lie inside this middleware.
            raise HTTPException(503, "The database is unavailable. Try again shortly.") from None


def unauthorised(remedy: str) -> HTTPException:
    return HTTPException(401, remedy, {"WWW-Authenticate": "Bearer"})


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def same_secret(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(), expected.encode())


def session_key(cookie: str, token: str) -> str:
    """What is stored of a cookie. It cannot be used as one, and a new token matches none."""
    # Starlette's signed sessions live in the cookie alone, so signing out could not end a copy.
    return hmac.digest(token.encode(), cookie.encode(), "sha256").hex()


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
