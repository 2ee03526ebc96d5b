"""Find the footage in a folder or under an S3 prefix, and account for all that is left out."""

import os
import re
import stat
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from errno import ELOOP
from functools import cache
from pathlib import Path

from shotrank.credentials import without_user
from shotrank.errors import NotFoundError, ShotrankError
from shotrank.sources.names import (
    Source,
    is_media,
    is_stream,
    locate,
    public_name,
    remote_filesystem,
    scheme,
)
from shotrank.sources.opening import remote_faults
from shotrank.sources.sidecars import is_sidecar, pair

IGNORE_MARK = ".shotrank-ignore"
"""A folder that holds a file of this name is not searched."""

UNREADABLE = "cannot be read"

Fence = Callable[[str], str | None]
"""Given the path of a folder or a link, says why it is to be left out, if it is."""

_NOT_SEARCHED = {
    "a trash folder": r"[#@$]?recycle(\.bin|_bin|r|d)?|trashbox|network trash folder|lost\+found"
    r"|found\.\d{3}|lost\.dir|\.(trash.*|recycle.*|stversions)",
    "a snapshot folder": r"[#~.]snapshots?|@recently-snapshot|@sharesnap|@gmt-[\d.-]+|\.zfs|\.snap"
    r"|system volume information|backups\.backupdb|dfsrprivate",
    "a thumbnail folder": r"@eadir|\.?@__thumb|@transcode|\.thumb(nail)?s|thmbnl|.*\.lrdata",
    "a system folder": r"__macosx|@tmp|@syno\w+|temporary items|thevolumesettingsfolder",
    "a hidden folder": r"\..*",
}
_UNFINISHED_SUFFIXES = (
    r"part(ial|-frag\d+)?|filepart|(cr|op|fdm)?download|downloading|incomplete|te?mp|!(qb|ut)|bc!"
    r"|_copying_"
)
_UNFINISHED = re.compile(rf".*\.({_UNFINISHED_SUFFIXES})", re.IGNORECASE | re.DOTALL)
_MARKED = f"marked with {IGNORE_MARK}"
_BLOB = re.compile(r"/[\da-f]{12}/[\da-f]{2}/[\da-f]{30}(-[\da-f]{8})?$")
_NAMES_SHOWN = 3
_FIRST_BLOCK_BYTES = 1 << 18


@dataclass
class Listing:
    """What a source stands for.

    Attributes:
        found: Each location, with its ETag if it is an object that was listed.
        left_out: The reason for each file or folder, by the name that may be shown.
        subtitled: Once it is sifted, the videos whose subtitle files were found.
    """

    found: dict[str, str | None] = field(default_factory=dict)
    left_out: dict[str, str] = field(default_factory=dict)
    subtitled: set[str] = field(default_factory=set)

    def leave_out(self, location: str, reason: str) -> None:
        self.found.pop(location, None)
        self.left_out[public_name(location)] = reason

    def sift(
        self,
        known: Callable[[Mapping[str, str | None]], Collection[str]],
        beside: Iterable[str] = (),
    ) -> None:
        """Leave out what is not footage, opening only files that neither `known` nor their suffix
        vouches for. A file that is named as footage but is none is thus left to fail in its job.
        Subtitles are read with their video, which is here or among the files `beside` these.
        """
        sidecars = list(filter(is_sidecar, self.found))
        doubtful = {
            at: tag for at, tag in self.found.items() if not (is_media(at) or is_sidecar(at))
        }
        vouched = known(doubtful) if doubtful else ()
        for location in doubtful:
            if location not in vouched and (reason := _why_not_footage(location)):
                self.leave_out(location, reason)
        pairs = pair({*self.found, *beside}) if sidecars else {}
        self.subtitled = {
            at for at, own in pairs.items() if any(it.location in self.found for it in own)
        }
        paired = {it.location for own in pairs.values() for it in own}
        for location in sidecars:
            del self.found[location]
            if location not in paired:
                self.leave_out(location, "subtitles with no video of that name")

    def check(self, source: Source) -> None:
        if not self.found:
            nothing = f"{public_name(locate(source))} holds no video or photo."
            raise NotFoundError("\n".join([nothing, *summary(self.left_out)]))


