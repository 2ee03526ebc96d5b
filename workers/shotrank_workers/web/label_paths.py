"""Uploaded labels."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path, PurePath

from shotrank.errors import ShotrankError
from shotrank.formats.labels import MAX_REPORTED_ROWS, LabelFile
from shotrank.sources import public_name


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
