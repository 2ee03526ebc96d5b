"""Keep the web app's lists under names."""

from collections.abc import Mapping, Sequence

from shotrank.store import searches
from shotrank.store.searches import Page, SavedSearch
from shotrank.store.store import Store

__all__ = ["Page", "SavedSearch", "SavedSearches"]

Searches = list[SavedSearch]


class SavedSearches:
    """Names match whatever their letter case."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def list(self) -> Searches:
        with self._store.read() as db:
            return searches.every(db)

    def save(
        self,
        name: str,
        page: Page,
        query: Mapping[str, str | Sequence[str]],
        *,
        replace: bool = False,
    ) -> SavedSearch:
        """Save the address `#/PAGE?QUERY`. A name in use is refused, unless `replace` is given."""
        lists = {key: [it] if isinstance(it, str) else [*it] for key, it in query.items()}
        with self._store.write() as db:
            return searches.save(db, SavedSearch(name, page, lists), replace=replace)

    def rename(self, name: str, new_name: str) -> None:
        with self._store.write("exclusive") as db:
            searches.rename(db, name, new_name)

    def remove(self, name: str) -> None:
        with self._store.write() as db:
            searches.remove(db, name)
