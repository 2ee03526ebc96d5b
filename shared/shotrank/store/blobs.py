"""The blob store: immutable bytes under random names, in a folder or on S3."""

import io
import itertools
import json
import os
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from shotrank.errors import NotFoundError, ShotrankError, StorageUnavailableError
from shotrank.sources.names import remote_filesystem

if TYPE_CHECKING:
    from shotrank.arrays import Arrays

Range = Sequence[int]
"""The start and stop of a part of a blob, in bytes."""

_DEEDS = "owners"


def joined(parts: Mapping[str, bytes]) -> tuple[bytes, dict[str, Range]]:
    """A pack's bytes, and where each part lies. Equal parts are kept once."""
    distinct = dict.fromkeys(parts.values())
    offsets = itertools.accumulate(map(len, distinct), initial=0)
    ranges = dict(zip(distinct, itertools.pairwise(offsets), strict=True))
    return b"".join(distinct), {name: ranges[data] for name, data in parts.items()}


class Blobs(ABC):
    """A blob is complete and durable before `put` returns its name."""

    tag = ""
    """Ends the names of new blobs, to say which database wrote them."""

    def put(self, data: bytes) -> str:
        token = uuid.uuid4().hex
        name = f"{token[:2]}/{token[2:]}-{self.tag}"
        with self._guard(name):
            self._write(name, data)
        return name

    def get(self, name: str) -> bytes:
        with self._guard(name):
            return self._read(name)

    def put_pack(self, parts: Mapping[str, bytes]) -> tuple[str, dict[str, Range]]:
        """Store many parts as one blob. Returns its name and where each part lies."""
        data, contents = joined(parts)
        return self.put(data), contents

    def get_parts(self, name: str, ranges: Sequence[Range]) -> list[bytes]:
        with self._guard(name):
            return self._read_ranges(name, ranges) if ranges else []

    def put_arrays(self, arrays: Arrays) -> str:
        import numpy as np

        buffer = io.BytesIO()
        np.savez(buffer, allow_pickle=False, **arrays)
        return self.put(buffer.getvalue())

    def get_arrays(self, name: str) -> Arrays:
        import numpy as np

        with np.load(io.BytesIO(self.get(name)), allow_pickle=False) as archive:
            return dict(archive)

    def deeds(self) -> dict[str, dict[str, Any]]:
        """What is on record of each tag's owner. A deed that cannot be read says nothing."""
        deeds: dict[str, dict[str, Any]] = {}
        with self._guard(_DEEDS):
            for tag in self._list(_DEEDS):
                deeds[tag] = {}
                # S3 servers may deny an object while another process replaces it.
                with suppress(ValueError, FileNotFoundError):
                    deeds[tag] = json.loads(self._read(f"{_DEEDS}/{tag}"))
        return deeds

    def put_deed(self, tag: str, deed: Mapping[str, Any]) -> None:
        with self._guard(_DEEDS):
            self._write(f"{_DEEDS}/{tag}", json.dumps(deed).encode())

    @abstractmethod
    def place(self) -> list[Any]:
        """The store's address and, for a folder, the inode that tells it from a copy."""

    @abstractmethod
    def create(self) -> None:
        """Make the place for a new collection's blobs."""

    @abstractmethod
    def names(self) -> Iterator[str]: ...

    @abstractmethod
    def written_at(self, name: str) -> float: ...

    @abstractmethod
    def delete(self, name: str) -> None: ...

    @abstractmethod
    def _exists(self) -> bool: ...

    @abstractmethod
    def _list(self, folder: str) -> list[str]: ...

    @abstractmethod
    def _write(self, name: str, data: bytes) -> None: ...

    @abstractmethod
    def _read(self, name: str) -> bytes: ...

    @abstractmethod
    def _read_ranges(self, name: str, ranges: Sequence[Range]) -> list[bytes]: ...

    @contextmanager
    def _guard(self, name: str) -> Iterator[None]:
        """Tell one lost blob, which waiting will not bring back, from an outage."""
        try:
            try:
                yield
            except FileNotFoundError as error:
                if not self._exists():
                    raise
                raise NotFoundError(
                    f"Blob {name} is missing from the store. Restore it from a backup, "
                    "or run `shotrank reindex --all`."
                ) from error
        except ShotrankError:
            raise
        except Exception as error:  # S3 clients raise more than OSError.
            raise StorageUnavailableError(f"The blob store is unavailable: {error}") from error


class FolderBlobs(Blobs):
    def __init__(self, root: Path) -> None:
        self._root = root

    def place(self) -> list[Any]:
        with self._guard(""):
            return [str(self._root.resolve()), self._root.stat().st_ino]

    def path(self, name: str) -> Path:
        """Of a blob that is there."""
        with self._guard(name):
            return (self._root / name).resolve(strict=True)

    def create(self) -> None:
        self._root.mkdir(parents=True, exist_ok=True)

    def names(self) -> Iterator[str]:
        return (f"{path.parent.name}/{path.name}" for path in self._root.glob("??/*"))

    def written_at(self, name: str) -> float:
        return (self._root / name).stat().st_mtime

    def delete(self, name: str) -> None:
        (self._root / name).unlink(missing_ok=True)

    def _exists(self) -> bool:
        return self._root.is_dir()

    def _list(self, folder: str) -> list[str]:
        return [path.name for path in self._root.glob(f"{folder}/*")]

    def _write(self, name: str, data: bytes) -> None:
        path = self._root / name
        # Never the root itself: blobs written under an unmounted disk would vanish with it.
        path.parent.mkdir(exist_ok=True)
        try:
            with path.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
        except OSError:
            path.unlink(missing_ok=True)
            raise

    def _read(self, name: str) -> bytes:
        return (self._root / name).read_bytes()

    def _read_ranges(self, name: str, ranges: Sequence[Range]) -> list[bytes]:
        parts = []
        with (self._root / name).open("rb", buffering=0) as file:
            for start, stop in ranges:
                file.seek(start)
                parts.append(file.read(stop - start))
        return parts


class S3Blobs(Blobs):
    def __init__(self, root: str) -> None:
        self._root = root
        self._filesystem = remote_filesystem(root)

    def place(self) -> list[Any]:
        return [self._root, None]

    def create(self) -> None:
        with self._guard(""):
            self._filesystem.makedirs(self._root, exist_ok=True)

    def names(self) -> Iterator[str]:
        tails = (key.split("/")[-2:] for key in self._filesystem.find(self._root))
        return (f"{folder}/{name}" for folder, name in tails if folder != _DEEDS)

    def written_at(self, name: str) -> float:
        return float(self._filesystem.modified(f"{self._root}/{name}").timestamp())

    def delete(self, name: str) -> None:
        self._filesystem.rm_file(f"{self._root}/{name}")

    def _exists(self) -> bool:
        return bool(self._filesystem.exists(self._root))

    def _list(self, folder: str) -> list[str]:
        return [key.rpartition("/")[2] for key in self._filesystem.find(f"{self._root}/{folder}")]

    def _write(self, name: str, data: bytes) -> None:
        self._filesystem.pipe_file(f"{self._root}/{name}", data)

    def _read(self, name: str) -> bytes:
        return bytes(self._filesystem.cat_file(f"{self._root}/{name}"))

    def _read_ranges(self, name: str, ranges: Sequence[Range]) -> list[bytes]:
        starts, stops = map(list, zip(*ranges, strict=True))
        parts = self._filesystem.cat_ranges([f"{self._root}/{name}"] * len(ranges), starts, stops)
        for part in parts:
            if isinstance(part, Exception):  # The concurrent reader returns them.
                raise part
        return list(parts)
