"""Name the files and URLs that footage comes from, and tell when they change."""

import hashlib
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import urlsplit
from urllib.request import url2pathname

from shotrank.credentials import public_url, without_user
from shotrank.errors import ShotrankError
from shotrank.sources.remote import RemoteFile
from shotrank.suffixes import MEDIA_SUFFIXES

Source = str | os.PathLike[str]

NATURAL_DIGITS = 18

_CHUNK_BYTES = 1 << 20
_STREAM_SCHEMES = ("rtsp", "rtsps", "rtmp", "rtmps", "srt", "udp", "tcp")


def natural_key(name: str) -> str:
    """Sorts names in any letter case, with tape 2 before tape 10."""
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(NATURAL_DIGITS), name.lower())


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
        return _path(location).lower().endswith(".m3u8")
    return scheme(location) in _STREAM_SCHEMES


def serves_stream(location: str) -> bool:
    """Whether a URL is a live stream, asking its server if its name leaves that open."""
    if is_stream(location) or scheme(location) not in ("http", "https"):
        return is_stream(location)
    name = _path(location).rpartition("/")[2]
    if is_media(name) and not name.lower().endswith(".ts"):
        return False
    import httpx

    try:
        with httpx.stream("GET", location, follow_redirects=True, timeout=10) as response:
            return announces_stream(response.headers)
    except httpx.HTTPError, httpx.InvalidURL:
        return False  # Its job will report this.


def _path(url: str) -> str:
    """Unlike `urlsplit`, this raises no error that would quote a part of the password."""
    return re.split(r"[?#]", without_user(url))[0]


def check_url(url: str) -> None:
    """Refuse a URL that clients cannot split, before their errors quote its password."""
    try:
        _ = urlsplit(url).port
    except ValueError:
        raise ShotrankError(
            f"The URL {public_name(url)} has no valid host and port. "
            "In a password, write / as %2F, ? as %3F and # as %23."
        ) from None


def announces_stream(headers: Mapping[str, str]) -> bool:
    kind = headers.get("content-type", "").lower()
    return "mpegurl" in kind or (kind == "video/mp2t" and "content-length" not in headers)


def stamp(location: str) -> str | None:
    """A mark that changes when a local file does; None for URLs and for missing files."""
    return stamp_in(seal(location))


def seal(location: str) -> str | None:
    """A stamp and the file's ctime, which not even a copy that keeps size and mtime leaves alone.

    While the seal is whole, the content is. A broken one may mean no more than a `chmod`.
    """
    try:
        return None if scheme(location) else _seal(Path(location).stat())
    except OSError, ValueError:
        return None


def seal_of(file: BinaryIO) -> str | None:
    """The seal of an open source. An object's is its ETag, and a web server may give none."""
    return file.seal if isinstance(file, RemoteFile) else _seal(os.fstat(file.fileno()))


def stamp_in(seal: str | None) -> str | None:
    return seal and seal.partition(" ")[0]


def _seal(status: os.stat_result) -> str:
    return f"{status.st_size}:{status.st_mtime_ns} {status.st_ctime_ns}"


def is_media(name: str) -> bool:
    """Whether a file is named as footage. Others may be footage too."""
    return name[name.rfind(".") :].lower() in MEDIA_SUFFIXES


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
