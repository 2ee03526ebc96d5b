"""Files on web servers: downloaded whole, or read in ranges while they stay as they were."""

import hashlib
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import IO

import httpx

from shotrank.errors import ChangedError, ShotrankError, SourceUnavailableError
from shotrank.sources.names import announces_stream
from shotrank.sources.opening import asked_pause_s
from shotrank.sources.remote import RemoteFile

_HEAD_BYTES = 4096


@contextmanager
def open_url(
    url: str, spool: IO[bytes], seal: str | None, follow_redirects: bool, pulse: Callable[[], None]
) -> Iterator[RemoteFile]:
    """Only a file that still has its `seal` is read in ranges. Any other is downloaded."""
    plain = {"Accept-Encoding": "identity"}
    with httpx.Client(headers=plain, follow_redirects=follow_redirects, timeout=30) as client:
        if seal and _head(client, url)[0] == seal:
            size = int(seal.partition(":")[0])
            yield RemoteFile(spool, size, seal, partial(_fetch, client, url, seal, pulse))
            return
        with _answer(client, url) as response:
            spool.writelines(_body(response, pulse))
        yield RemoteFile(spool, spool.tell(), _confirmed(client, url, _seal_in(response), spool))


def _head(client: httpx.Client, url: str) -> tuple[str | None, bytes]:
    """The seal and the first bytes, if ranges are served. A signed URL would refuse HEAD."""
    with (
        suppress(ShotrankError),
        _answer(client, url, Range=f"bytes=0-{_HEAD_BYTES - 1}") as response,
    ):
        if response.status_code == httpx.codes.PARTIAL_CONTENT:
            return _seal_in(response), next(response.iter_bytes(_HEAD_BYTES), b"")
    return None, b""


def _confirmed(client: httpx.Client, url: str, seal: str | None, spool: IO[bytes]) -> str | None:
    """The seal of a download, if it has outlasted it. Some servers make one up for each answer."""
    if not seal:
        return None
    now, head = _head(client, url)
    spool.seek(0)
    if now not in (seal, None) and head != spool.read(len(head)):
        raise ChangedError
    return seal if now == seal else None


def _fetch(
    client: httpx.Client, url: str, seal: str, pulse: Callable[[], None], start: int, stop: int
) -> Iterator[bytes]:
    while start < stop:  # A server may send less than it is asked for.
        with _answer(client, url, Range=f"bytes={start}-{stop - 1}") as response:
            span = re.match(r"bytes (\d+)-(\d+)/", response.headers.get("content-range", ""))
            if _seal_in(response) != seal or not (span and start == int(span[1]) <= int(span[2])):
                raise ChangedError
            yield from _body(response, pulse)
        start = int(span[2]) + 1


def _seal_in(response: httpx.Response) -> str | None:
    """The size and a digest of the version, if the server tells both and offers ranges."""
    headers, size = response.headers, ""
    if response.status_code == httpx.codes.PARTIAL_CONTENT:
        size = headers.get("content-range", "").rpartition("/")[2]
    elif headers.get("accept-ranges") == "bytes":
        size = headers.get("content-length", "")
    etag = headers.get("etag", "")
    version = etag if etag and not etag.startswith("W/") else headers.get("last-modified")
    if not (version and size.isdecimal()) or "content-encoding" in headers:
        return None
    return f"{size}:{hashlib.sha256(version.encode()).hexdigest()[:16]}"


def _body(response: httpx.Response, pulse: Callable[[], None]) -> Iterator[bytes]:
    for chunk in response.iter_bytes():
        pulse()
        yield chunk


@contextmanager
def _answer(client: httpx.Client, url: str, **headers: str) -> Iterator[httpx.Response]:
    try:
        with client.stream("GET", url, headers=headers) as response:
            if headers and response.status_code == httpx.codes.REQUESTED_RANGE_NOT_SATISFIABLE:
                raise ChangedError
            if not response.is_success:
                cause = f"The server answered {response.status_code} {response.reason_phrase}."
                if response.is_server_error or response.status_code in (408, 429):
                    raise SourceUnavailableError(
                        cause, retry_after_s=asked_pause_s(response.headers)
                    )
                raise ShotrankError(cause)
            if announces_stream(response.headers):
                raise ShotrankError("This is a live stream: follow it with `shotrank watch`.")
            yield response
    except (httpx.InvalidURL, httpx.UnsupportedProtocol, httpx.TooManyRedirects) as error:
        raise ShotrankError(f"The download failed: {error}") from error
    except httpx.HTTPError as error:
        raise SourceUnavailableError(f"The download failed: {error}") from error
