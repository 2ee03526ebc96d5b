"""Store the evidence of shots in batches, and read it back."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import wraps
from typing import Any, NamedTuple, Self

from shotrank.errors import NotFoundError
from shotrank.flows import Flow
from shotrank.jobs.work import Work
from shotrank.media.evidence import JPEG, KINDS, Kind, forms, marks
from shotrank.media.shots import Shot, Window
from shotrank.store import batches, jobs, windows
from shotrank.store.database import Row, chunks
from shotrank.store.store import Store

BATCH_WINDOWS = 64
"""A batch ends with the shot that fills it."""


class ShotsGoneError(NotFoundError):
    """Shots were removed or reindexed between finding and reading them."""

    def __init__(self) -> None:
        super().__init__("The footage was removed or reindexed while it was read. Try again.")


def again_if_shots_go[G: Flow](stage: Callable[[Work[G]], None]) -> Callable[[Work[G]], None]:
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
    """Where a window's evidence, features and scores are kept."""

    batch_id: int
    position: int


class StoredViews(Mapping[str, Any]):
    """A window's views and other arrays, decoded on access so that they take up little memory."""

    def __init__(self, stored: dict[str, bytes]) -> None:
        self.stored = stored

    @classmethod
    def of(cls, window: Window | Shot, kinds: Iterable[Kind] = KINDS) -> Self:
        """Detectors were trained on compressed views, so they must see any others the same way."""
        made = ((name, form) for name, form in forms(kinds).items() if name in window.views)
        if isinstance(views := window.views, StoredViews):
            return cls({name: views.stored[name] for name, _ in made})
        return cls({name: form.encode(views[name], name) for name, form in made})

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
    store: Store, some: Iterable[Window], kinds: Sequence[Kind], had: str = ""
) -> dict[str, Any]:
    """Write some kinds of evidence of consecutive shots. Returns the values of the batch's row.

    Args:
        had: The marks of the batch whose other kinds it will inherit.
    """
    spans = []
    parts: dict[str, bytes] = {}
    for position, window in enumerate(some):
        spans.append(window.span)
        stored = StoredViews.of(window, kinds).stored
        parts |= {f"{position}/{name}": data for name, data in stored.items()}
    blob, contents = store.blobs.put_pack(parts)
    return {"spans": spans, "blob": blob, "contents": contents, "kinds": marks(kinds, had)}


def store_batches(store: Store, found: Iterable[Window]) -> list[dict[str, Any]]:
    """Write all the evidence of a file's windows, holding the pictures of only one at a time."""
    rows: list[dict[str, Any]] = []
    some: list[Window] = []
    for window in found:
        if len(some) >= BATCH_WINDOWS and window.span.starts_shot:
            rows.append(store_batch(store, some, KINDS))
            some = []
        some.append(compressed(window))
    return [*rows, store_batch(store, some, KINDS)] if some else rows


def compressed(window: Window) -> Window:
    return Window(window.span, StoredViews.of(window))


def places_in(rows: Iterable[Row]) -> list[Place]:
    """Every window of some batches, given rows with their `id` and `spans`."""
    return [Place(row.id, position) for row in rows for position in range(len(row.spans))]


def places_of(store: Store, window_ids: Sequence[str]) -> dict[str, Place]:
    """Where windows are kept, in the order given. Those that were removed are left out."""
    with store.read() as db:
        found = {name: Place(batch_id, at) for name, batch_id, at in windows.places(db, window_ids)}
    return {name: found[name] for name in window_ids if name in found}


def all_places(store: Store, window_ids: Sequence[str]) -> list[Place]:
    """A place for each of some distinct windows, so that features line up with labels."""
    places = places_of(store, window_ids)
    if len(places) < len(window_ids):
        raise ShotsGoneError
    return list(places.values())


def still_there(store: Store, places: Sequence[Place]) -> list[Place]:
    with store.read() as db:
        batch_ids = {batch.id for batch in batches.spans(db, list(by_batch(places)))}
    return [place for place in places if place.batch_id in batch_ids]


def place_of(store: Store, shot_id: str, at_s: float | None = None) -> Place:
    """That of the shot's window at a time of its video, or else at its middle."""
    with store.read() as db:
        window = windows.at_times(db, {shot_id: at_s}).get(shot_id)
    if window is None:
        raise NotFoundError(f"There is no shot {shot_id!r}.")
    return Place(window.batch_id, window.position)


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
    """Those of the named arrays that each window has."""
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
            parts = store.blobs.get_parts(blob, list(wanted.values()))
            for (row, name), data in zip(wanted, parts, strict=True):
                loaded[row].stored[name] = data
    return loaded
