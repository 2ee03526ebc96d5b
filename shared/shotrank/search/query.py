"""What is asked of a collection: one term or none, refinements and filters."""

import os
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from math import isfinite
from typing import TypedDict, get_args

from shotrank.errors import ShotrankError
from shotrank.media.shots import Sense
from shotrank.search.periods import When, period
from shotrank.sources.names import Source
from shotrank.store import catalogue, concepts, selection
from shotrank.store.database import Connection
from shotrank.store.public import Order
from shotrank.store.selection import Selection
from shotrank.words.cues import Channel

type Some[Item] = Item | Sequence[Item] | None
Channels = Channel | Collection[Channel] | None

_MOST = {"video": 200, "like": 100, "unlike": 100, "avoid": 10, "with_": 50, "without": 50}
_MOST_VALUES = 200


class Filters(TypedDict, total=False):
    """The fields of a `Query` that `top`, `search`, `similar` and browsing take as keywords."""

    video: Some[Source]
    since: When | None
    until: When | None
    longer: float | None
    shorter: float | None
    meta: Mapping[str, str | Sequence[str]] | None
    with_: Some[str]
    without: Some[str]
    avoid: Some[str]
    one_per_video: bool
    fold: bool
    skip_wrong: bool


@dataclass(frozen=True, kw_only=True)
class Query:
    """Shots are ordered by a `concept`, a `text` or an `example`, or else as `order` says.

    Attributes:
        in_: Where a text is looked for, or the sense by which an example is compared.
        at_s: Take only the example's window at this time of its video.
        like, unlike: Shots that a text or an example should find more of, and less.
        video: Any of these: ids, sources, catalogue keys or folders.
        since, until: By when a shot was recorded or, if that is not known, ingested.
        longer, shorter: Of the whole shot, in seconds.
        meta: Every one of these keys, each with any of its values.
        with_, without: Concepts that must all be present in a shot, and all absent.
        avoid: Texts that `search` must not find present in it.
        fold: Let the best of any near-duplicates stand for them.
        skip_wrong: Leave out what a label says is not the concept.
    """

    concept: str | None = None
    text: str | None = None
    example: Source | None = None
    order: Order = "mixed"
    in_: Channels | Sense = None
    at_s: float | None = None
    like: Some[str] = None
    unlike: Some[str] = None
    video: Some[Source] = None
    since: When | None = None
    until: When | None = None
    longer: float | None = None
    shorter: float | None = None
    meta: Mapping[str, str | Sequence[str]] | None = field(default=None, hash=False)
    with_: Some[str] = None
    without: Some[str] = None
    avoid: Some[str] = None
    one_per_video: bool = False
    fold: bool = False
    skip_wrong: bool = False

    def __post_init__(self) -> None:
        if sum(term is not None for term in (self.concept, self.text, self.example)) > 1:
            raise ShotrankError("Ask for a concept, a text or an example, not for several.")
        if (self.like or self.unlike) and self.text is None and self.example is None:
            raise ShotrankError(
                "Only a search by text or example takes shots to be like or unlike."
            )
        if self.order not in get_args(Order):
            raise ShotrankError(f"Cannot order shots by {self.order!r}: choose mixed or recent.")
        for name, most in _MOST.items():
            if len(listed(getattr(self, name))) > most:
                raise ShotrankError(f"A query takes up to {most} values of {name.rstrip('_')!r}.")
        if sum(len(listed(values)) for values in (self.meta or {}).values()) > _MOST_VALUES:
            raise ShotrankError(f"A query takes up to {_MOST_VALUES} values of metadata.")
        for length_s in self.longer, self.shorter:
            if length_s is not None and not (isfinite(length_s) and length_s >= 0):
                raise ShotrankError(f"{length_s:g} is not a length. Give seconds, from 0 up.")

    def selection(self, db: Connection) -> Selection:
        """The filters that SQL decides, with their names looked up."""
        since = None if self.since is None else period(self.since)[0]
        before = None if self.until is None else period(self.until)[1]
        if since and before and since >= before:
            raise ShotrankError(f"No time is both since {self.since} and until {self.until}.")
        meta = {key: listed(values) for key, values in (self.meta or {}).items()}
        for key, values in meta.items():
            catalogue.check_key(db, key, values)
        return Selection(
            videos=[selection.videos_named(db, name) for name in listed(self.video)],
            meta=meta,
            since=since,
            before=before,
            longer_s=self.longer,
            shorter_s=self.shorter,
            present=[_decider(db, name) for name in listed(self.with_)],
            absent=[_decider(db, name) for name in listed(self.without)],
        )


def listed(some: Some[Source]) -> list[str]:
    """One value stands for a list of one."""
    given = [some] if isinstance(some, str | os.PathLike) else some or ()
    return list(dict.fromkeys(os.fspath(each) for each in given))


def _decider(db: Connection, name: str) -> int:
    concept = concepts.find(db, name)
    if not concept.active_model_id:
        raise ShotrankError(
            f"{concept.name!r} has no model yet to say where it is. Train it first."
        )
    return int(concept.id)
