"""The list of videos: searched, sorted and paged."""

import glob
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, get_args

import sqlalchemy as sa

from shotrank.errors import ShotrankError
from shotrank.sources.names import NATURAL_DIGITS, public_name
from shotrank.store import catalogue
from shotrank.store.database import chunks
from shotrank.store.public import VideoStatus, records, video_list
from shotrank.store.tables import catalogue_keys, metadata_values, shots, sources, videos

Sort = Literal["source", "name", "ingested", "recorded", "length"]

MOST_WORDS = 10
_MAX_SEARCH_LENGTH = 500
_ID_LENGTH = 24

_listed = video_list.c


@dataclass(frozen=True)
class ListedVideo(VideoStatus):
    """A row of the list.

    Attributes:
        shot_id: The shot at its middle, whose keyframe can stand for it.
        uploaded_as: The path that it was sent with, if its source is an upload.
    """

    keys: list[str]
    metadata: dict[str, str]
    shot_id: str | None
    uploaded_as: str | None


@dataclass(frozen=True)
class Wish:
    status: str | None
    search: str
    sort: Sort
    reverse: bool

    def __post_init__(self) -> None:
        if self.sort not in (sorts := get_args(Sort)):
            raise ShotrankError(f"Cannot sort by {self.sort!r}. Choose from: {', '.join(sorts)}.")
        if len(self.search) > _MAX_SEARCH_LENGTH or len(self.search.split()) > MOST_WORDS:
            raise ShotrankError(
                f"A search may have {MOST_WORDS} words and {_MAX_SEARCH_LENGTH} characters."
            )
        if not all(word.isprintable() for word in self.search.split()):
            raise ShotrankError(f"The search {self.search!r} is not printable text.")


def page(
    db: sa.Connection, uploads: Path, wish: Wish, limit: int, offset: int
) -> list[ListedVideo]:
    prefix = f"{public_name(str(uploads))}/"
    query = sa.select(video_list).filter_by(**{"status": wish.status} if wish.status else {})
    for word in wish.search.split():
        # One IN, without an OR, is a join. PostgreSQL would otherwise search anew for each row.
        identity = sa.func.coalesce(_listed.video_id, _listed.source)
        query = query.where(identity.in_(_fitting(db, word, prefix)))
    keys = _key(db, wish.sort), *_listed["source", "video_id"]
    order = (sa.nulls_last(key.desc() if wish.reverse else key.asc()) for key in keys)
    rows = records(db, VideoStatus, query.order_by(*order).limit(limit).offset(offset))
    video_ids = [row.video_id for row in rows if row.video_id]
    entries, middles = catalogue.of_videos(db, video_ids), _middle_shots(db, video_ids)

    def listed(row: VideoStatus) -> ListedVideo:
        entry = entries.get(row.video_id or "", catalogue.Entry())
        sent = row.source[len(prefix) + _ID_LENGTH + 1 :] if row.source.startswith(prefix) else ""
        return ListedVideo(
            **vars(row),
            keys=entry.keys,
            metadata=entry.metadata,
            shot_id=middles.get(row.video_id or ""),
            uploaded_as=sent or None,
        )

    return list(map(listed, rows))


def _key(db: sa.Connection, sort: Sort) -> sa.ColumnElement[Any]:
    source = _listed.source
    folder = sa.func.rtrim(source, sa.func.replace(source, "/", ""))
    return {
        "source": source,
        "name": _natural(db, sa.func.substr(source, sa.func.length(folder) + 1)),
        "ingested": _listed.ingested_at,
        "recorded": _listed.recorded_at,
        "length": _listed.duration_s,
    }[sort]


def _natural(db: sa.Connection, name: sa.ColumnElement[str]) -> sa.ColumnElement[str]:
    """`natural_key`, which only SQLite can call."""
    if db.dialect.name == "sqlite":
        return sa.func.natural_key(name)
    zeros = "0" * NATURAL_DIGITS
    padded = sa.func.regexp_replace(sa.func.lower(name), "[0-9]+", rf"{zeros}\&", "g")
    return sa.func.regexp_replace(padded, f"0+(?=[0-9]{{{NATURAL_DIGITS}}})", "", "g")


def _fitting(db: sa.Connection, word: str, prefix: str) -> sa.CompoundSelect[str]:
    """The ids of the videos that a word fits, and the names of such sources as hold none."""
    # The folder that the server chose for an upload would fit many a number by chance.
    own = sa.func.substr(sources.c.name, len(prefix) + _ID_LENGTH + 2)
    is_upload = sa.func.substr(sources.c.name, 1, len(prefix)) == prefix
    named = _holds(db, sa.case((is_upload, own), else_=sources.c.name), word)
    keyed = sa.select(catalogue_keys.c.source_id).where(_holds(db, catalogue_keys.c.key, word))
    held = sa.select(sa.func.coalesce(sources.c.video_id, videos.c.id, sources.c.name))
    held = held.outerjoin_from(sources, videos, videos.c.source_id == sources.c.id)
    return sa.union_all(
        held.where(named),
        held.where(sources.c.id.in_(keyed)),
        sa.select(metadata_values.c.video_id).where(_holds(db, metadata_values.c.value, word)),
        sa.select(videos.c.id).where(videos.c.id == word),
    )


def _holds(db: sa.Connection, text: sa.ColumnElement[str], word: str) -> sa.ColumnElement[bool]:
    """Whatever the case and the form of accents, which `LIKE` can only ignore in ASCII."""
    is_sqlite = db.dialect.name == "sqlite"
    if word.isascii():
        return (text.contains if is_sqlite else text.icontains)(word, autoescape=True)
    forms = {unicodedata.normalize("NFC", word), unicodedata.normalize("NFD", word)}
    if not is_sqlite:
        return text.regexp_match("|".join(_any_case(it, re.escape) for it in forms))
    # SQLite's REGEXP calls Python for each row, and GLOB is fast only from a plain first letter.
    starts = ((glob.escape(first), it[1:]) for it in forms for first in _cases(it[0]))
    patterns = (f"*{first}{_any_case(rest, glob.escape)}*" for first, rest in starts)
    return sa.or_(*map(text.bool_op("GLOB"), patterns))


def _any_case(word: str, escape: Callable[[str], str]) -> str:
    return "".join(f"[{it}]" if len(it) > 1 else escape(it) for it in map(_cases, word))


def _cases(letter: str) -> str:
    return "".join({it for it in (letter, letter.lower(), letter.upper()) if len(it) == 1})


def _middle_shots(db: sa.Connection, video_ids: list[str]) -> dict[str, str]:
    """A tape's first shot is often black, or bars."""
    own = sa.select(shots.c.id).where(shots.c.video_id == videos.c.id)
    later = own.where(shots.c.end_s >= videos.c.duration_s / 2).order_by(shots.c.first_frame)
    middle = sa.func.coalesce(*(it.limit(1).scalar_subquery() for it in (later, own)))
    query = sa.select(videos.c.id, middle)
    queries = (query.where(videos.c.id.in_(some)) for some in chunks(video_ids))
    return {video_id: shot_id for each in queries for video_id, shot_id in db.execute(each)}
