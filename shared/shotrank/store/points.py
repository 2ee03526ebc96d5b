"""Scores as they are stored: in billionths, as nine digits for each window of a batch."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa

from shotrank.store.tables import scores, shots, windows
from shotrank.store.windows import OF_SHOT, POSITIONS

if TYPE_CHECKING:
    from shotrank.arrays import Floats

DIGITS = 9

POINTS: int = 10**DIGITS
"""What a score of 1 would be stored as."""


def points_at(position: sa.ColumnElement[int]) -> sa.ColumnElement[int]:
    return sa.cast(sa.func.substr(scores.c.digits, position * DIGITS + 1, DIGITS), sa.Integer)


WINDOW_POINTS = points_at(windows.c.position)
_IS_SHORT = shots.c.n_windows == 1
_OWN = sa.select(sa.func.max(WINDOW_POINTS)).where(OF_SHOT).correlate(shots, scores)
SHOT_POINTS = sa.case((_IS_SHORT, points_at(shots.c.position)), else_=_OWN.scalar_subquery())
# The first of the best. SQLite's ORDER BY in a subquery cannot see the outer query's columns.
_KEY = sa.cast(WINDOW_POINTS, sa.BigInteger) * POSITIONS + (POSITIONS - 1 - windows.c.position)
_FIRST_BEST = _OWN.with_only_columns(POSITIONS - 1 - sa.func.max(_KEY) % POSITIONS)
SHOT_PEAK = sa.case((_IS_SHORT, shots.c.position), else_=_FIRST_BEST.scalar_subquery())


def within(points: Any, shot_id: Any, cutoff_points: Any, cutoff_shot_id: Any) -> Any:
    """Whether a shot ranks no lower than a cutoff."""
    return (points > cutoff_points) | ((points == cutoff_points) & (shot_id <= cutoff_shot_id))


def as_stored(values: Floats) -> Floats:
    """Scores as the views give them, which is how they meet a threshold."""
    rounded: Floats = (values.astype(float) * POINTS).round().clip(0, POINTS - 1) / POINTS
    return rounded


def unpacked(digits: str) -> list[int]:
    """Each window's points."""
    return [int(digits[at : at + DIGITS]) for at in range(0, len(digits), DIGITS)]


def packed(points: Sequence[int]) -> str:
    return "".join(f"{each:0{DIGITS}}" for each in points)
