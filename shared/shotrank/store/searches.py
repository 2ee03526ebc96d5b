"""Searches that were saved in the web app, so that they follow the collection."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal

import sqlalchemy as sa

from shotrank.errors import NotFoundError, ShotrankError
from shotrank.store.concepts import spell
from shotrank.store.database import upsert
from shotrank.store.tables import searches

Page = Literal["shots", "concept"]

MOST_SEARCHES = 1000

_STEERING = ("more", "less")


@dataclass(frozen=True)
class SavedSearch:
    """The list at the address `#/PAGE?QUERY` of the web app."""

    name: str
    page: Page
    query: dict[str, list[str]]


def every(db: sa.Connection) -> list[SavedSearch]:
    rows = db.execute(sa.select(*searches.c["name", "page", "query"]).order_by(searches.c.key))
    return [SavedSearch(*row) for row in rows]


def save(db: sa.Connection, search: SavedSearch, *, replace: bool) -> SavedSearch:
    spelt = _spell(search.name)
    if db.execute(sa.select(sa.func.count()).where(_others(spelt))).scalar_one() >= MOST_SEARCHES:
        raise ShotrankError(f"Up to {MOST_SEARCHES:,} searches can be saved. Delete one first.")
    row, insert = {**spelt, "page": search.page, "query": search.query}, upsert(db, searches)
    if replace:
        insert = insert.on_conflict_do_update(index_elements=["key"], set_=row)
    else:
        insert = insert.on_conflict_do_nothing()
    if not db.scalar(insert.values(row).returning(searches.c.key)):
        raise _taken(spelt)
    return SavedSearch(spelt["name"], search.page, search.query)


def rename(db: sa.Connection, name: str, new_name: str) -> None:
    """Needs the exclusive lock."""
    old, new = _spell(name), _spell(new_name)
    if db.scalar(sa.select(searches.c.key).filter_by(key=new["key"]).where(_others(old))):
        raise _taken(new)
    if not db.execute(sa.update(searches).filter_by(key=old["key"]).values(new)).rowcount:
        raise _missing(old)


def remove(db: sa.Connection, name: str) -> None:
    spelt = _spell(name)
    if not db.execute(sa.delete(searches).filter_by(key=spelt["key"])).rowcount:
        raise _missing(spelt)


def erase(db: sa.Connection, video_id: str, names: Collection[str]) -> None:
    """Take a video out of every search: its id, its shots, and its other `names`.

    A search goes too if it was only of that video or by its example, as the rest would find more.
    """
    for key, query in db.execute(sa.select(*searches.c["key", "query"])).all():
        rest = {
            field: [
                it for it in values if video_id not in it and not (field == "video" and it in names)
            ]
            for field, values in query.items()
        }
        emptied = {field for field in query if query[field] and not rest[field]}
        if emptied.difference(_STEERING):
            db.execute(sa.delete(searches).filter_by(key=key))
        elif rest != query:
            kept = {field: values for field, values in rest.items() if values}
            db.execute(sa.update(searches).filter_by(key=key).values(query=kept))


def _spell(name: str) -> dict[str, str]:
    return spell(name, "saved search")


def _others(spelt: dict[str, str]) -> sa.ColumnElement[bool]:
    return searches.c.key != spelt["key"]


def _taken(spelt: dict[str, str]) -> ShotrankError:
    return ShotrankError(f"There is a saved search {spelt['name']!r} already. Choose another name.")


def _missing(spelt: dict[str, str]) -> NotFoundError:
    return NotFoundError(f"There is no saved search {spelt['name']!r}.")
