"""Open a job's source, and tell whose fault it is when that fails."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, BinaryIO

from shotrank.errors import ShotrankError, SourceUnavailableError
from shotrank.opening import open_source
from shotrank.pipeline.work import Work
from shotrank.store.database import Row

if TYPE_CHECKING:
    pass


@contextmanager
def reading(work: Work, source: Row) -> Iterator[BinaryIO]:
    """Open the source, and sort its faults into those that may pass and those that will not."""
    location = os.fsdecode(source.location)
    work.pulse()
    try:
        with open_source(
            location, follow_redirects=source.follow_redirects, on_progress=work.pulse
        ) as file:
            yield file
    except OSError as error:
        # A file that was there when it was queued may be on a disk that is away for now.
        never_there = isinstance(error, FileNotFoundError | NotADirectoryError) and not source.stamp
        lasting = never_there or isinstance(error, PermissionError)
        kind = ShotrankError if lasting else SourceUnavailableError
        absent = "No such file" if isinstance(error, FileNotFoundError) else None
        raise kind(f"Cannot read it: {absent or error.strerror or error}.") from error
