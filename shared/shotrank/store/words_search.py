"""Find the shots in which words are said or shown, at a cost that follows how many are wanted."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice, tee
from typing import Any, NamedTuple

import sqlalchemy as sa

from shotrank.store import narrowing, tables, words_index
from shotrank.store.database import Row, chunks
from shotrank.store.many import among, numbers
from shotrank.store.selection import Condition, Selection
from shotrank.store.tables import batches, cues, shots
from shotrank.words.cues import Cue, Kind
from shotrank.words.passages import passages
from shotrank.words.patterns import Gate, Pattern, Term
from shotrank.words.query import Mention, Reading, mentions

MOST_LISTED = 10_000
"""Of the passages that a gate lets through. With more, it is quicker to try each in turn."""

TRIED_AT_ONCE = 1000

_VIDEOS_AT_ONCE = 200

_FIRST_READ, _MOST_READ = 16, 1000

_passage = tables.passages.c
_IS_PUBLISHED = batches.c.video_id.is_not(None)
_ORDER = _passage["video_id", "minute", "kind", "track"]
_START_S, _END_S = _passage.minute * 60, (_passage.minute + 2) * 60


class WordHit(NamedTuple):
    shot_id: str
    mention: Mention


def best(
    db: sa.Connection,
    readings: Sequence[Reading],
    kinds: Collection[Kind],
    selection: Selection,
    n: int,
) -> list[WordHit]:
    """Each shot's best mention: by the order of the readings, then by video and time."""
    found: dict[str, WordHit] = {}
    selected: dict[str, WordHit] = {}
    taken: dict[str, list[Mention]] = defaultdict(list)
    words_index.prefer(db)
    eligible = _Eligible(db, kinds, selection)
    for reading in readings:
        gated, size, n_read = eligible.passing(reading.pattern.gate), _FIRST_READ, 0
        while some := list(islice(gated, size)):
            rows, near = _matching(db, reading.pattern, some, selection)
            for row, hits in zip(rows, _hits(db, reading, rows), strict=True):
                for hit in hits:
                    # Less of the same words may begin after a cut, and is no second find.
                    if not any(it.outdoes(hit.mention) for it in taken[row.video_id]):
                        taken[row.video_id].append(found.setdefault(hit.shot_id, hit).mention)
                        if near is None or hit.shot_id in near[row.id]:
                            selected.setdefault(hit.shot_id, hit)
                if len(selected) >= n:
                    return list(selected.values())[:n]
            # As many as seem to be missing, since each costs more to read than a query does.
            n_read += size
            needed = (n - len(selected)) * n_read // (len(selected) + 1)
            size = min(max(needed, _FIRST_READ), 8 * n_read, _MOST_READ)
    return list(selected.values())


class _Eligible:
    """The passages of some kinds that may hold selected shots, in the order of an answer."""

    def __init__(self, db: sa.Connection, kinds: Collection[Kind], selection: Selection) -> None:
        self._db, self._selection = db, selection
        conditions = [_is_of(db, kinds), *selection.of_video(_passage.video_id)]
        if selection.shot_ids is not None:
            conditions.append(sa.exists().where(*_near(), shots.c.id.in_(selection.shot_ids)))
        elif not db.scalar(sa.select(sa.exists().where(_passage.kind.in_(kinds)))):
            conditions = [sa.false()]
        self._query = sa.select(_passage.id, *_ORDER).where(*conditions).order_by(*_ORDER)
        # Without a bound, SQLite would not start from the index.
        first = db.execute(self._query.where(_passage.video_id >= "").limit(TRIED_AT_ONCE)).all()
        self._are_many = len(first) == TRIED_AT_ONCE
        [self._pages] = tee(self._paged(first), 1)

    def passing(self, gate: Term | Gate) -> Iterator[int]:
        """The ids of those that a gate lets through."""
        db = self._db
        if self._are_many:
            listed = words_index.passing(db, gate, MOST_LISTED)
            if len(listed) < MOST_LISTED:
                yield from self._among(listed) if listed else ()
                return
        for page in tee(self._pages, 1)[0]:
            passed = words_index.passing_among(db, gate, ids := [row.id for row in page])
            yield from filter(passed.__contains__, ids)

    def _among(self, passage_ids: Sequence[int]) -> list[int]:
        own = self._query.where(_passage.id.in_(sa.select(numbers(self._db, passage_ids))))
        rows = self._db.execute(own.with_only_columns(_passage.id, _passage.video_id)).all()
        held = self._holders if len(rows) > TRIED_AT_ONCE else None
        return [key for key, video_id in rows if held is None or video_id in held]

    @cached_property
    def _holders(self) -> set[str] | None:
        """The videos that may hold selected shots, if a filter of shots leaves few."""
        db = self._db
        held = narrowing.listed(db, replace(self._selection, videos=(), meta={}))
        if held is None:
            return None
        own = batches.c.id.in_(sa.select(numbers(db, [*held])))
        return set(db.scalars(sa.select(batches.c.video_id).where(own, _IS_PUBLISHED)))

    def _paged(self, first: Sequence[Row]) -> Iterator[Sequence[Row]]:
        """A list of videos goes in parts: PostgreSQL plans for each of its values, every time."""
        if not self._are_many or self._holders is None:
            yield from self._from(first, self._query)
            return
        for some in chunks(sorted(self._holders), _VIDEOS_AT_ONCE):
            own = self._query.where(among(self._db, _passage.video_id, some))
            yield from self._from(self._db.execute(own.limit(TRIED_AT_ONCE)).all(), own)

    def _from(self, page: Sequence[Row], query: sa.Select[Any]) -> Iterator[Sequence[Row]]:
        while len(page) == TRIED_AT_ONCE:
            yield page
            _, *last = page[-1]
            later = _passage.video_id >= last[0], sa.tuple_(*_ORDER) > tuple(last)
            page = self._db.execute(query.where(*later).limit(TRIED_AT_ONCE)).all()
        if page:
            yield page


