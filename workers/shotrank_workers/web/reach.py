"""What a caller may have the server read: the operator's folders and hosts, and nothing else."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path, PurePath

import httpx

from shotrank.errors import ShotrankError
from shotrank.formats.labels import MAX_REPORTED_ROWS, LabelFile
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


def on_ingested_footage(file: LabelFile, folder: Path, ingested: Mapping[str, str]) -> LabelFile:
    """Point uploaded labels at sources that are already ingested, without touching the disk.

    Args:
        folder: Where the upload was read. A path relative to it stands for the one video whose
            source ends that way.
        ingested: The video in each source.
    """
    by_file_name = defaultdict(list)
    for name in ingested:
        by_file_name[PurePath(name).name].append(name)
    found: dict[str, str] = {}
    faults: dict[str, str] = {}
    for label in file.labels:
        if label.source in found or label.source in faults:
            continue
        written = public_name(label.source).removeprefix(f"{folder}/")
        names = by_file_name[PurePath(written).name]
        videos = {ingested[it]: it for it in names if it == written or it.endswith(f"/{written}")}
        if len(videos) == 1:
            [found[label.source]] = videos.values()
        else:
            cause = "names several videos; give its whole path" if videos else "is not ingested"
            faults[label.source] = f"line {label.line}: {written} {cause}"
            if len(faults) == MAX_REPORTED_ROWS:
                break
    if faults:
        raise ShotrankError("\n  ".join(["No label was imported:", *faults.values()]))
    return replace(file, labels=[replace(it, source=found[it.source]) for it in file.labels])


def _within(path: str, folders: Iterable[str]) -> bool:
    return any(PurePath(path).is_relative_to(folder) for folder in folders)
