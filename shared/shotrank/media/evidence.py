"""The kinds of evidence that are kept of a window. Light enough for any command.

Each kind is versioned on its own. `reindex` makes the kinds that stored shots lack, and no others.
"""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from shotrank.arrays import Arrays
    from shotrank.media.levels import Levels
    from shotrank.media.views import Sample


class Form(NamedTuple):
    """How an array is stored. It is encoded with its name."""

    encode: Callable[[Any, str], bytes]
    decode: Callable[[bytes], Any]


JPEG = Form(
    lambda view, name: import_module("shotrank.media.images").encode_view(view, name),
    lambda data: import_module("shotrank.media.images").decode_view(data),
)
LEVELS = Form(
    lambda levels, _: import_module("shotrank.media.levels").encode_levels(levels),
    lambda data: import_module("shotrank.media.levels").decode_levels(data),
)


@dataclass(frozen=True)
class Kind:
    """Arrays that are made together, by one of two producers. A window may have none of them.

    Attributes:
        version: Raise it when what is made changes.
        arrays: The names by which encoders read them. No two kinds share one.
        from_pictures: Given the pictures that a window of a video sees.
        from_sound: Given what it hears, if the video has a track. It needs no picture decoded.
    """

    name: str
    version: int
    arrays: tuple[str, ...]
    form: Form
    from_pictures: Callable[[Sample], Arrays] | None = None
    from_sound: Callable[[Levels], Arrays] | None = None

    @property
    def mark(self) -> str:
        return f"{self.name}@{self.version}"


KINDS = [
    Kind("keyframes", 1, ("keyframe", "early", "late"), JPEG, lambda it: it.keyframes()),
    Kind("tomographs", 1, ("ch", "cv"), JPEG, lambda it: it.tomographs()),
    Kind("motion", 1, ("mh", "mv", "energy", "flow"), JPEG, lambda it: it.motion()),
    Kind("subject", 1, ("subject",), JPEG, lambda it: it.subject()),
    Kind("sound", 1, ("sound",), LEVELS, from_sound=lambda levels: {"sound": levels}),
]


def forms(kinds: Iterable[Kind] = KINDS) -> dict[str, Form]:
    """The stored form of each array, by name."""
    return {name: kind.form for kind in kinds for name in kind.arrays}


def marks(kinds: Collection[Kind], earlier: str = "") -> str:
    """A batch's record of what has been made for it, even if that came out empty."""
    renewed = {kind.name for kind in kinds}
    kept = [mark for mark in earlier.split() if mark.partition("@")[0] not in renewed]
    return " ".join(sorted([*kept, *(kind.mark for kind in kinds)]))
