"""A window in which a model's text is said or shown scores at least as those words do.

The stored scores themselves are raised, so that rankings, moments and every view follow. The
model's own are kept beside them, for when the words go or a person says no to them.
"""

import math
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import groupby
from typing import TypedDict, get_args

import sqlalchemy as sa

from shotrank.store import alerts, moments, rankings, verdicts
from shotrank.store.database import Row, chunks
from shotrank.store.points import POINTS, packed, unpacked
from shotrank.store.tables import batches, concepts, cues, models, scores, videos, windows
from shotrank.words.cues import Cue, Kind
from shotrank.words.passages import Passage, passages
from shotrank.words.query import Mention, Reading, Wording, mentions

LEAST_SCORE = 0.6
"""A ranking lasts, so a part of a word, or a slip in a short one, does not count."""

_ON_A_SIGN = 0.75
"""The name of a thing on screen is present, but ranks below a sure sight of the thing."""

_CONTEXT_S = 120
_LONGEST_S = 3600
"""A caption counts for so long, lest each shot of a stream read all the words before it."""

_HAS_TEXT = models.c.text != ""
_WORDED = sa.select(batches.c.id).where(
    batches.c.id.in_(sa.bindparam("batches", expanding=True)),
    sa.exists().where(cues.c.video_id == batches.c.video_id),
)


def apply(db: sa.Connection, batch_ids: Sequence[int], model_ids: Collection[int]) -> None:
    """Raise scores that were just added, before they are ranked. Needs the shared lock."""
    for some in chunks(batch_ids):
        for batch_id in db.scalars(_WORDED, {"batches": some}).all():
            _write(db, _changes(db, batch_id, scores.c.model_id.in_(model_ids)))


def follow(db: sa.Connection, video_id: str, start_s: float, end_s: float) -> None:
    """Score and rank anew where a video's words have changed, and tell of the new moments.

    Needs the exclusive lock.
    """
    batch_ids = _batches_near(db, video_id, start_s, end_s)
    if not (changes := [it for batch_id in batch_ids for it in _changes(db, batch_id)]):
        return
    changed = concepts.c.active_model_id.in_({it["model"] for it in changes})
    names = dict(db.execute(sa.select(concepts.c.id, concepts.c.name).where(changed)).all())
    known = moments.in_batches(db, batch_ids, list(names), "")
    _revise(db, changes)

    def is_news(new: moments.Moment) -> bool:
        same = (it for it in known if it.concept == new.concept)
        met = any(it.start_s == new.start_s or _overlap_s(it, new) > 0 for it in same)
        return new.concept in names.values() and not met

    source_id = db.execute(sa.select(videos.c.source_id).filter_by(id=video_id)).scalar_one()
    alerts.announce(db, source_id, batch_ids, is_news=is_news)


def heed(db: sa.Connection, video_id: str, start_s: float | None, end_s: float | None) -> None:
    """Score and rank anew where a correction has come or gone. Needs the exclusive lock.

    A moment that returns is no news, so nobody is told.
    """
    batch_ids = _batches_near(db, video_id, start_s or 0, math.inf if end_s is None else end_s)
    if changes := [it for batch_id in batch_ids for it in _changes(db, batch_id)]:
        _revise(db, changes)


def of_shots(db: sa.Connection, text: str, shot_ids: Sequence[str]) -> dict[str, float]:
    """What their words give those of some shots that have a text, whatever anyone says of them."""
    is_worded = sa.exists().where(cues.c.video_id == windows.c.video_id)
    found: dict[str, float] = {}
    for some in chunks(shot_ids):
        chosen = sa.select(windows).where(windows.c.shot_id.in_(some), is_worded)
        rows = db.execute(chosen.order_by(*windows.c["batch_id", "position"])).all()
        for own in (list(it) for _, it in groupby(rows, lambda row: row.batch_id)):
            for window, score in _raised(own, _mentions(text, list(_passages_near(db, own)))):
                found[window.shot_id] = max(score, found.get(window.shot_id, 0))
    return found


class _Change(TypedDict):
    batch: int
    model: int
    digits: str
    best: int
    wordless: str | None


