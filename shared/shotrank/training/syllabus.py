"""From a concept's judged shots to the windows that it trains on, with the background."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from shotrank.learning.lessons import NO_BAG
from shotrank.store import background, verdicts, windows
from shotrank.store.database import Connection, Row
from shotrank.store.windows import shot_of, window_id
from shotrank.training.judgements import Examples, Judgements
from shotrank.training.ranges import Role, roles

BACKGROUND_WINDOWS = 1500
HARD_WINDOWS = 100
"""Of a concept's own, besides: the unlabelled windows that its active model likes best."""

WINDOWS_A_SHOT = {Role.NEGATIVE: 8, Role.BACKGROUND: 4}
"""The most that are taken from a shot, unless it has a positive to tell them from."""


class _Window(NamedTuple):
    id: str
    role: Role
    bag: str = ""


class Syllabus:
    """All concepts take their background from one sample, so that it is described once."""

    def __init__(self, db: Connection, concepts: Sequence[Row]) -> None:
        self._engine = db.engine
        self._sample = background.sample(db, 2 * BACKGROUND_WINDOWS)
        self._hard = {it.id: background.hardest(db, it, HARD_WINDOWS) for it in concepts}
        hard = [shot_of(name) for own in self._hard.values() for name in own]
        self._judgements = Judgements(db, [*self._sample, *hard])

    def examples(self, concept_id: int) -> Examples:
        """The windows to train on, and the hold-out shots."""
        shots, hard = (
            self._judgements.with_background(concept_id),
            set(self._hard.get(concept_id, ())),
        )
        free, sampled = set(shots.shot_ids[shots.borrowed].tolist()), set()
        most_background = BACKGROUND_WINDOWS
        for shot_id in (it for it in self._sample if it in free):
            if most_background > 0:
                sampled.add(shot_id)
            n_windows = self._judgements.shot(shot_id).n_windows
            most_background -= min(n_windows, WINDOWS_A_SHOT[Role.BACKGROUND])
        shots = shots[~shots.borrowed | np.isin(shots.shot_ids, [*sampled, *map(shot_of, hard)])]

        rows, taken, kinds = [], list[_Window](), []
        for row, own in self._windows(concept_id, shots):
            shot = self._judgements.shot(str(shots.shot_ids[row]))
            was_drawn = not shots.borrowed[row] or shot.id in sampled
            usual = _thinned(own) if was_drawn else set()
            for window in own:
                if window.role != Role.STRADDLING and (window.id in usual or window.id in hard):
                    rows.append(row)
                    taken.append(window)
                    # Those picked for their scores must not pass for a fair sample of their kind.
                    kinds.append(shot.kind if window.id in usual else f"hard {shot.kind}")

        bags, bag_of, sizes = np.unique([it.bag for it in taken], False, True, True)
        return Examples(
            np.array([it.id for it in taken], str),
            np.array([it.role not in WINDOWS_A_SHOT for it in taken], bool),
            shots.groups[rows],
            shots.held_out[rows],
            np.array([it.role == Role.BACKGROUND for it in taken], bool),
            np.where((bags.astype(str) != "") & (sizes > 1), np.arange(len(bags)), NO_BAG)[bag_of],
            np.unique(kinds, return_inverse=True)[1],
        )

    def _windows(self, concept_id: int, shots: Examples) -> Iterator[tuple[int, list[_Window]]]:
        """Each shot's row and windows, in order of time. A hold-out shot stays in one piece."""
        found = [self._judgements.shot(shot_id) for shot_id in shots.shot_ids.tolist()]
        with self._engine.connect() as db:
            said = verdicts.labels_by_video(db, concept_id)
            listed = verdicts.listed_whole(db, concept_id)
            spans = defaultdict(list)
            for window in windows.of_shots(db, [it.id for it in found if it.video_id in said]):
                spans[window.shot_id].append(window)

        take, last = "", None
        for row in sorted(
            range(len(found)), key=lambda it: (found[it].video_id, found[it].start_s)
        ):
            shot, verdict = found[row], None if shots.borrowed[row] else bool(shots.positive[row])
            if shots.held_out[row]:
                yield row, [_Window(shot.id, Role.POSITIVE if verdict else Role.NEGATIVE)]
            elif own := spans.get(shot.id):
                if own[0].starts_take or last != (shot.video_id, own[0].start_s):
                    take = f"take {shot.id}"
                last = shot.video_id, own[-1].end_s
                given = roles(own, said[shot.video_id], verdict, implied_no=shot.video_id in listed)
                bags = {Role.IN_TAKE: take, Role.IN_SHOT: shot.id}
                named = ((window_id(shot.id, at), role) for at, role in enumerate(given))
                yield row, [_Window(name, role, bags.get(role, "")) for name, role in named]
            else:
                role = Role.BACKGROUND if verdict is None else Role.NEGATIVE
                yield row, [_Window(window_id(shot.id, at), role) for at in range(shot.n_windows)]


def _thinned(own: Sequence[_Window]) -> set[str]:
    """The ids of an even spread of a shot's windows."""
    if len(own) <= min(WINDOWS_A_SHOT.values()) or any(it.role not in WINDOWS_A_SHOT for it in own):
        return {it.id for it in own}
    kept: set[str] = set()
    for role, most in WINDOWS_A_SHOT.items():
        alike = [it.id for it in own if it.role == role]
        kept.update(alike[int((at + 0.5) / most * len(alike))] for at in range(most) if alike)
    return kept
