"""Browsers trade the token for a cookie, which their images and videos can send too."""

import secrets

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel

from shotrank.store import sessions
from shotrank_workers.web import guard
from shotrank_workers.web.common import Served, Text

router = APIRouter(prefix="/session", tags=["session"])


class Credentials(BaseModel):
    token: Text


@router.post("", status_code=204)
def sign_in(collection: Served, given: Credentials, request: Request, response: Response) -> None:
    if not (token := collection.settings.token):
        return
    if not guard.same_secret(given.token, token):
        raise guard.unauthorised("That is not this server's SHOTRANK_TOKEN.")
    cookie, replaced = secrets.token_urlsafe(), request.cookies.get(guard.COOKIE, "")
    with collection.store.write() as db:
        sessions.end(db, guard.session_key(replaced, token))
        sessions.start(db, guard.session_key(cookie, token), guard.SESSION_S)
    # Behind a proxy, only the browser knows that it came by HTTPS.
    secure = request.headers.get("origin", str(request.url)).startswith("https:")
    response.set_cookie(
        guard.COOKIE, cookie, guard.SESSION_S, secure=secure, httponly=True, samesite="strict"
    )


@router.delete("", status_code=204)
def sign_out(collection: Served, request: Request, response: Response) -> None:
    """End the session on every server of the collection, for any copy of its cookie."""
    token, cookie = collection.settings.token, request.cookies.get(guard.COOKIE)
    if token and cookie:
        with collection.store.write() as db:
            sessions.end(db, guard.session_key(cookie, token))
    response.delete_cookie(guard.COOKIE)