def _batches_near(db: sa.Connection, video_id: str, start_s: float, end_s: float) -> Sequence[int]:
    """None while no model has a text."""
    if not db.scalar(sa.select(models.c.id).where(_HAS_TEXT).limit(1)):
        return []
    near = windows.c.end_s >= start_s - _CONTEXT_S, windows.c.start_s <= end_s + _CONTEXT_S
    own = sa.select(windows.c.batch_id).where(windows.c.video_id == video_id, *near).distinct()
    return db.scalars(own).all()


def _revise(db: sa.Connection, changes: Sequence[_Change]) -> None:
    _write(db, changes)
    rankings.revise(db, sorted({it["batch"] for it in changes}))


def _overlap_s(one: moments.Moment, other: moments.Moment) -> float:
    return min(one.end_s, other.end_s) - max(one.start_s, other.start_s)


def _changes(db: sa.Connection, batch_id: int, *chosen: sa.ColumnElement[bool]) -> list[_Change]:
    """The rows of a batch's scores that do not follow from its words as they now are."""
    of_texts = sa.select(scores, *models.c["text", "concept_id"])
    of_texts = of_texts.where(models.c.id == scores.c.model_id, _HAS_TEXT)
    if not (rows := db.execute(of_texts.where(scores.c.batch_id == batch_id, *chosen)).all()):
        return []
    stretches = sa.select(windows, windows.c.position.label("id")).filter_by(batch_id=batch_id)
    own = db.execute(stretches.order_by(windows.c.position)).all()
    heard = list(_passages_near(db, own)) if own else []
    found: list[_Change] = []
    for row in rows:
        wordless = row.wordless or row.digits
        points = unpacked(wordless)
        said = list(_mentions(row.text, heard))
        undenied = _undenied(db, row.concept_id, own) if said else []
        for window, score in _raised(undenied, said):
            points[window.position] = max(points[window.position], round(score * POINTS))
        if (digits := packed(points)) != row.digits:
            kept = None if digits == wordless else wordless
            found.append(
                _Change(
                    batch=batch_id,
                    model=row.model_id,
                    digits=digits,
                    best=max(points),
                    wordless=kept,
                )
            )
    return found


def _raised(own: Sequence[Row], said: Iterable[Mention]) -> Iterator[tuple[Row, float]]:
    """Each of some windows with the score of each mention that falls in it."""
    for mention in said:
        yield from ((it, mention.score) for it in own if mention.touches(it.start_s, it.end_s))


def _undenied(db: sa.Connection, concept_id: int, own: Sequence[Row]) -> list[Row]:
    """Of some windows, those to which no person has said no.

    A file's labels have no say here, since rankings may be measured against them.
    """
    judged = verdicts.of_stretches(db, concept_id, own, only_corrections=True)
    return [it for it in own if judged.get(it.id, True)]


def _write(db: sa.Connection, changes: Sequence[_Change]) -> None:
    own = scores.c.batch_id == sa.bindparam("batch"), scores.c.model_id == sa.bindparam("model")
    if changes:
        db.execute(sa.update(scores).where(*own), changes)


def _passages_near(db: sa.Connection, own: Sequence[Row]) -> Iterator[tuple[Kind, Passage]]:
    """Given the windows of a batch."""
    start_s, end_s = own[0].start_s - _CONTEXT_S, own[-1].end_s + _CONTEXT_S
    near = sa.select(cues).where(
        cues.c.video_id == own[0].video_id,
        cues.c.kind.in_(get_args(Kind)),  # So that the index serves the times too.
        cues.c.start_s.between(start_s - _LONGEST_S, end_s),
        cues.c.end_s >= start_s,
    )
    rows = db.execute(near.order_by(*cues.c["kind", "start_s", "id"]))
    for kind, of_kind in groupby(rows, lambda row: row.kind):
        yield from ((kind, passage) for passage in passages(map(Cue.of, of_kind)))


def _mentions(text: str, heard: Sequence[tuple[Kind, Passage]]) -> Iterator[Mention]:
    may_name_a_thing, readings = _readings(text)
    for kind, passage in heard:
        weight = _ON_A_SIGN if may_name_a_thing and kind == "screen" else 1
        for it in (it for reading in readings for it in mentions(reading, kind, passage)):
            yield it._replace(score=it.score * weight, end_s=min(it.end_s, it.start_s + _LONGEST_S))


@lru_cache(maxsize=2048)
def _readings(text: str) -> tuple[bool, list[Reading]]:
    query = Wording.of(text)
    return query.may_name_a_thing, [it for it in query.readings() if it.score >= LEAST_SCORE]
