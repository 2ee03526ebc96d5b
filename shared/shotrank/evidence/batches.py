"""Store the views of shots in batches, and read them back."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import wraps
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from shotrank.errors import NotFoundError
from shotrank.jobs.work import Work
from shotrank.media.shots import Shot
from shotrank.store import batches, jobs
from shotrank.store.database import Row, chunks
from shotrank.store.jobs import G
from shotrank.store.store import Store

if TYPE_CHECKING:
    from shotrank.arrays import Image

BATCH_SHOTS = 64


class ShotsGoneError(NotFoundError):
    """Shots were removed or reindexed between finding and reading them."""

    def __init__(self) -> None:
        super().__init__("The footage was removed or reindexed while it was read. Try again.")


def again_if_shots_go(stage: Callable[[Work[G]], None]) -> Callable[[Work[G]], None]:
    """Have a stage start over, on the shots that there are by then."""

    @wraps(stage)
    def run(work: Work[G]) -> None:
        try:
            stage(work)
        except ShotsGoneError:
            with work.store.write() as db:
                jobs.postpone(db, work.job)

    return run


class Place(NamedTuple):
    """Where a shot's views, features and scores are kept."""

    batch_id: int
    position: int


class StoredViews(Mapping[str, "Image"]):
    """A shot's views, decoded on access so that only their JPEGs take up memory."""

    def __init__(self) -> None:
        self.jpegs: dict[str, bytes] = {}

    @classmethod
    def of(cls, shot: Shot) -> Self:
        """Detectors were trained on compressed views, so they must see any others the same way."""
        from shotrank.media.images import encode_view

        views = cls()
        views.jpegs = {name: encode_view(view) for name, view in shot.views.items()}
        return views

    def __getitem__(self, name: str) -> "Image":
        from shotrank.media.images import decode_view

        return decode_view(self.jpegs[name])

    def __contains__(self, name: object) -> bool:
        return name in self.jpegs

    def __iter__(self) -> Iterator[str]:
        return iter(self.jpegs)

    def __len__(self) -> int:
        return len(self.jpegs)


def store_batches(store: Store, found: Iterable[Shot]) -> Iterator[dict[str, Any]]:
    """Write the views of consecutive shots, and yield the values of each batch's row."""
    from shotrank.media.images import encode_view

    remaining = iter(found)
    while True:
        spans = []
        jpegs: dict[str, bytes] = {}
        for position, shot in enumerate(islice(remaining, BATCH_SHOTS)):
            spans.append((shot.frames, shot.start_s, shot.end_s))
            jpegs |= {f"{position}/{name}": encode_view(view) for name, view in shot.views.items()}
        if not spans:
            return
        blob, contents = store.blobs.put_pack(jpegs)
        yield {"spans": spans, "blob": blob, "contents": contents}


def places_in(rows: Iterable[Row]) -> list[Place]:
    """Every shot of some batches, given rows with their `id` and `spans`."""
    return [Place(row.id, position) for row in rows for position in range(len(row.spans))]


def places_of(store: Store, shot_ids: Sequence[str]) -> dict[str, Place]:
    """Where shots are kept, in the order given. Those that were removed are left out."""
    with store.read() as db:
        found = {shot_id: Place(*place) for shot_id, *place in batches.places(db, shot_ids)}
    return {shot_id: found[shot_id] for shot_id in shot_ids if shot_id in found}


def all_places(store: Store, shot_ids: Sequence[str]) -> list[Place]:
    """A place for each of some distinct shots, so that their features line up with their labels."""
    places = places_of(store, shot_ids)
    if len(places) < len(shot_ids):
        raise ShotsGoneError
    return list(places.values())


def still_there(store: Store, places: Sequence[Place]) -> list[Place]:
    with store.read() as db:
        batch_ids = {batch.id for batch in batches.spans(db, list(by_batch(places)))}
    return [place for place in places if place.batch_id in batch_ids]


def place_of(store: Store, shot_id: str) -> Place:
    place = places_of(store, [shot_id]).get(shot_id)
    if place is None:
        raise NotFoundError(f"There is no shot {shot_id!r}.")
    return place


def by_batch(places: Sequence[Place]) -> dict[int, dict[int, int]]:
    """For each batch, the index in `places` of each position. Places must be distinct."""
    rows: dict[int, dict[int, int]] = defaultdict(dict)
    for row, (batch_id, position) in enumerate(places):
        rows[batch_id][position] = row
    return rows


def load_views(store: Store, places: Sequence[Place], names: Collection[str]) -> list[StoredViews]:
    """Those of the named views that each shot has."""
    loaded = [StoredViews() for _ in places]
    rows = by_batch(places)
    for some in chunks(list(rows)):
        with store.read() as db:
            packs = batches.packs(db, some)
        if len(packs) < len(some):  # They must not pass for shots that lack these views.
            raise ShotsGoneError
        for batch_id, blob, contents in packs:
            wanted = {
                (row, name): contents[part]
                for position, row in rows[batch_id].items()
                for name in names
                if (part := f"{position}/{name}") in contents
            }
            jpegs = store.blobs.get_parts(blob, list(wanted.values())) if wanted else []
            for (row, name), jpeg in zip(wanted, jpegs, strict=True):
                loaded[row].jpegs[name] = jpeg
    return loaded