def survey(
    source: Source,
    fence: Fence = lambda _: None,
    known: Callable[[Mapping[str, str | None]], Collection[str]] = lambda _: (),
) -> Listing:
    """The footage that a file, a URL, a folder or an S3 prefix stands for."""
    location = locate(source)
    if scheme(location) == "s3" and _is_prefix(location):
        listing = list_prefix(location, fence)
    elif not scheme(location) and _is_folder(location):
        listing = _walk(location, fence)
    elif is_stream(location):
        raise ShotrankError(
            f"{public_name(location)} is a live stream: follow it with `shotrank watch`."
        )
    elif scheme(location) in ("", "http", "https", "s3"):
        return Listing({location: None})
    else:
        raise ShotrankError(
            f"Cannot read {public_name(location)}: URLs start with http, https or s3."
        )
    listing.sift(known)
    return listing


def survey_paths(paths: Iterable[str]) -> tuple[dict[str, list[str]], dict[str, str]]:
    """Judge files that lie elsewhere by their relative paths, as `survey` would their folders.

    Returns those that may be footage, each with its subtitles, and why any other is left out.
    """
    given, listing = dict.fromkeys(paths), Listing()
    for path in given:
        *folders, name = path.split("/")
        for depth, folder in enumerate(folders, 1):
            place = "/".join(folders[:depth])
            # The outermost was named on purpose.
            reason = why_not_searched(folder) if depth > 1 else None
            if reason := _MARKED if f"{place}/{IGNORE_MARK}" in given else reason:
                break
        else:
            place, reason = path, _why_not_read(name)
        if reason:
            listing.left_out[place] = reason
        else:
            listing.found[path] = None
    pairs = pair(listing.found)
    listing.sift(known=lambda doubtful: doubtful)
    footage = {path: [it.location for it in pairs.get(path, ())] for path in listing.found}
    return footage, listing.left_out


def _is_folder(location: str) -> bool:
    """Unlike `Path.is_dir`, this raises for a path that is too long, or may not be looked at."""
    try:
        return stat.S_ISDIR(Path(location).stat().st_mode)
    except FileNotFoundError, NotADirectoryError:
        return False


def expand(source: Source) -> list[str]:
    """The locations of a source's footage, of which there must be some."""
    listing = survey(source)
    listing.check(source)
    return list(listing.found)


def summary(left_out: Mapping[str, str]) -> list[str]:
    """A line for each reason, with its count and the first few names; all, if they are faults."""
    by_reason = defaultdict(list)
    for name, reason in left_out.items():
        by_reason[reason].append(name)
    lines = []
    for reason, names in by_reason.items():
        shown = names if reason.startswith(UNREADABLE) else names[:_NAMES_SHOWN]
        more = f" and {len(names) - len(shown):,} more" if len(names) > len(shown) else ""
        lines.append(f"Left out {len(names):,} ({reason}): {', '.join(shown)}{more}")
    return lines


def why_not_searched(name: str) -> str | None:
    """What a folder is, if its name says that it holds no footage that anyone means."""
    fits = (why for why, names in _NOT_SEARCHED.items() if re.fullmatch(names, name, re.I | re.S))
    return next(fits, None)


def read_folder(folder: str, fence: Fence) -> tuple[dict[str, int], list[str], dict[str, str]]:
    """One folder's files with their inodes, the folders to search, and what is left out."""
    files, folders, left_out = {}, [], {}
    try:
        with os.scandir(folder) as unordered:
            entries = sorted(unordered, key=lambda entry: entry.name)
        if any(entry.name == IGNORE_MARK for entry in entries):
            return {}, [], {folder: _MARKED}
        for entry in entries:
            is_link = entry.is_symlink()
            is_folder = os.path.isdir(entry) if is_link else entry.is_dir()  # noqa: PTH112
            reason = fence(entry.path) if is_link or is_folder else None
            if reason := reason or (why_not_searched if is_folder else _why_not_read)(entry.name):
                left_out[entry.path] = reason
            elif is_folder:
                folders.append(entry.path)
            else:
                files[entry.path] = entry.inode()
    except OSError as error:
        return {}, [], {folder: unreadable(error)}
    return files, folders, left_out


