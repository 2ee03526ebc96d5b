"""Rank the shots of a video collection by concept."""

from typing import TYPE_CHECKING, Any

from shotrank.errors import ShotrankError

if TYPE_CHECKING:
    from shotrank.collection import Collection
    from shotrank.search.query import Filters, Query

__all__ = ["Collection", "Filters", "Query", "ShotrankError"]


def __getattr__(name: str) -> Any:
    """Import the database libraries only for those who use a collection."""
    if name in __all__:
        from shotrank import collection

        return getattr(collection, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
