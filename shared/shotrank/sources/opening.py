"""Open the files and URLs that footage comes from."""

import errno
import io
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from email.utils import mktime_tz, parsedate_tz
from pathlib import Path
from typing import Any, BinaryIO, cast

from shotrank.errors import ShotrankError, SourceUnavailableError, UnfitWorkerError
from shotrank.sources.names import announces_stream, remote_filesystem, scheme

LONGEST_RETRY_AFTER_S = 3600


@contextmanager
def open_source(
    location: str, *, follow_redirects: bool = True, on_progress: Callable[[], None] = lambda: None
) -> Iterator[BinaryIO]:
    """Open a source as a seekable file. HTTP sources are downloaded first."""
    if scheme(location) in ("http", "https"):
        with tempfile.TemporaryFile() as download:
            _download(location, cast(BinaryIO, download), follow_redirects, on_progress)
            download.seek(0)
            yield cast(BinaryIO, download)
    elif scheme(location):
        with remote_faults():
            remote = remote_filesystem(location).open(location, "rb")
        with remote:
            yield cast(BinaryIO, _RemoteFile(remote))
    else:
        path = Path(location)
        if path.exists() and not path.is_file():
            raise ShotrankError("This is not a regular file.")  # Opening a pipe would block.
        with path.open("rb") as file:
            yield file


@contextmanager
def remote_faults() -> Iterator[None]:
    """Raise ConnectionError for an object store's outage, whatever its client calls that."""
    try:
        yield
    except ShotrankError, FileNotFoundError, PermissionError:
        raise
    except Exception as error:
        from botocore import exceptions  # type: ignore[import-untyped]

        if isinstance(error, exceptions.NoCredentialsError | exceptions.PartialCredentialsError):
            raise UnfitWorkerError(f"{error}. Set the AWS_* variables.") from error
        is_invalid = getattr(error, "errno", None) == errno.EINVAL
        if is_invalid or isinstance(error, ValueError | exceptions.ParamValidationError):
            raise ShotrankError(f"Cannot read it: {error}") from error
        raise ConnectionError(str(error) or type(error).__name__) from error


class _RemoteFile(io.BufferedIOBase):
    """An object whose faults are OSErrors, which decoders do not take for damaged content."""

    def __init__(self, file: Any) -> None:
        self._file = file

    @property
    def details(self) -> Any:
        with remote_faults():
            return self._file.details

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def read(self, size: int | None = -1) -> bytes:
        with remote_faults():
            return bytes(self._file.read(size))

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return int(self._file.seek(offset, whence))


def _download(
    url: str, out: BinaryIO, follow_redirects: bool, on_progress: Callable[[], None]
) -> None:
    import httpx

    try:
        with httpx.stream("GET", url, follow_redirects=follow_redirects, timeout=30) as response:
            if not response.is_success:
                cause = f"The server answered {response.status_code} {response.reason_phrase}."
                if response.is_server_error or response.status_code in (408, 429):
                    raise SourceUnavailableError(
                        cause, retry_after_s=asked_pause_s(response.headers)
                    )
                raise ShotrankError(cause)
            if announces_stream(response.headers):
                raise ShotrankError("This is a live stream: follow it with `shotrank watch`.")
            for chunk in response.iter_bytes():
                out.write(chunk)
                on_progress()
    except (httpx.InvalidURL, httpx.UnsupportedProtocol, httpx.TooManyRedirects) as error:
        raise ShotrankError(f"The download failed: {error}") from error
    except httpx.HTTPError as error:
        raise SourceUnavailableError(f"The download failed: {error}") from error


def asked_pause_s(headers: Mapping[str, str]) -> float:
    """What Retry-After asks for, in seconds or as a date on the server's own clock."""
    asked = headers.get("retry-after", "").strip()
    pause_s = float(asked) if asked.isdecimal() else 0.0
    if until := parsedate_tz(asked):
        sent = parsedate_tz(headers.get("date", ""))
        pause_s = mktime_tz(until) - (mktime_tz(sent) if sent else time.time())
    return min(max(pause_s, 0), LONGEST_RETRY_AFTER_S)
