"""What stands between the network and the routes: who may ask, from where, and how much."""

import hmac
import time
from collections.abc import Mapping
from ipaddress import ip_address

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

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
    "Cache-Control": "private, no-cache",
}


class Guard:
    """ASGI middleware that refuses a request before any route sees it.

    Args:
        token: Without one, only requests addressed to this machine's own names are served.
        body_limits: The most bytes that each path takes, where that is not `MAX_JSON_BYTES`.
    """

    def __init__(self, app: ASGIApp, token: str | None, body_limits: Mapping[str, int]) -> None:
        self._app, self._token, self._body_limits = app, token, body_limits

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        request = HTTPConnection(scope)
        limit = self._body_limits.get(scope["path"], MAX_JSON_BYTES)
        try:
            self._check(request)
            _check_size(int(request.headers.get("content-length", 0)), limit)
        except HTTPException as refusal:
            response = JSONResponse(
                {"detail": refusal.detail}, refusal.status_code, refusal.headers
            )
            await response(scope, receive, send_with_headers)
        else:
            await self._app(scope, _limited(receive, limit), send_with_headers)

    def _check(self, request: HTTPConnection) -> None:
        path = request.scope["path"]
        # Another site can point its own name at 127.0.0.1. That gets it no session cookie.
        if not self._token and not is_loopback(_host_name(request.headers.get("host", ""))):
            raise HTTPException(
                403, "Without SHOTRANK_TOKEN, this server answers only as localhost."
            )
        if path != "/" and _is_cross_origin(request):
            raise HTTPException(403, "Other sites may not use this server.")
        public = path in _PUBLIC or path.startswith("/static/")
        if self._token and not public and not _is_signed_in(request, self._token):
            raise unauthorised("Sign in, or send the header `Authorization: Bearer TOKEN`.")


def unauthorised(remedy: str) -> HTTPException:
    return HTTPException(401, remedy, {"WWW-Authenticate": "Bearer"})


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def same_secret(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode(), expected.encode())


def new_session(token: str) -> str:
    """A cookie that proves knowledge of the token for a time, and does not hold it."""
    return _signed(token, str(int(time.time()) + SESSION_S))


def _signed(token: str, expiry: str) -> str:
    return f"{expiry}.{hmac.digest(token.encode(), expiry.encode(), 'sha256').hex()}"


def _is_signed_in(request: HTTPConnection, token: str) -> bool:
    kind, _, credentials = request.headers.get("authorization", "").partition(" ")
    if kind.lower() == "bearer":
        return same_secret(credentials, token)
    session = request.cookies.get(COOKIE, "")
    expiry = session.partition(".")[0]
    return same_secret(session, _signed(token, expiry)) and int(expiry) > time.time()


def _host_name(authority: str) -> str:
    name, _, port = authority.rpartition(":")
    return (name if port.isdigit() else authority).strip("[]")


def _is_cross_origin(request: HTTPConnection) -> bool:
    """Browsers name the site only to HTTPS and loopback. Elsewhere they name a write's origin."""
    if site := request.headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    origin = request.headers.get("origin")
    return origin is not None and origin.partition("://")[2] != request.headers.get("host")


def _limited(receive: Receive, limit: int) -> Receive:
    """A chunked body states no length, so it is counted as it comes."""
    n_bytes = 0

    async def counting() -> Message:
        nonlocal n_bytes
        message = await receive()
        n_bytes += len(message.get("body", b""))
        _check_size(n_bytes, limit)
        return message

    return counting


def _check_size(n_bytes: int, limit: int) -> None:
    if n_bytes > limit:
        raise HTTPException(413, f"This is larger than the limit of {limit / 2**20:,g} MiB.")
