"""Browsers trade the token for a cookie, which their images and videos can send too."""

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel

from shotrank_workers.web import guard
from shotrank_workers.web.common import Served, Text

router = APIRouter(prefix="/session", tags=["session"])


class Credentials(BaseModel):
    token: Text


@router.post("", status_code=204)
def sign_in(collection: Served, given: Credentials, request: Request, response: Response) -> None:
    if token := collection.settings.token:
        if not guard.same_secret(given.token, token):
            raise guard.unauthorised("That is not this server's SHOTRANK_TOKEN.")
        # Behind a proxy, only the browser knows that it came by HTTPS.
        secure = request.headers.get("origin", str(request.url)).startswith("https:")
        session, age = guard.new_session(token), guard.SESSION_S
        response.set_cookie(
            guard.COOKIE, session, age, secure=secure, httponly=True, samesite="strict"
        )


@router.delete("", status_code=204)
def sign_out(response: Response) -> None:
    response.delete_cookie(guard.COOKIE)
