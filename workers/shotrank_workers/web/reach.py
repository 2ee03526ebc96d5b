"""What a caller may have the server read: the operator's folders and hosts, and nothing else."""

import os
from collections.abc import Iterable
from pathlib import Path, PurePath

import httpx

from shotrank.errors import ShotrankError
from shotrank.settings import Settings
from shotrank.sources import expand, locate, public_name, scheme
from shotrank.store.videos import Request


class OutOfReachError(ShotrankError):
    """The operator did not allow this. The message is the same whether or not it exists."""


def allowed_requests(settings: Settings, source: str) -> list[Request]:
    """What to ingest for a caller's path or URL."""
    try:
        if scheme(source):
            return _on_allowed_host(source, settings.ingest_hosts)
        return _in_allowed_folder(source, settings.ingest_folders)
    except (httpx.InvalidURL, OSError, ValueError):
        raise ShotrankError("This is not a path or a URL that can be read.") from None


def _on_allowed_host(source: str, hosts: Iterable[str]) -> list[Request]:
    """The URL is read by the parser that will fetch it, so the two cannot disagree."""
    url = httpx.URL(source)
    if url.scheme not in ("http", "https") or url.netloc.decode() not in map(str.lower, hosts):
        raise OutOfReachError("Only http and https URLs on SHOTRANK_INGEST_HOSTS are fetched.")
    return [Request(location, follow_redirects=False) for location in expand(source)]


def _in_allowed_folder(source: str, folders: Iterable[str]) -> list[Request]:
    given = [locate(Path(folder).expanduser()) for folder in folders]
    real = [os.path.realpath(folder) for folder in given]
    path = locate(source)
    # Judged by its spelling first, so that the answer says nothing of links elsewhere.
    if not _within(path, given + real) or not _within(os.path.realpath(path), real):
        raise OutOfReachError(f"{public_name(path)} is not in SHOTRANK_INGEST_FOLDERS.")
    files = [file for file in map(os.path.realpath, expand(path)) if _within(file, real)]
    if not files:
        raise ShotrankError(f"{public_name(path)} holds no video or photo.")
    return [Request(file) for file in files]


def _within(path: str, folders: Iterable[str]) -> bool:
    return any(PurePath(path).is_relative_to(folder) for folder in folders)
