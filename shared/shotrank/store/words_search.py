"""Find the shots in which words are said or shown."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from shotrank.store import tables, words, words_index
from shotrank.store.database import Row, chunks
from shotrank.store.selection import Selection
from shotrank.store.tables import shots
from shotrank.words.cues import Kind
from shotrank.words.passages import passages
from shotrank.words.patterns import Pattern
from shotrank.words.query import Mention, Reading, mentions

_passage = tables.passages.c
_PASSAGES_AT_ONCE = 200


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
    for reading in readings:
        for passage, shot_ids in _matching(db, reading.pattern, kinds, selection):
            for hit in _hits(db, reading, passage):
                # Less of the same words may begin after a cut, and is no second find.
                if not any(it.outdoes(hit.mention) for it in taken[passage.video_id]):
                    taken[passage.video_id].append(found.setdefault(hit.shot_id, hit).mention)
                    if shot_ids is None or hit.shot_id in shot_ids:
                        selected.setdefault(hit.shot_id, hit)
            if len(selected) >= n:
                return list(selected.values())[:n]
    return list(selected.values())


def _matching(
    db: sa.Connection, pattern: Pattern, kinds: Collection[Kind], selection: Selection
) -> Iterator[tuple[Row, set[str] | None]]:
    """Passages, each with the selected shots near it, unless all are selected.

    A common word is in most passages, of which only the first few are read.
    """
    order = _passage["video_id", "minute", "kind", "track"]
    gated = _passage.id.in_(words_index.passing(db, pattern.gate)), _passage.kind.in_(kinds)
    chosen = sa.select(_passage.id).where(*gated, *selection.of_video(_passage.video_id))
    for some in chunks(db.scalars(chosen.order_by(*order)).all(), _PASSAGES_AT_ONCE):
        near = None if selection.is_everything else _selected_near(db, some, selection)
        wanted = _passage.id.in_(some if near is None else near)
        for row in db.execute(sa.select(tables.passages).where(wanted).order_by(*order)).all():
            if any(pattern.spans(row.text)):
                yield row, None if near is None else near[row.id]


def _selected_near(
    db: sa.Connection, passage_ids: Sequence[int], selection: Selection
) -> dict[int, set[str]]:
    near = defaultdict(set)
    pairs = sa.select(_passage.id, shots.c.id).where(
        _passage.id.in_(passage_ids),
        shots.c.video_id == _passage.video_id,
        shots.c.end_s >= _passage.minute * 60,
        shots.c.start_s <= (_passage.minute + 2) * 60,
    )
    for passage_id, shot_id in db.execute(pairs.where(*selection.of_shot())):
        near[passage_id].add(shot_id)
    return near


def _hits(db: sa.Connection, reading: Reading, row: Row) -> Iterator[WordHit]:
    """A mention belongs to the shot in which it begins. It may run on past a cut."""
    cues = words.of_video(db, row.video_id, row.kind, row.minute * 60, (row.minute + 2) * 60)
    own = (it for it in passages(cues) if (it.track, it.minute) == (row.track, row.minute))
    if not (found := [mention for it in own for mention in mentions(reading, row.kind, it)]):
        return
    during = sa.select(*shots.c["id", "start_s", "end_s"]).where(
        shots.c.video_id == row.video_id,
        shots.c.end_s >= min(it.start_s for it in found),
        shots.c.start_s <= max(it.end_s for it in found),
    )
    near = db.execute(during.order_by(shots.c.start_s)).all()
    for mention in found:
        if shot := next((it for it in near if mention.touches(it.start_s, it.end_s)), None):
            start_s, end_s = max(mention.start_s, shot.start_s), min(mention.end_s, near[-1].end_s)
            yield WordHit(shot.id, mention._replace(start_s=start_s, end_s=end_s))
