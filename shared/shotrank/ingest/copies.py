"""Read a video from whichever of its sources still holds it."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import partial
from typing import BinaryIO

from shotrank.errors import ChangedError, NotFoundError, ShotrankError, SourceUnavailableError
from shotrank.sources.names import check_url, content_id, scheme, seal, seal_of, stamp_in
from shotrank.sources.opening import open_source
from shotrank.store import downloads, sources
from shotrank.store.database import OUTAGES, Row
from shotrank.store.store import Store

Opener = Callable[[Row, str | None], AbstractContextManager[BinaryIO]]
"""Opens a source, given the seal that it had."""


class OverwrittenError(ShotrankError):
    """A source holds other footage than was ingested from it."""


class Reading:
    """An open source and its content's id, which is computed only if no seal vouches for it."""

    def __init__(
        self,
        file: BinaryIO,
        vouched: tuple[str | None, str | None],
        pulse: Callable[[], None],
    ) -> None:
        self.file, self._opened, self._pulse = file, file, pulse
        self.seal = seal_of(file)
        sealed, video_id = vouched
        self.video_id = video_id if video_id and sealed and sealed == self.seal else self._hash()

    def check(self) -> None:
        """A remote file does this itself, whenever it fetches."""
        now = seal_of(self._opened)
        if now != self.seal and (
            stamp_in(now) != stamp_in(self.seal) or self._hash() != self.video_id
        ):
            raise ChangedError

    def _hash(self) -> str:
        self.file.seek(0)
        return content_id(self.file, self._pulse)


@contextmanager
def read_source(
    store: Store,
    source: Row,
    opener: Opener,
    pulse: Callable[[], None],
    vouched: tuple[str | None, str | None] = (None, None),
) -> Iterator[Reading]:
    """Read whatever a source holds now.

    Args:
        vouched: A seal, and the id of the content that it stands for.
    """
    if scheme(location := os.fsdecode(source.location)) in ("http", "https"):
        check_url(location)
    with opener(source, vouched[0]) as file, ExitStack() as stack:
        reading = Reading(file, vouched, pulse)
        if scheme(location) and (copy := downloads.find(store, reading.video_id)):
            reading.file = stack.enter_context(copy)
        try:
            yield reading
        except Exception:
            reading.check()  # A decoder takes a change for damage.
            raise
        reading.check()


@contextmanager
def read_video(
    store: Store,
    video_id: str,
    opener: Opener | None = None,
    pulse: Callable[[], None] = lambda: None,
) -> Iterator[Reading]:
    """Read a stored video, from a source that is checked to hold it still."""
    faults: list[ShotrankError] = []
    for source in _likeliest_first(store, video_id):
        with ExitStack() as stack:
            try:
                reading = stack.enter_context(
                    _checked(store, source, opener or partial(_open, pulse=pulse), pulse)
                )
            except ShotrankError as error:
                faults.append(error)
                continue
            yield reading
            return
    # A source that is away may come back, which an overwritten one will not.
    faults.sort(key=lambda fault: isinstance(fault, OverwrittenError))
    raise faults[0] if faults else NotFoundError(f"Video {video_id} has no source any more.")


def whereabouts(store: Store, video_id: str) -> str | ShotrankError | None:
    """The name of a source that holds a video, or why none does; None if the video is live.

    This is for lists of paths, so it fetches no URL, and reads no file that looks as it did.
    """
    with store.read() as db:
        copies = sources.holders(db, video_id)
    faults: list[ShotrankError] = []
    for source in copies:
        now = seal(location := os.fsdecode(source.location))
        if sources.seems_whole(source) and (scheme(location) or source.seal in (None, now)):
            return str(source.name)
        try:
            if scheme(location):
                raise _overwritten(source)
            with _checked(store, source, _open, lambda: None):
                return str(source.name)
        except ShotrankError as error:
            faults.append(error)
    return next(iter(faults), None)


def _likeliest_first(store: Store, video_id: str) -> Sequence[Row]:
    with store.read() as db:
        copies = sources.holders(db, video_id)
    return sorted(copies, key=lambda it: (not sources.seems_whole(it), bool(scheme(it.name))))


@contextmanager
def _checked(
    store: Store, source: Row, opener: Opener, pulse: Callable[[], None]
) -> Iterator[Reading]:
    with read_source(store, source, opener, pulse, (source.seal, source.video_id)) as reading:
        is_same = reading.video_id == source.video_id
        if (sealed := reading.seal if is_same else "") != source.seal:
            # This spares the next reader the hashing, but a read-only database must still serve.
            with suppress(*OUTAGES, ShotrankError), store.write() as db:
                sources.reseal(db, source, sealed)
        if not is_same:
            raise _overwritten(source)
        yield reading


@contextmanager
def _open(
    source: Row, sealed: str | None, pulse: Callable[[], None] = lambda: None
) -> Iterator[BinaryIO]:
    location = os.fsdecode(source.location)
    with ExitStack() as stack:
        try:
            opened = open_source(
                location, seal=sealed, follow_redirects=source.follow_redirects, on_progress=pulse
            )
            file = stack.enter_context(opened)
        except FileNotFoundError, NotADirectoryError:
            raise SourceUnavailableError(
                f"{source.name} is gone. If it has moved, ingest it from its new place."
            ) from None
        except OSError as error:
            cause = error.strerror or error
            raise SourceUnavailableError(f"Cannot read {source.name}: {cause}.") from error
        yield file


def _overwritten(source: Row) -> OverwrittenError:
    return OverwrittenError(
        f"{source.name} has changed since it was ingested. "
        "Ingest it again, or ingest a copy of what it held."
    )
