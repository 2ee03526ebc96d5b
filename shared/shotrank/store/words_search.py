"""Find the shots in which words are said or shown, at a cost that follows how many are wanted."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count, islice
from typing import NamedTuple

import sqlalchemy as sa

from shotrank.store import narrowing, tables, words_index
from shotrank.store.database import Row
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

_FIRST_READ, _MOST_READ = 16, 1000

_passage = tables.passages.c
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
        self._db = db
        conditions = [_passage.kind.in_(kinds), *selection.of_video(_passage.video_id)]
        if selection.shot_ids is not None:
            conditions.append(sa.exists().where(*_near(), shots.c.id.in_(selection.shot_ids)))
        elif not db.scalar(sa.select(sa.exists().where(conditions[0]))):
            conditions = [sa.false()]
        elif (held := narrowing.listed(db, replace(selection, videos=(), meta={}))) is not None:
            holders = sa.select(batches.c.video_id).where(
                batches.c.id.in_(sa.select(numbers(db, [*held])))
            )
            conditions.append(among(db, _passage.video_id, db.scalars(holders.distinct())))
        self._query = sa.select(_passage.id, *_ORDER).where(*conditions).order_by(*_ORDER)
        self._pages = [db.execute(self._query.limit(TRIED_AT_ONCE)).all()]

    def passing(self, gate: Term | Gate) -> Iterator[int]:
        """The ids of those that a gate lets through."""
        db = self._db
        if len(self._pages[0]) == TRIED_AT_ONCE:
            listed = words_index.passing(db, gate, MOST_LISTED)
            if len(listed) < MOST_LISTED:
                own = self._query.where(_passage.id.in_(sa.select(numbers(db, listed))))
                yield from db.scalars(own.with_only_columns(_passage.id)).all() if listed else ()
                return
        for page in self._paged():
            passed = words_index.passing_among(db, gate, ids := [row.id for row in page])
            yield from filter(passed.__contains__, ids)

    def _paged(self) -> Iterator[Sequence[Row]]:
        for at in count():
            if at == len(self._pages):
                _, *last = self._pages[-1][-1]
                later = _passage.video_id >= last[0], sa.tuple_(*_ORDER) > tuple(last)
                rest = self._query.where(*later).limit(TRIED_AT_ONCE)
                self._pages.append(self._db.execute(rest).all())
            if page := self._pages[at]:
                yield page
            if len(page) < TRIED_AT_ONCE:
                return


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
    own = shots.c.video_id == _passage.video_id
    return [own, shots.c.end_s >= _START_S - beyond_s, shots.c.start_s <= _END_S + beyond_s]
