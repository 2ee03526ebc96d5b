"""Find and name the files and URLs that footage comes from."""

import hashlib
import os
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import urlsplit
from urllib.request import url2pathname

from shotrank.credentials import public_url
from shotrank.errors import NotFoundError, ShotrankError
from shotrank.media.shots import MEDIA_SUFFIXES

Source = str | os.PathLike[str]

IGNORE_MARK = ".shotrank-ignore"
"""A folder that holds a file of this name is not searched."""

_CHUNK_BYTES = 1 << 20
_STREAM_SCHEMES = ("rtsp", "rtsps", "rtmp", "rtmps", "srt", "udp", "tcp")


def scheme(location: str) -> str:
    """The URL scheme in lower case, or an empty string for a path."""
    match = re.match(r"([a-zA-Z][a-zA-Z0-9+]+)://", location)
    return match[1].lower() if match else ""


def locate(source: Source) -> str:
    """The absolute path or URL that names a source. Links are not resolved."""
    location = os.fspath(source)
    if scheme(location) == "file":
        location = url2pathname(urlsplit(location).path)
    if not location:
        raise ShotrankError("The source is empty: give a file, a folder or a URL.")
    return location if scheme(location) else os.path.abspath(location)  # noqa: PTH100


def public_name(location: str) -> str:
    """How a location appears in views and messages: valid text, without credentials.

    Different locations may look alike, so this identifies none.
    """
    name = os.fsencode(location).decode(errors="replace")
    return public_url(name) if scheme(location) else name


def is_stream(location: str) -> bool:
    """Whether the URL itself says that it is a live stream."""
    if scheme(location) in ("http", "https"):
        return urlsplit(location).path.lower().endswith(".m3u8")
    return scheme(location) in _STREAM_SCHEMES


def serves_stream(location: str) -> bool:
    """Whether a URL is a live stream, asking its server if its name leaves that open."""
    if is_stream(location) or scheme(location) not in ("http", "https"):
        return is_stream(location)
    name = urlsplit(location).path.rpartition("/")[2]
    if is_media(name) and not name.lower().endswith(".ts"):
        return False
    import httpx

    try:
        with httpx.stream("GET", location, follow_redirects=True, timeout=10) as response:
            return announces_stream(response.headers)
    except (httpx.HTTPError, httpx.InvalidURL):
        return False  # Its job will report this.


def check_stream(url: str) -> None:
    """Refuse a URL that is split wrongly, since then its password could not be hidden."""
    try:
        _ = urlsplit(url).port
    except ValueError:
        raise ShotrankError(
            f"A stream's URL ({scheme(url)}) has no valid host and port. "
            "In a password, write / as %2F, ? as %3F and # as %23."
        ) from None


def announces_stream(headers: Mapping[str, str]) -> bool:
    kind = headers.get("content-type", "").lower()
    return "mpegurl" in kind or (kind == "video/mp2t" and "content-length" not in headers)


def stamp(location: str) -> str | None:
    """A mark that changes when a local file does; None for URLs and for missing files."""
    if scheme(location):
        return None
    try:
        status = Path(location).stat()
    except OSError:
        return None
    return f"{status.st_size}:{status.st_mtime_ns}"


def is_media(name: str) -> bool:
    """Whether a file found in a folder is footage, rather than hidden or a sidecar."""
    return not name.startswith(".") and name[name.rfind(".") :].lower() in MEDIA_SUFFIXES


def may_hold_media(name: str) -> bool:
    """Whether a folder is to be searched, rather than hidden or full of a NAS's thumbnails."""
    return not name.startswith((".", "@eaDir"))


def media_files(folder: Path) -> Iterator[Path]:
    """The media files below a folder, in order of name. Each linked folder is visited once."""
    visited = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        real = os.path.realpath(parent)
        if real in visited or Path(parent, IGNORE_MARK).exists():
            folders.clear()
            continue
        visited.add(real)
        folders[:] = sorted(filter(may_hold_media, folders))
        yield from (Path(parent, name) for name in sorted(names) if is_media(name))


def expand(source: Source) -> list[str]:
    """The locations that a file, a URL, a folder or an S3 prefix stands for."""
    location = locate(source)
    if scheme(location) == "s3" and remote_filesystem(location).isdir(location):
        keys = remote_filesystem(location).find(location)
        found = [f"s3://{key}" for key in keys if is_media(key.rpartition("/")[2])]
    elif not scheme(location) and Path(location).is_dir():
        found = [str(path) for path in media_files(Path(location))]
    elif is_stream(location):
        raise ShotrankError(
            f"{public_name(location)} is a live stream: follow it with `shotrank watch`."
        )
    elif scheme(location) in ("", "http", "https", "s3"):
        return [location]
    else:
        raise ShotrankError(
            f"Cannot read {public_name(location)}: URLs start with http, https or s3."
        )
    if not found:
        raise NotFoundError(f"{public_name(location)} holds no video or photo.")
    return found


def remote_filesystem(url: str) -> Any:
    """The fsspec filesystem behind a URL, which never answers from a stale listing."""
    import fsspec

    try:
        return fsspec.filesystem(scheme(url), use_listings_cache=False)
    except ImportError as error:
        raise ShotrankError(
            f"{public_name(url)} needs the s3 extra: pip install '.[s3]'"
        ) from error


def content_id(file: BinaryIO, on_progress: Callable[[], None] = lambda: None) -> str:
    """The `video_id` of a file: 96 bits of the SHA-256 of all of it. Rewinds the file."""
    digest = hashlib.sha256()
    while chunk := file.read(_CHUNK_BYTES):
        digest.update(chunk)
        on_progress()
    file.seek(0)
    return digest.hexdigest()[:24]
