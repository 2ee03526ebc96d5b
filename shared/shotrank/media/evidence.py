"""The kinds of evidence that are kept of a window. Light enough for any command.

Each kind is versioned on its own. `reindex` makes the kinds that stored shots lack, and no others.
"""

import io
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple, cast

from shotrank.media.files import WatchedFile
from shotrank.media.shots import Window

if TYPE_CHECKING:
    from shotrank.arrays import Arrays
    from shotrank.media.views import Sample


class Form(NamedTuple):
    """How an array is stored."""

    encode: Callable[[Any], bytes]
    decode: Callable[[bytes], Any]


def _to_npy(array: Any) -> bytes:
    import_module("numpy").save(buffer := io.BytesIO(), array, allow_pickle=False)
    return buffer.getvalue()


ARRAY = Form(_to_npy, lambda data: import_module("numpy").load(io.BytesIO(data)))
JPEG = Form(
    lambda view: import_module("shotrank.media.images").encode_view(view),
    lambda data: import_module("shotrank.media.images").decode_view(data),
)


@dataclass(frozen=True)
class Kind:
    """Arrays that are made together, by one of two producers. A window may have none of them.

    Attributes:
        version: Raise it when what is made changes.
        arrays: The names by which encoders read them. No two kinds share one.
        from_pictures: Given the pictures that a window of a video sees.
        from_file: Given a video's file, returns a function that is called with the start and
            end of what each window shows, in order. It needs no picture decoded. A live stream
            has no file.
    """

    name: str
    version: int
    arrays: tuple[str, ...]
    form: Form
    from_pictures: Callable[[Sample], Arrays] | None = None
    from_file: Callable[[BinaryIO], Callable[[float, float], Arrays]] | None = None

    @property
    def mark(self) -> str:
        return f"{self.name}@{self.version}"


KINDS = [
    Kind("keyframes", 1, ("keyframe", "early", "late"), JPEG, lambda it: it.keyframes()),
    Kind("tomographs", 1, ("ch", "cv"), JPEG, lambda it: it.tomographs()),
    Kind("motion", 1, ("mh", "mv", "energy", "flow"), JPEG, lambda it: it.motion()),
    Kind("subject", 1, ("subject",), JPEG, lambda it: it.subject()),
]


def forms(kinds: Iterable[Kind] = KINDS) -> dict[str, Form]:
    """The stored form of each array, by name."""
    return {name: kind.form for kind in kinds for name in kind.arrays}


def marks(kinds: Collection[Kind], earlier: str = "") -> str:
    """A batch's record of what has been made for it, even if that came out empty."""
    renewed = {kind.name for kind in kinds}
    kept = [mark for mark in earlier.split() if mark.partition("@")[0] not in renewed]
    return " ".join(sorted([*kept, *(kind.mark for kind in kinds)]))


def with_evidence_of_file(
    windows: Iterable[Window], file: BinaryIO, kinds: Iterable[Kind]
) -> Iterator[Window]:
    """Each producer keeps its own place in the file, so it can take turns with a decoder."""
    producers = [kind.from_file for kind in kinds if kind.from_file]
    readers = cache(lambda: [each(cast(BinaryIO, WatchedFile(file))) for each in producers])
    for span, views in windows:
        for read in readers() if span.end_s > span.start_s else ():  # A photo has no length.
            views = {**views, **read(span.peak_start_s, span.peak_end_s)}
        yield Window(span, views)