def list_prefix(url: str, fence: Fence) -> Listing:
    """The objects under a prefix, before they are sifted."""
    listing = Listing()
    root = url.partition("://")[2].rstrip("/")
    with remote_faults():
        objects = remote_filesystem(url).find(url, detail=True)
    if not objects:
        check_bucket(url)

    @cache
    def why_not_entered(folder: str) -> str | None:
        if f"{folder}/{IGNORE_MARK}" in objects:
            return _MARKED
        if folder == root:
            return None
        return why_not_searched(folder.rpartition("/")[2]) or fence(f"s3://{folder}")

    for key, details in sorted(objects.items()):
        *folders, name = key[len(root) :].split("/")
        if not folders or not name:  # The prefix itself, or the placeholder of a folder.
            continue
        place = root
        for folder in folders:
            place += f"/{folder}" if folder else ""
            if reason := why_not_entered(place):
                break
        else:
            place, reason = key, _why_not_read(name)
        if reason:
            listing.leave_out(f"s3://{place}", reason)
        else:
            listing.found[f"s3://{key}"] = details.get("ETag")
    return listing


def check_bucket(url: str) -> None:
    if without_user(url) != url:  # The client's own error would quote them.
        raise ShotrankError(f"Give the keys to {public_name(url)} in the AWS_* variables instead.")
    bucket = url.partition("://")[2].partition("/")[0]
    try:
        with remote_faults():
            remote_filesystem(url).call_s3("head_bucket", Bucket=bucket)
    except FileNotFoundError:
        raise NotFoundError(f"There is no bucket {bucket!r}. Check its spelling.") from None
    except PermissionError:
        return  # The right to read a prefix does not include this.


def unreadable(error: OSError) -> str:
    return f"{UNREADABLE}: {error.strerror or error}"


def _is_prefix(url: str) -> bool:
    check_bucket(url)
    files = remote_filesystem(url)
    try:
        with remote_faults():
            return bool(files.isdir(url))
    except PermissionError:
        if files.isfile(url):  # The right to read an object does not include listing its bucket.
            return False
        raise ShotrankError(
            f"{public_name(url)} is no object that these keys may read, nor may they list it. "
            "Check its spelling and the AWS_* variables."
        ) from None


def _walk(root: str, fence: Fence) -> Listing:
    """Each linked folder is visited once."""
    listing, visited, unvisited = Listing(), set(), [root]
    while unvisited:
        folder = unvisited.pop()
        if (real := os.path.realpath(folder)) not in visited:
            visited.add(real)
            files, folders, left_out = read_folder(folder, fence)
            listing.found |= dict.fromkeys(files)
            unvisited += reversed(folders)
            for path, reason in left_out.items():
                listing.leave_out(path, reason)
    return listing


def _why_not_read(name: str) -> str | None:
    if name.startswith("."):
        return "a hidden file"
    # The AWS command line downloads to a.mp4.6Fe3aB1c.
    draft = re.fullmatch(r"(.*)\.[\da-fA-F]{8}", name)
    is_draft = draft and is_media(draft[1]) and not name[-8:].isdecimal()
    return "an unfinished download" if is_draft or _UNFINISHED.fullmatch(name) else None


def _why_not_footage(location: str) -> str | None:
    from shotrank.media.kinds import BLOB, why_not_footage

    if _BLOB.search(location):  # Of another collection. A photo's is a JPEG like any other.
        return BLOB
    try:
        if scheme(location):
            files = remote_filesystem(location)
            with remote_faults(), files.open(location, block_size=_FIRST_BLOCK_BYTES) as remote:
                return why_not_footage(remote)
        if not stat.S_ISREG(Path(location).stat().st_mode):
            return "not a regular file"  # Opening a pipe would block.
        with Path(location).open("rb") as file:
            return why_not_footage(file)
    except OSError as error:
        lasting = isinstance(error, PermissionError | FileNotFoundError) or error.errno == ELOOP
        return unreadable(error) if lasting else None  # Its job waits out what may pass.
