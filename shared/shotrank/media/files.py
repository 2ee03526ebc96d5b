"""How decoders see the caller's file."""

import io
from typing import Any, BinaryIO


class WatchedFile(io.RawIOBase):
    """A file from its start, without its name, that remembers a failed read.

    Without a name, content alone decides how a file is read. `fault` tells a failure of the
    storage from damaged content, for which Pillow raises OSError too. Later reads find the end
    of the file, since PyAV holds one exception and prints any others.
    """

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.fault: OSError | None = None
        file.seek(0)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            data = b"" if self.fault else self._file.read(len(buffer))
        except OSError as error:
            self.fault = error
            raise
        buffer[: len(data)] = data
        return len(data)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._file.seek(offset, whence)