def _is_of(db: sa.Connection, kinds: Collection[Kind]) -> Condition:
    """Given the plain column, SQLite would read all passages of those kinds for every query."""
    return (_passage.kind + "" if db.dialect.name == "sqlite" else _passage.kind).in_(kinds)


def _matching(
    db: sa.Connection, pattern: Pattern, passage_ids: Sequence[int], selection: Selection
) -> tuple[list[Row], Mapping[int, set[str]] | None]:
    """Those of some passages that match, and the selected shots near each, unless all are."""
    near = None
    if not selection.is_everything:
        near = defaultdict(set)
        pairs = sa.select(_passage.id, shots.c.id).where(
            among(db, _passage.id, passage_ids), *_near()
        )
        for passage_id, shot_id in db.execute(pairs.where(*selection.of_shot())):
            near[passage_id].add(shot_id)
        passage_ids = list(near)
    own = sa.select(tables.passages).where(among(db, _passage.id, passage_ids)).order_by(*_ORDER)
    rows = db.execute(own) if passage_ids else ()
    return [row for row in rows if any(pattern.spans(row.text))], near


def _hits(db: sa.Connection, reading: Reading, rows: Sequence[Row]) -> Iterator[list[WordHit]]:
    """Those of each passage. A mention belongs to the shot in which it begins."""
    if not rows:
        return
    said = _cues(db, [row.id for row in rows])
    found = {}
    for row in rows:
        own = (it for it in passages(said[row.id]) if it.minute == row.minute)
        found[row.id] = [mention for it in own for mention in mentions(reading, row.kind, it)]
    # A caption may stay on screen for far longer than a passage lasts.
    beyond_s = max(
        (
            max(row.minute * 60 - it.start_s, it.end_s - (row.minute + 2) * 60, 0)
            for row in rows
            for it in found[row.id]
        ),
        default=0,
    )
    near = _shots_near(db, list(found), beyond_s)
    yield from (list(_placed(found[row.id], near[row.id])) for row in rows)


def _placed(found: Iterable[Mention], near: Sequence[Row]) -> Iterator[WordHit]:
    """A mention may run on past a cut, but not past the last shot."""
    for mention in found:
        during = [it for it in near if it.end_s >= mention.start_s and it.start_s <= mention.end_s]
        if shot := next((it for it in during if mention.touches(it.start_s, it.end_s)), None):
            start_s, end_s = (
                max(mention.start_s, shot.start_s),
                min(mention.end_s, during[-1].end_s),
            )
            yield WordHit(shot.id, mention._replace(start_s=start_s, end_s=end_s))


def _cues(db: sa.Connection, passage_ids: Sequence[int]) -> Mapping[int, list[Cue]]:
    """Those from which each passage was made, in order."""
    columns = cues.c["start_s", "end_s", "text", "words", "track"]
    query = sa.select(_passage.id, *columns).where(
        among(db, _passage.id, passage_ids),
        *(cues.c[name] == _passage[name] for name in ("video_id", "kind", "track")),
        cues.c.start_s >= _START_S,
        cues.c.start_s < _END_S,
    )
    said = defaultdict(list)
    for row in db.execute(query.order_by(cues.c.start_s, cues.c.id)).all():
        said[row.id].append(Cue.of(row))
    return said


def _shots_near(
    db: sa.Connection, passage_ids: Sequence[int], beyond_s: float
) -> Mapping[int, list[Row]]:
    """Each passage's, in order, with those that are up to so far from it."""
    query = sa.select(_passage.id.label("passage_id"), *shots.c["id", "start_s", "end_s"])
    query = query.where(among(db, _passage.id, passage_ids), *_near(beyond_s))
    near = defaultdict(list)
    for row in db.execute(query.order_by(shots.c.start_s)).all():
        near[row.passage_id].append(row)
    return near


def _near(beyond_s: float = 0) -> list[Condition]:
    """Shots never overlap, so the index need not be read from the start of a long video."""
    start_s, earlier = _START_S - beyond_s, shots.alias().c
    running = sa.select(sa.func.max(earlier.start_s)).where(
        earlier.video_id == _passage.video_id, earlier.start_s < start_s
    )
    first_s = sa.func.coalesce(running.correlate(tables.passages).scalar_subquery(), start_s)
    during = shots.c.start_s.between(first_s, _END_S + beyond_s), shots.c.end_s >= start_s
    return [shots.c.video_id == _passage.video_id, *during]
