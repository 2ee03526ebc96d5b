"""Browsers that are signed in."""

from sqlalchemy import (
    Column,
    Double,
    Table,
)

from shotrank.store.tables.base import Key, metadata

sessions = Table(
    "sessions",
    metadata,
    Column("key", Key, primary_key=True),  # A digest of the cookie and the token.
    Column("expires_at", Double, nullable=False),
)
