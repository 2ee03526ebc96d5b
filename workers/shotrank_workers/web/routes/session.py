"""Browsers trade a token for a cookie, which their images and videos can send too."""

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel

from shotrank_workers.web.common import Gated, Text
from shotrank_workers.web.guard import unauthorised

router = APIRouter(prefix="/session", tags=["session"])


class Credentials(BaseModel):
    token: Text


@router.post("", status_code=204)
def sign_in(gate: Gated, given: Credentials, request: Request, response: Response) -> None:
    if gate.has_closed() and not gate.sign_in(given.token, request, response):
        raise unauthorised("That is not a token of this server, or it has been revoked.")


@router.delete("", status_code=204)
def sign_out(gate: Gated, request: Request, response: Response) -> None:
    """End the session on every server of the collection, for any copy of its cookie."""
    gate.sign_out(request, response)
