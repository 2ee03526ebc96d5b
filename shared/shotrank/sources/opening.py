"""Open the files and URLs that footage comes from."""

import errno
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from email.utils import mktime_tz, parsedate_tz
from pathlib import Path
from typing import IO, BinaryIO, cast

from shotrank.errors import ChangedError, ShotrankError, UnfitWorkerError
from shotrank.sources.names import remote_filesystem, scheme
from shotrank.sources.remote import RemoteFile

LONGEST_RETRY_AFTER_S = 3600


@contextmanager
def open_source(
    location: str,
    *,
    seal: str | None = None,
    follow_redirects: bool = True,
    on_progress: Callable[[], None] = lambda: None,
) -> Iterator[BinaryIO]:
    """Open a source as a seekable file.

    Args:
        seal: The one that it had. A remote file that still has it need not be hashed, so little
            more of it is fetched than is read.
    """
    if not scheme(location):
        path = Path(location)
        if path.exists() and not path.is_file():
            raise ShotrankError("This is not a regular file.")  # Opening a pipe would block.
        with path.open("rb") as file:
            yield file
        return
    with tempfile.TemporaryFile() as spool, ExitStack() as stack:
        if scheme(location) in ("http", "https"):
            from shotrank.sources.http import open_url

            opened = open_url(location, spool, seal, follow_redirects, on_progress)
        else:
            opened = _open_object(location, spool, seal, on_progress)
        remote = stack.enter_context(opened)
        try:
            yield cast(BinaryIO, remote)
        except Exception:
            if not remote.fault:
                raise
        if remote.fault:
            raise remote.fault


@contextmanager
def _open_object(
    url: str, spool: IO[bytes], seal: str | None, pulse: Callable[[], None]
) -> Iterator[RemoteFile]:
    def fetch(start: int, stop: int) -> list[bytes]:
        pulse()
        with remote_faults():
            file.seek(start)
            return [file.read(stop - start)]

    with remote_faults():
        file = remote_filesystem(url).open(url, "rb", cache_type="none")
        etag = file.details.get("ETag")
    with file:
        yield RemoteFile(spool, file.size, etag, fetch, is_all_wanted=etag != seal)


@contextmanager
def remote_faults() -> Iterator[None]:
    """Raise ConnectionError for an object store's outage, whatever its client calls that."""
    try:
        yield
    except ShotrankError, FileNotFoundError, PermissionError:
        raise
    except Exception as error:
        from botocore import exceptions  # type: ignore[import-untyped]
        from s3fs.utils import FileExpired  # type: ignore[import-untyped]

        if isinstance(error, exceptions.NoCredentialsError | exceptions.PartialCredentialsError):
            raise UnfitWorkerError(f"{error}. Set the AWS_* variables.") from error
        if isinstance(error, FileExpired):  # Each read asks for the ETag that the first one saw.
            raise ChangedError from error
        is_invalid = getattr(error, "errno", None) == errno.EINVAL
        if is_invalid or isinstance(error, ValueError | exceptions.ParamValidationError):
            raise ShotrankError(f"Cannot read it: {error}") from error
        raise ConnectionError(str(error) or type(error).__name__) from error


def asked_pause_s(headers: Mapping[str, str]) -> float:
    """What Retry-After asks for, in seconds or as a date on the server's own clock."""
    asked = headers.get("retry-after", "").strip()
    pause_s = float(asked) if asked.isdecimal() else 0.0
    if until := parsedate_tz(asked):
        sent = parsedate_tz(headers.get("date", ""))
        pause_s = mktime_tz(until) - (mktime_tz(sent) if sent else time.time())
    return min(max(pause_s, 0), LONGEST_RETRY_AFTER_S)
