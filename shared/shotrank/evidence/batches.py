"""Store the evidence of shots in batches, and read it back."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import wraps
from itertools import chain, islice
from typing import Any, NamedTuple, Self

from shotrank.errors import NotFoundError
from shotrank.jobs.work import Work
from shotrank.media.evidence import JPEG, KINDS, Kind, forms, marks
from shotrank.media.shots import Shot
from shotrank.store import batches, jobs
from shotrank.store.database import Row, chunks
from shotrank.store.jobs import G
from shotrank.store.store import Store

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
    """Where a shot's evidence, features and scores are kept."""

    batch_id: int
    position: int


class StoredViews(Mapping[str, Any]):
    """A shot's views and other arrays, decoded on access so that they take up little memory."""

    def __init__(self, stored: dict[str, bytes]) -> None:
        self.stored = stored

    @classmethod
    def of(cls, shot: Shot, kinds: Iterable[Kind] = KINDS) -> Self:
        """Detectors were trained on compressed views, so they must see any others the same way."""
        made = ((name, form) for name, form in forms(kinds).items() if name in shot.views)
        return cls({name: form.encode(shot.views[name]) for name, form in made})

    @property
    def jpegs(self) -> dict[str, bytes]:
        return {name: data for name, data in self.stored.items() if forms()[name] is JPEG}

    def __getitem__(self, name: str) -> Any:
        return forms()[name].decode(self.stored[name])

    def __contains__(self, name: object) -> bool:
        return name in self.stored

    def __iter__(self) -> Iterator[str]:
        return iter(self.stored)

    def __len__(self) -> int:
        return len(self.stored)


def store_batch(
    store: Store, shots: Iterable[Shot], kinds: Sequence[Kind], had: str = ""
) -> dict[str, Any]:
    """Write some kinds of evidence of consecutive shots. Returns the values of the batch's row.

    Args:
        had: The marks of the batch whose other kinds it will inherit.
    """
    spans = []
    parts: dict[str, bytes] = {}
    for position, shot in enumerate(shots):
        spans.append((shot.frames, shot.start_s, shot.end_s))
        stored = StoredViews.of(shot, kinds).stored
        parts |= {f"{position}/{name}": data for name, data in stored.items()}
    blob, contents = store.blobs.put_pack(parts)
    return {"spans": spans, "blob": blob, "contents": contents, "kinds": marks(kinds, had)}


def store_batches(store: Store, shots: Iterable[Shot]) -> list[dict[str, Any]]:
    """Write all the evidence of a file's shots, holding the pictures of only one at a time."""
    rest = iter(shots)
    runs = (chain([first], islice(rest, BATCH_SHOTS - 1)) for first in rest)
    return [store_batch(store, some, KINDS) for some in runs]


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


def view_names(store: Store, place: Place) -> list[str]:
    with store.read() as db:
        parts = {part for pack in batches.packs(db, [place.batch_id]) for part in pack.contents}
    views = (name for name, form in forms().items() if form is JPEG)
    return [name for name in views if f"{place.position}/{name}" in parts]


def load_views(store: Store, places: Sequence[Place], names: Collection[str]) -> list[StoredViews]:
    """Those of the named arrays that each shot has."""
    loaded = [StoredViews({}) for _ in places]
    rows, names = by_batch(places), [name for name in forms() if name in names]
    for some in chunks(list(rows)):
        with store.read() as db:
            packs = batches.packs(db, some)
        if len({pack.id for pack in packs}) < len(some):  # They must not pass for empty ones.
            raise ShotsGoneError
        for batch_id, blob, contents in packs:
            wanted = {
                (row, name): contents[part]
                for position, row in rows[batch_id].items()
                for name in names
                if (part := f"{position}/{name}") in contents
            }
            parts = store.blobs.get_parts(blob, list(wanted.values())) if wanted else []
            for (row, name), data in zip(wanted, parts, strict=True):
                loaded[row].stored[name] = data
    return loaded
