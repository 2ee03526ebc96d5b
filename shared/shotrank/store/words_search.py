"""Find the shots in which words are said or shown."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import sqlalchemy as sa

from shotrank.store import tables, words, words_index
from shotrank.store.database import Row, chunks
from shotrank.store.selection import Condition, Selection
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
    chosen = _passage.kind.in_(kinds), *selection.of_video(_passage.video_id)
    passes = sa.and_(sa.true(), *selection.of_shot()).label("passes")
    taken: dict[str, list[Mention]] = defaultdict(list)
    words_index.prefer(db)
    for reading in readings:
        for passage in _matching(db, reading.pattern, chosen):
            for hit, is_selected in _hits(db, reading, passage, passes):
                # Less of the same words may begin after a cut, and is no second find.
                if not any(it.outdoes(hit.mention) for it in taken[passage.video_id]):
                    taken[passage.video_id].append(found.setdefault(hit.shot_id, hit).mention)
                    if is_selected:
                        selected.setdefault(hit.shot_id, hit)
            if len(selected) >= n:
                return list(selected.values())[:n]
    return list(selected.values())


def _matching(db: sa.Connection, pattern: Pattern, chosen: Sequence[Condition]) -> Iterator[Row]:
    """A common word is in most passages, of which only the first few are read."""
    order = _passage["video_id", "minute", "kind", "track"]
    gated = _passage.id.in_(words_index.passing(db, pattern.gate))
    ids = db.scalars(sa.select(_passage.id).where(gated, *chosen).order_by(*order)).all()
    for some in chunks(ids, _PASSAGES_AT_ONCE):
        rows = db.execute(sa.select(tables.passages).where(_passage.id.in_(some)).order_by(*order))
        yield from (row for row in rows.all() if any(pattern.spans(row.text)))


def _hits(
    db: sa.Connection, reading: Reading, row: Row, passes: Condition
) -> Iterator[tuple[WordHit, bool]]:
    """A mention belongs to the shot in which it begins. It may run on past a cut."""
    cues = words.of_video(db, row.video_id, row.kind, row.minute * 60, (row.minute + 2) * 60)
    own = (it for it in passages(cues) if (it.track, it.minute) == (row.track, row.minute))
    if not (found := [mention for it in own for mention in mentions(reading, row.kind, it)]):
        return
    during = sa.select(*shots.c["id", "start_s", "end_s"], passes).where(
        shots.c.video_id == row.video_id,
        shots.c.end_s >= min(it.start_s for it in found),
        shots.c.start_s <= max(it.end_s for it in found),
    )
    near = db.execute(during.order_by(shots.c.start_s)).all()
    for mention in found:
        if shot := next((it for it in near if mention.touches(it.start_s, it.end_s)), None):
            start_s, end_s = max(mention.start_s, shot.start_s), min(mention.end_s, near[-1].end_s)
            yield WordHit(shot.id, mention._replace(start_s=start_s, end_s=end_s)), shot.passes
