"""What is said and written in videos: their cues, and the passages that are kept in step."""

import math
import re
from collections.abc import Iterable
from typing import Any, get_args

import sqlalchemy as sa

from shotrank.store import tables, words_index, words_scores
from shotrank.store.tables import cues, videos
from shotrank.words.cues import Cue, Kind, Track
from shotrank.words.passages import minute_of, passages

_passage = tables.passages.c
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def replace(
    db: sa.Connection,
    video_id: str,
    kind: Kind,
    new: Iterable[Cue],
    start_s: float = -math.inf,
    end_s: float = math.inf,
) -> bool:
    """Put cues in place of a video's cues of one kind that start from `start_s` to before `end_s`.

    Needs the exclusive lock, since words move rankings. Cues that start together keep their order.

    Returns:
        False, with nothing written, if the video is not stored.
    """
    if not db.scalar(sa.select(videos.c.id).filter_by(id=video_id)):
        return False
    old = sa.delete(cues).where(*_starting(video_id, kind, start_s, end_s))
    spans_s = [tuple(it) for it in db.execute(old.returning(cues.c.start_s, cues.c.end_s))]
    if rows := [row for row in map(_row, new) if row["text"]]:
        db.execute(sa.insert(cues).values(video_id=video_id, kind=kind), rows)
    if spans_s := spans_s + [(row["start_s"], row["end_s"]) for row in rows]:
        starts_s, ends_s = zip(*spans_s, strict=True)
        # The minute before ends with some of these words.
        _index(db, video_id, kind, minute_of(min(starts_s)) - 1, minute_of(max(starts_s)))
        words_scores.follow(db, video_id, min(starts_s), max(ends_s))
    return True


def of_video(
    db: sa.Connection,
    video_id: str,
    kind: Kind,
    start_s: float = -math.inf,
    end_s: float = math.inf,
) -> list[Cue]:
    """The cues of one kind that start in a time range, in order."""
    return _in_order(db, *_starting(video_id, kind, start_s, end_s))


def of_track(
    db: sa.Connection, video_id: str, track: Track, start_s: float, end_s: float
) -> list[Cue]:
    """The cues that last into a time range, in order."""
    own = _starting(video_id, track.kind, -math.inf, end_s)
    return _in_order(db, *own, cues.c.track == track.track, cues.c.end_s >= start_s)


def tracks(db: sa.Connection, video_id: str) -> list[Track]:
    own = sa.select(_passage.kind, _passage.track).filter_by(video_id=video_id).distinct()
    found = (Track(*row) for row in db.execute(own))
    return sorted(found, key=lambda it: (get_args(Kind).index(it.kind), it.track))


def exist(db: sa.Connection) -> bool:
    """Whether any video has words."""
    return db.scalar(sa.select(cues.c.id).limit(1)) is not None


def remove(db: sa.Connection, *video_ids: str) -> None:
    db.execute(sa.delete(cues).where(cues.c.video_id.in_(video_ids)))
    _remove_passages(db, _passage.video_id.in_(video_ids))


def remove_between(db: sa.Connection, video_id: str, start_s: float, end_s: float) -> None:
    """Remove the cues that lie wholly in a time range. It has no shots, so no score changes."""
    for kind in get_args(Kind):
        within = *_starting(video_id, kind, start_s, end_s), cues.c.end_s <= end_s
        if starts_s := db.scalars(sa.delete(cues).where(*within).returning(cues.c.start_s)).all():
            _index(db, video_id, kind, minute_of(min(starts_s)) - 1, minute_of(max(starts_s)))


def _in_order(db: sa.Connection, *chosen: sa.ColumnElement[bool]) -> list[Cue]:
    own = sa.select(cues).where(*chosen).order_by(cues.c.start_s, cues.c.id)
    return list(map(Cue.of, db.execute(own)))


def _starting(
    video_id: str, kind: Kind, start_s: float, end_s: float
) -> list[sa.ColumnElement[bool]]:
    own = cues.c.video_id == video_id, cues.c.kind == kind
    return [*own, cues.c.start_s >= start_s, cues.c.start_s < end_s]


def _row(cue: Cue) -> dict[str, Any]:
    words = [
        [round(float(start_s), 3), round(float(end_s), 3), _UNPRINTABLE.sub("", text)]
        for start_s, end_s, text in cue.words
    ]
    return {
        "track": _UNPRINTABLE.sub("", cue.track),
        "start_s": float(cue.start_s),
        "end_s": float(max(cue.start_s, cue.end_s)),
        "text": _UNPRINTABLE.sub("", cue.text).strip(),
        "words": words or None,
    }


def _index(db: sa.Connection, video_id: str, kind: Kind, first: int, last: int) -> None:
    """Make the passages of some minutes anew."""
    own = _passage.video_id == video_id, _passage.kind == kind
    _remove_passages(db, *own, _passage.minute.between(first, last))
    rows = [
        {"track": it.track, "minute": it.minute, "text": it.text}
        for it in passages(of_video(db, video_id, kind, first * 60, (last + 2) * 60))
        if it.minute <= last
    ]
    if rows:
        insert = sa.insert(tables.passages).values(video_id=video_id, kind=kind)
        words_index.add(db, db.execute(insert.returning(_passage.id, _passage.text), rows).all())


def _remove_passages(db: sa.Connection, *chosen: sa.ColumnElement[bool]) -> None:
    removal = sa.delete(tables.passages).where(*chosen).returning(_passage.id, _passage.text)
    words_index.remove(db, db.execute(removal).all())
