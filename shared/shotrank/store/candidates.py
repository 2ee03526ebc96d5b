"""What a search by sketches asks about a selection: which places pass it, and where to look.

Here a place is one number: its batch's id times `POSITIONS`, plus its position.
"""

from collections.abc import Sequence
from dataclasses import replace

import sqlalchemy as sa

from shotrank.store import narrowing
from shotrank.store.database import Row, without_jit
from shotrank.store.many import numbers
from shotrank.store.selection import Selection
from shotrank.store.tables import shots, windows
from shotrank.store.windows import POSITIONS

_SHOWN = windows.c["batch_id", "position", "shot_id", "peak_start_s", "peak_end_s"]


def passing(db: sa.Connection, selection: Selection, places: Sequence[int]) -> Sequence[Row]:
    """The windows at those of some places that are still there and selected."""
    without_jit(db)
    listed = numbers(db, places)
    query = sa.select(listed.label("place"), *_SHOWN).where(
        windows.c.batch_id == listed // POSITIONS, windows.c.position == listed % POSITIONS
    )
    if not selection.is_everything:
        query = query.where(shots.c.id == windows.c.shot_id, *selection.of_shot())
    return db.execute(query).all()


def in_batches(db: sa.Connection, selection: Selection) -> list[tuple[int, int]] | None:
    """Ranges of places, a batch each, that hold all the selected shots. None if they are many."""
    without_jit(db)
    chosen = narrowing.listed(db, replace(selection, longer_s=None, shorter_s=None))
    return None if chosen is None else [(it * POSITIONS, (it + 1) * POSITIONS) for it in chosen]


def in_shots(db: sa.Connection, selection: Selection) -> list[tuple[int, int]] | None:
    """The same, a shot each. Concepts are left out: to list by one, every shot must be judged."""
    if selection.shot_ids is None and not selection.of_length():
        return None
    without_jit(db)
    start = shots.c.batch_id * POSITIONS + shots.c.position
    conditions = replace(selection, present=(), absent=()).of_shot()
    rows = db.execute(sa.select(start, shots.c.n_windows).where(*conditions))
    return [(first, first + count) for first, count in rows]
