"""Which earlier import a user's file is a new version of, and which one a user means."""

import os
from collections.abc import Callable, Sequence
from pathlib import PurePath

from shotrank.errors import ShotrankError
from shotrank.sources.names import Source, locate, public_name
from shotrank.store.database import Row


def earlier_version(
    known: Sequence[Row], path: str | None, name: str | None, share: Callable[[Row], float | None]
) -> Row | None:
    """The import that a file replaces.

    That is the one from the same path. An upload has no path, and a file may have moved, so
    failing that it is one of which this file repeats half, or a video under the same name.

    Args:
        share: How much of an import the file repeats. None if they have no video in common.
    """
    if same := [row for row in known if row.path and os.fsdecode(row.path) == path]:
        return same[0]
    likeness = {}
    for place, row in enumerate(known):
        is_another = path and row.path and os.path.exists(row.path)  # noqa: PTH110
        if is_another or (repeated := share(row)) is None:
            continue
        if repeated >= 0.5 or (row.name and PurePath(row.name).name == name):
            likeness[place] = repeated
    return known[max(likeness, key=likeness.__getitem__)] if likeness else None


def whence(
    earlier: Row | None, path: str | None, name: str | None
) -> dict[str, str | bytes | None]:
    """The `name` and `path` to note of an import."""
    return {
        "name": name or (public_name(path) if path else earlier.name if earlier else None),
        "path": os.fsencode(path) if path else earlier.path if earlier else None,
    }


def named(known: Sequence[Row], file: Source) -> Row | None:
    """The import that has a path, a name or an id."""
    name, path = os.fspath(file), os.fsencode(locate(file))
    found = [it for it in known if name in (it.id, it.name) or path == it.path]
    if len(found) > 1:
        ids = ", ".join(it.id for it in found)
        raise ShotrankError(f"Several files were named {name!r}. Give one id: {ids}.")
    return next(iter(found), None)
