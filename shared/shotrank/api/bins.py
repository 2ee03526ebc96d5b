"""Pick shots and moments, trim and order them, and come back to them later."""

from collections.abc import Sequence
from dataclasses import dataclass

from shotrank.api.results import Catalogued, matches
from shotrank.api.videos import Videos
from shotrank.errors import NotFoundError, ShotrankError
from shotrank.store import bins, catalogue, concepts, public, verdicts
from shotrank.store.bins import Bin
from shotrank.store.database import Connection, Row
from shotrank.store.store import Store


@dataclass(frozen=True)
class _Picked:
    pick_id: int
    place: int
    shot_id: str | None
    source: str
    start_s: float
    end_s: float
    concept: str | None
    wrong: bool


@dataclass(frozen=True)
class Pick(Catalogued, _Picked):
    """A stretch of a video in a bin. It may cross cuts.

    Attributes:
        shot_id: Where it starts. None while its video is removed.
        concept: That under which it was picked, if any.
        wrong: A label says that the concept is not there.
    """


BinList = list[Bin]
Picks = list[Pick]


class Bins:
    def __init__(self, store: Store) -> None:
        self._store, self._videos = store, Videos(store)

    def list(self) -> BinList:
        with self._store.read() as db:
            return bins.every(db)

    def create(self, name: str) -> Bin:
        """An empty bin, or the one that has the name."""
        with self._store.write() as db:
            spelt = bins.ensure(db, name).name
            return next(it for it in bins.every(db) if it.name == spelt)

    def rename(self, name: str, new_name: str) -> None:
        with self._store.write() as db:
            bins.rename(db, name, new_name)

    def remove(self, name: str) -> None:
        with self._store.write() as db:
            bins.remove(db, name)

    def picks(self, name: str) -> Picks:
        with self._store.read() as db:
            return _shown(db, bins.picks_of(db, bins.find(db, name).id))

    def add(
        self,
        name: str,
        shot_id: str,
        start_s: float | None = None,
        end_s: float | None = None,
        concept: str | None = None,
        place: int | None = None,
    ) -> Pick:
        """Put a shot last in a bin, which is made if need be. No bin takes one stretch twice.

        Args:
            start_s, end_s: Other times of the shot's video, such as those of a peak or a moment.
            concept: What it shows. Without times, the pick is that concept's peak in the shot.
        """
        _check_place(place)
        shot = self._videos.shot(shot_id)
        if concept is not None and start_s is None and end_s is None:
            for best in matches(self._store, {shot_id: 0}, concept):
                start_s, end_s = best.peak_start_s, best.peak_end_s
        start_s, end_s = self._checked(shot_id, start_s, end_s)
        with self._store.write("shared") as db:
            if not public.shots_named(db, [shot_id]):  # It may have been erased meanwhile.
                raise NotFoundError(f"There is no shot {shot_id!r}.")
            concept_id = None if concept is None else concepts.find(db, concept).id
            stretch = {"video_id": shot.video_id, "start_s": start_s, "end_s": end_s}
            pick_id = bins.add(
                db, bins.ensure(db, name).id, stretch, source=shot.source, concept_id=concept_id
            )
            if place:
                bins.move(db, pick_id, place)
            return _pick(db, pick_id)

    def trim(self, pick_id: int, start_s: float | None = None, end_s: float | None = None) -> Pick:
        """Move a pick's start, its end or both, to any times of its video."""
        with self._store.read() as db:
            old = bins.get(db, pick_id)
        if old.shot_id is None:
            raise NotFoundError(f"{old.source} was removed. Ingest it again to trim its picks.")
        times_s = old.start_s if start_s is None else start_s, old.end_s if end_s is None else end_s
        times_s = self._checked(old.shot_id, *times_s)
        with self._store.write() as db:
            bins.trim(db, pick_id, *times_s)
            return _pick(db, pick_id)

    def move(self, pick_id: int, place: int) -> Pick:
        """To a place in its bin, counted from 1."""
        _check_place(place)
        with self._store.write() as db:
            bins.move(db, pick_id, place)
            return _pick(db, pick_id)

    def drop(self, pick_id: int) -> Pick:
        """Take a pick out of its bin. Returns it as it was, which is enough to add it again."""
        with self._store.write() as db:
            dropped = _pick(db, pick_id)
            bins.drop(db, pick_id)
            return dropped

    def _checked(
        self, shot_id: str, start_s: float | None, end_s: float | None
    ) -> tuple[float, float]:
        shot = self._videos.shot(shot_id)
        if shot.start_s < shot.end_s or start_s or end_s:  # A photo takes no time.
            shot = self._videos.stretch(shot_id, start_s, end_s)
        return shot.start_s, shot.end_s


def _check_place(place: int | None) -> None:
    if place is not None and place < 1:
        raise ShotrankError(f"There is no place {place} in a bin. They count from 1.")


def _pick(db: Connection, pick_id: int) -> Pick:
    return _shown(db, [bins.get(db, pick_id)])[0]


def _shown(db: Connection, rows: Sequence[Row]) -> Picks:
    entries = catalogue.of_videos(db, {row.video_id for row in rows})
    shots = public.shots_named(db, [row.shot_id for row in rows if row.shot_id])
    sources = {shot.video_id: shot.source for shot in shots}
    right: dict[str, bool] = {}
    for concept_id in {row.concept_id for row in rows if row.name}:
        own = (row for row in rows if row.concept_id == concept_id)
        stretches = [verdicts.Stretch(str(it.id), it.video_id, it.start_s, it.end_s) for it in own]
        right |= verdicts.of_stretches(db, concept_id, stretches)
    return [
        Pick(
            *(row.id, row.place, row.shot_id, sources.get(row.video_id, row.source)),
            *(row.start_s, row.end_s, row.name, not right.get(str(row.id), True)),
            video_id=row.video_id,
            **vars(entries[row.video_id]),
        )
        for row in rows
    ]
