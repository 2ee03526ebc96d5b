"""What a caller may have the server reach: the operator's folders and hosts, and nothing else."""

import os
from collections.abc import Iterable
from pathlib import Path, PurePath

import httpx

from shotrank import Collection
from shotrank.alerts.webhooks import is_on, origin
from shotrank.errors import ShotrankError
from shotrank.sources.listing import expand
from shotrank.sources.names import check_url, locate, public_name, scheme
from shotrank.store.sources import Request


class OutOfReachError(ShotrankError):
    """The operator did not allow this. The message is the same whether or not it exists."""


def allowed_requests(
    collection: Collection, source: str, id: str | None = None
) -> tuple[list[Request], dict[str, str]]:
    """What to ingest for a caller's path or URL, and what is left out of it."""
    try:
        if scheme(source):
            return _on_allowed_host(collection, source, id), {}
        return _in_allowed_folder(collection, source, id)
    except httpx.InvalidURL, OSError, ValueError:
        raise ShotrankError("This is not a path or a URL that can be read.") from None


def check_webhook(collection: Collection, webhook: str) -> None:
    shown = origin(webhook)
    if not is_on(webhook, collection.settings.alert_hosts):
        raise OutOfReachError(f"The host of {shown} is not in SHOTRANK_ALERT_HOSTS.")


def _on_allowed_host(collection: Collection, source: str, id: str | None) -> list[Request]:
    check_url(source)
    if not is_on(source, collection.settings.ingest_hosts):
        raise OutOfReachError("Only http and https URLs on SHOTRANK_INGEST_HOSTS are fetched.")
    return [Request(location, id, follow_redirects=False) for location in expand(source)]


def _in_allowed_folder(
    collection: Collection, source: str, id: str | None
) -> tuple[list[Request], dict[str, str]]:
    given = [locate(Path(folder).expanduser()) for folder in collection.settings.ingest_folders]
    real = [os.path.realpath(folder) for folder in given]

    def fence(path: str) -> str | None:
        return None if _within(os.path.realpath(path), real) else "outside the allowed folders"

    # Judged by its spelling first, so that the answer says nothing of links elsewhere.
    if not _within(path := locate(source), given + real) or fence(path):
        raise OutOfReachError(f"{public_name(path)} is not in SHOTRANK_INGEST_FOLDERS.")
    requests, left_out = collection.survey(path, id, fence)
    files = (os.path.realpath(request.location) for request in requests)
    return [Request(file, id) for file in files if _within(file, real)], left_out


def _within(path: str, folders: Iterable[str]) -> bool:
    return any(PurePath(path).is_relative_to(folder) for folder in folders)
