"""What labels on time ranges say of each window of a shot."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from shotrank.store.database import Row

COVERED = 2 / 3
"""A yes makes a positive of a window if it covers this share of what the window sees."""

SLACK_S = 0.5
"""A window may reach so far into a yes, though by a quarter of itself at most, and not show it."""

_SAME_S = 0.1


class Role(Enum):
    POSITIVE = auto()
    IN_TAKE = auto()  # Under a yes that means: somewhere in this take.
    IN_SHOT = auto()
    STRADDLING = auto()
    NEGATIVE = auto()
    BACKGROUND = auto()


class _Range(NamedTuple):
    start_s: float
    end_s: float

    @property
    def length_s(self) -> float:
        return max(self.end_s - self.start_s, 0)

    def within(self, other: _Range | Row) -> _Range:
        return _Range(max(self.start_s, other.start_s), min(self.end_s, other.end_s))


def roles(
    windows: Sequence[Row], said: Sequence[Row], verdict: bool | None, *, implied_no: bool
) -> list[Role]:
    """The role of each of a shot's windows.

    Args:
        said: The labels of its video that bear on the concept, the weightiest first.
        verdict: What they say of the shot as a whole.
        implied_no: The video is listed whole, and so is negative where nothing says otherwise.
    """
    shot = _Range(windows[0].start_s, windows[-1].end_s)
    seen = [_Range(it.peak_start_s, it.peak_end_s) for it in windows]
    said = [it for it in said if it.whole or shot.within(it).length_s > 0]
    if len(windows) == 1 and verdict is not None:
        vague = all(it.whole for it in said if it.positive)
        return [(Role.IN_TAKE if vague else Role.POSITIVE) if verdict else Role.NEGATIVE]

    claims: list[set[Role]] = [{Role.NEGATIVE if implied_no else Role.BACKGROUND} for _ in seen]
    for rank, label in enumerate(said):
        # A yes stands unless a weightier no covers half of it, as for shots.
        denials = [it for it in said[:rank] if not it.positive and it.concept_id is not None]
        for claim, window, role in zip(claims, seen, _claims(label, shot, seen), strict=True):
            part = window.within(label)
            denied = any(part.within(it).length_s >= part.length_s / 2 for it in denials)
            if role and not (label.positive and denied):
                claim.add(role)
    found = [next(role for role in Role if role in claim) for claim in claims]
    if Role.POSITIVE in found:  # That is where, so the rest need not show it.
        return [Role.BACKGROUND if it in (Role.IN_TAKE, Role.IN_SHOT) else it for it in found]
    return found


def _claims(label: Row, shot: _Range, seen: Sequence[_Range]) -> list[Role | None]:
    is_shot = max(abs(label.start_s - shot.start_s), abs(label.end_s - shot.end_s)) < _SAME_S
    if label.positive and (label.whole or is_shot):
        return [Role.IN_TAKE if label.whole else Role.IN_SHOT] * len(seen)
    overlaps_s = [window.within(label).length_s for window in seen]
    covered = [s >= COVERED * it.length_s for s, it in zip(overlaps_s, seen, strict=True)]
    if not any(covered) and shot.within(label).length_s >= (label.end_s - label.start_s) / 2:
        covered[overlaps_s.index(max(overlaps_s))] = True  # It is briefer than a window.
    if not label.positive:
        return [Role.NEGATIVE if it else None for it in covered]
    straddling = [s > min(SLACK_S, it.length_s / 4) for s, it in zip(overlaps_s, seen, strict=True)]
    return [
        Role.POSITIVE if inside else Role.STRADDLING if astride else None
        for inside, astride in zip(covered, straddling, strict=True)
    ]
