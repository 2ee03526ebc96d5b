"""Open a job's source, and tell whose fault it is when that fails."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from shotrank.errors import NoAccessError, ShotrankError, SourceUnavailableError, UnfitWorkerError
from shotrank.flows import Flow
from shotrank.jobs.work import Work
from shotrank.sources.names import public_name, scheme
from shotrank.sources.opening import open_source
from shotrank.store.database import Row

_OF_A_MOUNT = {
    errno.EHOSTDOWN,
    errno.EHOSTUNREACH,
    errno.ENETDOWN,
    errno.ENETUNREACH,
    errno.ENODEV,
    errno.ENOTCONN,
    errno.ENXIO,
    errno.ESTALE,
    errno.ETIMEDOUT,
}
_OF_THIS_MACHINE = {errno.EDQUOT, errno.EFBIG, errno.EMFILE, errno.ENFILE, errno.ENOSPC}


@contextmanager
def reading(work: Work[Flow], source: Row, seal: str | None) -> Iterator[BinaryIO]:
    """Open the source, and sort its faults into those that may pass and those that will not."""
    location = os.fsdecode(source.location)
    work.pulse()
    try:
        with open_source(
            location, seal=seal, follow_redirects=source.follow_redirects, on_progress=work.pulse
        ) as file:
            yield file
    except OSError as error:
        raise blame(error, location, was_seen=bool(source.stamp)) from error


def blame(error: OSError, location: str, *, was_seen: bool) -> ShotrankError:
    """What a failed read means.

    Args:
        was_seen: Whoever queued the source found it, so its name is not mistyped.
    """
    is_absent = isinstance(error, FileNotFoundError | NotADirectoryError)
    cause = f"Cannot read it: {'No such file' if is_absent else error.strerror or error}."
    if error.errno in _OF_THIS_MACHINE:
        return UnfitWorkerError(cause)
    if scheme(location):
        if isinstance(error, ConnectionError):
            return SourceUnavailableError(cause, was_seen=True)
    elif error.errno in _OF_A_MOUNT or isinstance(error, ConnectionError):
        return SourceUnavailableError(cause, was_seen=True, is_mount=True)
    elif was_seen and (folder := _lost_folder(Path(location))):
        cause = f"Cannot read it: {public_name(str(folder))} is missing or empty. Is it mounted?"
        return SourceUnavailableError(cause, was_seen=True, is_mount=True)
    if is_absent or isinstance(error, PermissionError):
        return NoAccessError(cause, may_pass=is_absent and was_seen)
    return NoAccessError(cause, may_pass=error.errno not in (errno.ELOOP, errno.ENAMETOOLONG))


def _lost_folder(path: Path) -> Path | None:
    """The highest folder above a file that is gone or empty, as an unmounted disk leaves it."""
    lost = None
    for folder in path.parents:
        try:
            with os.scandir(folder) as entries:
                return lost if any(entries) else folder
        except PermissionError:
            break
        except OSError:
            lost = folder
    return lost
