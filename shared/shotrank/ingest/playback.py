"""Play a live shot from its stream's recording."""

import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import BinaryIO, cast

from shotrank.errors import NotFoundError
from shotrank.media.recording import join
from shotrank.store import streams
from shotrank.store.public import VideoShot
from shotrank.store.store import Store


def open_recording(store: Store, shot: VideoShot) -> AbstractContextManager[tuple[BinaryIO, float]]:
    """A file that holds the whole shot, and the stream time of that file's first frame."""
    what = f"Shot {shot.shot_id} of {shot.source}"
    return open_recorded(store, shot.video_id, shot.start_s, shot.end_s, what)


@contextmanager
def open_recorded(
    store: Store, video_id: str, start_s: float, end_s: float, what: str = "The stream"
) -> Iterator[tuple[BinaryIO, float]]:
    """The same for any time range."""
    gone = NotFoundError(
        f"{what} is not recorded any more: recordings are kept for "
        f"{store.settings.recording_hours:g} hours. Set SHOTRANK_RECORDING_HOURS to keep more."
    )
    with store.read() as db:
        blobs = streams.segments_of(db, video_id, start_s, end_s)
    if not blobs:
        raise gone
    with tempfile.TemporaryFile() as temporary:
        file = cast(BinaryIO, temporary)
        try:
            start_s = join(map(store.blobs.get, blobs), file)
        except NotFoundError:  # It expired just now.
            raise gone from None
        yield file, start_s
