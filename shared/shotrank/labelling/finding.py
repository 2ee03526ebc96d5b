"""Which video a cell of a user's table means: a path, a URL, an id or a catalogue key."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from shotrank.errors import NotFoundError, ShotrankError
from shotrank.sources.names import content_id, locate, scheme, stamp
from shotrank.sources.opening import open_source
from shotrank.store import labelled_footage
from shotrank.store.database import Row
from shotrank.store.store import Store

Place = tuple[str, str]
"""A video's id, and the location or the name under which it was found."""

_WINDOWS_ROOT = re.compile(r"[A-Za-z]:/|//")


class Finder:
    """Finds the footage of one table.

    Args:
        path: The table's own. What it holds is spelled as an absolute path or a URL.
        sources: All that will be asked for.
        on_disk: Whether they may be opened. An upload's may not.
    """

    def __init__(
        self, store: Store, path: str | None, sources: Sequence[str], *, on_disk: bool
    ) -> None:
        self._store, self._on_disk = store, on_disk
        self._folder = f"{os.path.dirname(path)}/" if path else ""  # noqa: PTH120
        self._guessed: dict[str, str] = {}  # By source: the path that was taken to mean it.
        self._endings: dict[tuple[int, bool], dict[tuple[str, ...], list[Place]]] = {}
        with store.read() as db:
            self._ingested = labelled_footage.sources_at(db, list(map(locate, sources)))

    def find(self, source: str, key: str | None = None) -> Place:
        """Raises NotFoundError if nothing fits, and another error if several things do.

        Args:
            key: The cell as it was written, if `source` was made of it.
        """
        location, written = locate(source), self.written(source)
        row, mark = self._ingested.get(location), stamp(location) if self._on_disk else None
        if row and (not mark or (mark == row.stamp and row.state in (None, "done"))):
            return row.video_id, location
        if self._on_disk and not scheme(location) and (path := _spelled_on_disk(Path(location))):
            with open_source(str(path)) as file:
                return content_id(file), str(path)
        for shown in self._shown, self._labelled:
            for exact in dict.fromkeys([location, written]):
                if video_ids := shown.get(exact):
                    return _only(video_ids), exact
        if keyed := self._keyed.get(key or written):
            return _only(keyed.values()), next(iter(keyed))
        if scheme(location):
            raise NotFoundError("ingest this URL first")
        if fitting := self._ending_like(written, False) or self._ending_like(written, True):
            video_id, name = _only(fitting.values()), next(iter(fitting))
            if (other := self._guessed.setdefault(name, written)) != written:
                raise ShotrankError(f"it fits {name}, but so does {other}")
            return video_id, name
        raise NotFoundError(f"{'No such file, and it' if self._on_disk else 'it'} is not ingested")

    def written(self, source: str) -> str:
        return source.removeprefix(self._folder)

    def notes(self) -> list[str]:
        first = list(self._guessed.items())[:1]
        count = f"Paths matched by their ends: {len(self._guessed):,}"
        return [f"{count}, as {written} to {source}." for source, written in first]

    @cached_property
    def known_ids(self) -> set[str]:
        return set().union(*self._shown.values(), *self._labelled.values())

    def _ending_like(self, written: str, without_suffix: bool) -> dict[str, str]:
        """The sources, with their videos, that a path from elsewhere fits best.

        A folder that differs rules a source out, unless it cannot be expected to agree: an upload
        has only the folders that were sent, and a Windows path lies on another machine.
        """
        parts, best = _parts(written), dict[str, str]()
        needed = 1 if _WINDOWS_ROOT.match(written) else 2 if written[:1] == "/" else len(parts)
        for depth in range(len(parts), 0, -1):
            fitting = self._ending(depth, without_suffix).get(parts[-depth:], ())
            best = {
                name: video_id
                for video_id, name in fitting
                if depth >= needed or self._is_all_that_was_sent(name, depth)
            }
            if best:
                break
        return best

    def _is_all_that_was_sent(self, name: str, depth: int) -> bool:
        """An upload's path follows the folder that is named by its content."""
        return name.startswith(self._uploads) and depth >= name.count("/", len(self._uploads))

    def _ending(self, depth: int, without_suffix: bool) -> dict[tuple[str, ...], list[Place]]:
        """The sources by their last parts. A whole archive may call each file master.mov."""
        if (depth, without_suffix) not in self._endings:
            found = self._endings[depth, without_suffix] = defaultdict(list)
            for name, video_ids in self._shown.items():
                parts = _parts(os.path.splitext(name)[0] if without_suffix else name)  # noqa: PTH122
                if len(parts) >= depth:
                    found[parts[-depth:]] += [(video_id, name) for video_id in video_ids]
        return self._endings[depth, without_suffix]

    @cached_property
    def _uploads(self) -> str:
        return f"{locate(self._store.upload_folder)}/"

    @cached_property
    def _shown(self) -> dict[str, set[str]]:
        with self._store.read() as db:
            return _videos_by_name(labelled_footage.shown_names(db))

    @cached_property
    def _labelled(self) -> dict[str, set[str]]:
        with self._store.read() as db:
            return _videos_by_name(labelled_footage.labelled_names(db))

    @cached_property
    def _keyed(self) -> dict[str, dict[str, str]]:
        found: dict[str, dict[str, str]] = defaultdict(dict)
        with self._store.read() as db:
            for key, name, video_id in labelled_footage.keyed_names(db):
                found[key][name] = video_id
        return found


def _videos_by_name(pairs: Iterable[Row]) -> dict[str, set[str]]:
    found = defaultdict(set)
    for row in pairs:
        found[row[0]].add(row[1])
    return dict(found)


def _only(video_ids: Iterable[str]) -> str:
    first, *others = sorted(set(video_ids))
    if others:
        raise ShotrankError(
            f"it names several videos ({first}, {', '.join(others[:3])}); "
            "give its whole path, or the id in a `video_id` column"
        )
    return first


def _parts(path: str) -> tuple[str, ...]:
    return tuple(unicodedata.normalize("NFC", path).casefold().split("/"))


def _spelled_on_disk(path: Path) -> Path | None:
    """The path, with each accent composed or not, as the disk has it. A folder is no footage."""
    found = _existing(path)
    return None if found is None or found.is_dir() else found


def _existing(path: Path) -> Path | None:
    if path.exists():
        return path
    if str(path).isascii() or not (parent := _existing(path.parent)):
        return None
    return next((parent / name for name in _forms(path.name) if (parent / name).exists()), None)


def _forms(name: str) -> Iterator[str]:
    yield name
    yield unicodedata.normalize("NFC", name)
    yield unicodedata.normalize("NFD", name)
