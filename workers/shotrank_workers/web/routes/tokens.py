"""Named tokens. A read-only one may use none of these routes."""

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel

from shotrank.api.tokens import AddedToken, Token
from shotrank.errors import ShotrankError
from shotrank_workers.web.common import Gated, Served, Text

router = APIRouter(prefix="/tokens", tags=["tokens"])


class NewToken(BaseModel, extra="forbid"):
    """A misspelled `read_only` must not make a full token."""

    name: Text
    read_only: bool = False


@router.get("")
def list_tokens(collection: Served) -> list[Token]:
    return collection.tokens.list()


@router.post("", status_code=201)
def add_token(
    collection: Served, gate: Gated, given: NewToken, request: Request, response: Response
) -> AddedToken:
    """Its `secret` is shown only now. The first closes an open server, and signs its maker in."""
    was_open = not gate.closed
    if was_open and given.read_only:
        raise ShotrankError(
            "The first token closes this server, so make a full one first, or you are locked out."
        )
    added = collection.tokens.add(given.name, read_only=given.read_only)
    if was_open and gate.has_closed():
        gate.sign_in(added.secret, request, response)
    return added


@router.delete("", status_code=204)
def revoke_token(collection: Served, name: Text) -> None:
    """End a token and its sessions at once. The server stays closed even if it was the last."""
    collection.tokens.revoke(name)


@router.post("/reset", status_code=204)
def reset_tokens(collection: Served) -> None:
    """Revoke them all. A server that starts later, on loopback, asks for none."""
    collection.tokens.reset()
