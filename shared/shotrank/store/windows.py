"""The windows of published shots, and where each is kept.

A shot's first window goes by the shot's id, and the others add `+1`, `+2` and so on.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

import sqlalchemy as sa

from shotrank.store.database import Row, chunks
from shotrank.store.tables import shots, windows

POSITIONS = 1 << 24
"""More than any batch has, so that a position can share one number with something else."""

OF_SHOT = sa.and_(
    windows.c.batch_id == shots.c.batch_id,
    windows.c.position >= shots.c.position,
    windows.c.position < shots.c.position + shots.c.n_windows,
)
_WINDOWS = sa.select(windows, (windows.c.position - shots.c.position).label("ordinal"))


def window_id(shot_id: str, ordinal: int) -> str:
    return f"{shot_id}+{ordinal}" if ordinal else shot_id


def shot_of(window_id: str) -> str:
    return window_id.partition("+")[0]


def video_of(shot_id: str) -> str:
    return shot_id.partition("_")[0]


def places(db: sa.Connection, window_ids: Sequence[str]) -> Iterator[tuple[str, int, int]]:
    """The id, batch and position of those of some windows that are still there."""
    wanted = defaultdict(list)
    for name in window_ids:
        shot_id, _, ordinal = name.partition("+")
        wanted[shot_id].append((name, int(ordinal) if ordinal.isdecimal() else 0))
    query = sa.select(*shots.c["id", "batch_id", "position", "n_windows"])
    for some in chunks(list(wanted)):
        for shot_id, batch_id, first, count in db.execute(query.where(shots.c.id.in_(some))):
            yield from ((name, batch_id, first + at) for name, at in wanted[shot_id] if at < count)


def of_shots(db: sa.Connection, shot_ids: Sequence[str]) -> list[Row]:
    """Each shot's windows, in order of time, with their `ordinal` in the shot."""
    own = _WINDOWS.where(OF_SHOT).order_by(windows.c.batch_id, windows.c.position)
    return [row for some in chunks(shot_ids) for row in db.execute(own.where(shots.c.id.in_(some)))]


def at_times(db: sa.Connection, times_s: Mapping[str, float | None]) -> dict[str, Row]:
    """For each shot that is still there, its window nearest to a time of its video, or midway."""
    found: dict[str, Row] = {}
    for shot_id, rows in groupby(of_shots(db, list(times_s)), lambda row: row.shot_id):
        own = list(rows)
        if (time_s := times_s[shot_id]) is None:
            time_s = (own[0].start_s + own[-1].end_s) / 2
        found[shot_id] = next((it for it in reversed(own) if it.start_s <= time_s), own[0])
    return found


def middles(db: sa.Connection, shot_ids: Sequence[str]) -> list[str]:
    """The id of each shot's middle window."""
    last = {window.shot_id: window.ordinal for window in of_shots(db, shot_ids)}
    return [window_id(shot_id, last.get(shot_id, 0) // 2) for shot_id in shot_ids]


def of_video(db: sa.Connection, video_id: str) -> Sequence[Row]:
    return db.execute(sa.select(windows).filter_by(video_id=video_id).order_by("start_s")).all()
