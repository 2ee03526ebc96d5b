"""Who is asking: the holder of the `token` setting or of a named token, or their browser."""

import hmac
import secrets
from dataclasses import dataclass

from starlette.requests import HTTPConnection
from starlette.responses import Response

from shotrank.store import sessions, tokens
from shotrank.store.database import Connection
from shotrank.store.store import Store

SESSION_S = 30 * 24 * 3600


@dataclass(frozen=True)
class Caller:
    """`token` is the name of theirs, if it has one."""

    token: str | None = None
    read_only: bool = False


class Gate:
    """One server's. Once closed, it stays so, whatever becomes of the collection's tokens.

    Args:
        closed: Ask for a token even if there is none.
    """

    def __init__(self, store: Store, *, closed: bool = False) -> None:
        self._store, self._setting = store, store.settings.token or ""
        with store.read() as db:
            self._realm = sessions.realm(db)
            self.closed = closed or bool(self._setting) or tokens.ever_any(db)

    def has_closed(self) -> bool:
        """`closed`, brought up to date: another process may have added the first token."""
        if not self.closed:
            with self._store.read() as db:
                if tokens.ever_any(db):
                    self.closed = True
        return self.closed

    def caller(self, request: HTTPConnection) -> Caller | None:
        """None if a token is needed, and the request has no good one."""
        if not self.has_closed():
            return Caller()
        kind, _, secret = request.headers.get("authorization", "").partition(" ")
        if kind.lower() == "bearer":
            return self._holder(secret)
        if not (cookie := request.cookies.get(self.cookie_name(request))):
            return None
        with self._store.read() as db:
            for key in self._keys(cookie):
                if session := sessions.find(db, key):
                    return _named(db, session.token) if session.token else Caller()
        return None

    def sign_in(self, secret: str, request: HTTPConnection, response: Response) -> bool:
        """Give a browser a session in place of any that it has, if the secret is a token's."""
        if not (caller := self._holder(secret)):
            return False
        cookie, digest = secrets.token_urlsafe(), tokens.digest(secret) if caller.token else None
        with self._store.write() as db:
            self._end(db, request)
            key = session_key(cookie, "" if digest else self._setting)
            sessions.start(db, key, SESSION_S, digest)
        # Behind a proxy, only the browser knows that it came by HTTPS.
        secure = request.headers.get("origin", str(request.url)).startswith("https:")
        name = self.cookie_name(request)
        response.set_cookie(
            name, cookie, SESSION_S, secure=secure, httponly=True, samesite="strict"
        )
        return True

    def sign_out(self, request: HTTPConnection, response: Response) -> None:
        if (name := self.cookie_name(request)) in request.cookies:
            with self._store.write() as db:
                self._end(db, request)
        response.delete_cookie(name)

    def cookie_name(self, request: HTTPConnection) -> str:
        """A browser shares its cookies among all the ports and paths of a host."""
        port = request.headers.get("host", "").rpartition(":")[2]
        return f"shotrank_{self._realm}_{port[:5] if port.isascii() and port.isdigit() else ''}"

    def _holder(self, secret: str) -> Caller | None:
        given = secret.encode(errors="replace")
        if self._setting and hmac.compare_digest(given, self._setting.encode()):
            return Caller()
        with self._store.read() as db:
            return _named(db, tokens.digest(secret))

    def _keys(self, cookie: str) -> list[str]:
        """Those of a session of the setting, and of a named token, which outlasts its change."""
        return [session_key(cookie, token) for token in dict.fromkeys([self._setting, ""])]

    def _end(self, db: Connection, request: HTTPConnection) -> None:
        for key in self._keys(request.cookies.get(self.cookie_name(request), "")):
            sessions.end(db, key)


def session_key(cookie: str, token: str) -> str:
    """What is stored of a cookie. It cannot be used as one, and a new token matches none."""
    # Starlette's signed sessions live in the cookie alone, so signing out could not end a copy.
    return hmac.digest(token.encode(), cookie.encode(), "sha256").hex()


def _named(db: Connection, digest: str) -> Caller | None:
    token = tokens.find(db, digest)
    return Caller(token.name, token.read_only) if token else None
