"""Open the files and URLs that footage comes from."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, cast

from shotrank.errors import ShotrankError, SourceUnavailableError
from shotrank.sources import announces_stream, remote_filesystem, scheme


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
        with remote_filesystem(location).open(location, "rb") as remote:
            yield remote
    else:
        path = Path(location)
        if path.exists() and not path.is_file():
            raise ShotrankError("This is not a regular file.")  # Opening a pipe would block.
        with path.open("rb") as file:
            yield file


def _download(
    url: str, out: BinaryIO, follow_redirects: bool, on_progress: Callable[[], None]
) -> None:
    import httpx

    try:
        with httpx.stream("GET", url, follow_redirects=follow_redirects, timeout=30) as response:
            if not response.is_success:
                passing = response.is_server_error or response.status_code in (408, 429)
                kind = SourceUnavailableError if passing else ShotrankError
                raise kind(f"The server answered {response.status_code} {response.reason_phrase}.")
            if announces_stream(response.headers):
                raise ShotrankError("This is a live stream: follow it with `shotrank watch`.")
            for chunk in response.iter_bytes():
                out.write(chunk)
                on_progress()
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise SourceUnavailableError(f"The download failed: {error}") from error
