"""Find the subtitle files that lie beside a video: NAME.srt, NAME.en.vtt, NAME.mp4.srt."""

import hashlib
import os
import re
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from shotrank.sources.names import is_media, remote_filesystem, scheme, seal
from shotrank.sources.opening import remote_faults
from shotrank.suffixes import PHOTO_SUFFIXES

_SUFFIXES = (".srt", ".vtt")
_TAG = re.compile(r"[^\W\d]+([ -]\(?[^\W\d]+\)?|-\d{3})*")  # As en, pt-BR, es-419 or forced.
_MOST_TAGS = 3
_COARSEST_MTIME_S = 3


class Sidecar(NamedTuple):
    """`track` is what stands between the video's name and the suffix, such as a language."""

    location: str
    track: str


def is_sidecar(name: str) -> bool:
    return name[-4:].lower() in _SUFFIXES


def pair(locations: Iterable[str]) -> dict[str, list[Sidecar]]:
    """Of some files, the videos that have sidecars among them. The longest name that fits wins."""
    sidecars, named = [], defaultdict(list)
    for location in sorted(locations):
        stem, suffix = os.path.splitext(location.lower())  # noqa: PTH122 (URLs are no paths)
        if is_sidecar(location):
            sidecars.append(location)
        elif suffix not in PHOTO_SUFFIXES:
            for name in {stem, stem + suffix}:
                named[name].append(location)
    found = defaultdict(list)
    for location in sidecars:
        fits = [(at, track) for name, track in _readings(location) for at in named.get(name, ())]
        fits = [(at, track) for at, track in fits if is_media(at)] or fits
        for at, track in fits:
            if track == fits[0][1]:
                found[at].append(Sidecar(location, track))
    return dict(found)


def sidecars_of(location: str) -> dict[Sidecar, str]:
    """Those of a file or an S3 object, each with a mark that changes when it does."""
    if scheme(location) == "s3":
        etags = _objects_near(location)
        return {it: etags[it.location] for it in pair({*etags, location}).get(location, ())}
    if scheme(location):
        return {}
    seals = ((it, seal(it.location)) for it in in_folder(location).get(location, ()))
    return {it: mark for it, mark in seals if mark}


def leaves(sidecar: Sidecar, folders: Iterable[str]) -> bool:
    """Whether it lies within some folders, but is a link to a file outside all of them."""
    real = [Path(folder).expanduser().resolve() for folder in folders]
    path = Path(sidecar.location)
    lies, leads = (any(map(it.resolve().is_relative_to, real)) for it in (path.parent, path))
    return not scheme(sidecar.location) and lies and not leads


def mark_of(sidecars: Mapping[Sidecar, str]) -> str:
    """What differs once a sidecar has come, changed or gone. Empty if there is none."""
    digest = hashlib.sha256(ascii(sorted(sidecars.items())).encode()).hexdigest()
    return digest[:16] if sidecars else ""


def in_folder(path: str) -> dict[str, list[Sidecar]]:
    """The pairs in a file's folder. A large one is not listed anew for each of its videos."""
    folder = Path(path).parent
    try:
        status = folder.stat()
        # A second change within one tick of the filesystem's clock leaves no trace.
        is_settled = time.time() - status.st_ctime > _COARSEST_MTIME_S
        return _pairs(folder, status.st_ctime_ns if is_settled else time.time_ns())
    except FileNotFoundError, NotADirectoryError, PermissionError:
        return {}


@lru_cache(maxsize=8)
def _pairs(folder: Path, _state: int) -> dict[str, list[Sidecar]]:
    names = os.listdir(folder)  # noqa: PTH208 (much the quicker)
    return pair(str(folder / name) for name in names) if any(map(is_sidecar, names)) else {}


def _readings(location: str) -> Iterator[tuple[str, str]]:
    """The names that a sidecar's video may have, in lower case, each with the track."""
    name, tags = location[:-4], list[str]()
    for _ in range(_MOST_TAGS + 1):
        yield name.lower(), ".".join(tags)
        name, _dot, tag = name.rpartition(".")
        if not _TAG.fullmatch(tag):
            return
        tags.insert(0, tag)


def _objects_near(url: str) -> dict[str, str]:
    """The ETags in an object's folder or, if that is over a page long, of those named like it."""
    bucket, _, key = url.partition("://")[2].partition("/")
    folder, slash, name = key.rpartition("/")
    page = {}
    for start in "", name.rpartition(".")[0] or name:
        where = {"Bucket": bucket, "Prefix": folder + slash + start, "Delimiter": "/"}
        try:
            with remote_faults():
                page = remote_filesystem(url).call_s3("list_objects_v2", **where)
        except PermissionError:
            break  # The right to read an object does not include this.
        if not page.get("IsTruncated"):
            break
    return {f"s3://{bucket}/{it['Key']}": it["ETag"] for it in page.get("Contents", ())}
