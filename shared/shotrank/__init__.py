"""Rank the shots of a video collection by concept."""

from typing import TYPE_CHECKING, Any

from shotrank.errors import ShotrankError

if TYPE_CHECKING:
    from shotrank.collection import Collection

__all__ = ["Collection", "ShotrankError"]


def __getattr__(name: str) -> Any:
    """Import the database libraries only for those who use a collection."""
    if name == "Collection":
        from shotrank.collection import Collection

        return Collection
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
