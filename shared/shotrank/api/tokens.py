"""Named tokens for the web app and its HTTP API."""

import secrets
from dataclasses import dataclass, field
from datetime import UTC, datetime

from shotrank.errors import NotFoundError, ShotrankError
from shotrank.formats.fields import fold
from shotrank.store import tokens
from shotrank.store.store import Store
from shotrank.store.tokens import Token

__all__ = ["AddedToken", "Token", "Tokens"]

MAX_NAME_LENGTH = 100

InForce = list[Token]


@dataclass(frozen=True)
class AddedToken(Token):
    """Only a digest of its `secret` is stored, so that is never shown again."""

    secret: str = field(repr=False)


class Tokens:
    """From its first token on, every server of the collection asks for one."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def add(self, name: str, *, read_only: bool = False) -> AddedToken:
        """Make a token. A read-only one can look, search, play and export, but change nothing."""
        name = _checked(name)
        token = Token(name, read_only, datetime.now(UTC))
        secret = f"shotrank_{secrets.token_urlsafe(32)}"
        with self._store.write() as db:
            if not tokens.add(db, fold(name), token, secret):
                raise ShotrankError(f"There is a token named {name!r}. Revoke it, or name another.")
        return AddedToken(**vars(token), secret=secret)

    def list(self) -> InForce:
        with self._store.read() as db:
            return tokens.in_force(db)

    def revoke(self, name: str) -> None:
        """End a token and its sessions at once. Servers stay closed even if it was the last."""
        with self._store.write() as db:
            if not tokens.revoke(db, fold(_checked(name))):
                raise NotFoundError(f"No token is named {name!r}. See `shotrank tokens list`.")

    def reset(self) -> None:
        """Revoke them all, and let a server that starts later on loopback ask for none."""
        with self._store.write() as db:
            tokens.reset(db)

    def are_needed(self) -> bool:
        """Whether a server that started now would ask for a token."""
        with self._store.read() as db:
            return bool(self._store.settings.token) or tokens.ever_any(db)


def _checked(name: str) -> str:
    name = " ".join(name.split())
    if not (name.isprintable() and 0 < len(name) <= MAX_NAME_LENGTH):
        raise ShotrankError(
            f"{name[:MAX_NAME_LENGTH]!r} cannot name a token: "
            f"use 1 to {MAX_NAME_LENGTH} printable characters."
        )
    return name
