"""The files of ImageCLEF's photo annotation task of 2012."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TextIO

from shotrank.errors import ShotrankError
from shotrank.formats.lines import as_cell, read_lines


def read_concept(path: Path) -> dict[str, bool]:
    """Whether each listed image shows the concept.

    A clean file lists the positives alone. A raw file gives each image's votes, and more than
    half of them make it positive.
    """
    verdicts = {}
    for line in read_lines(path):
        image, *votes = line.cells
        if odd := [vote for vote in votes if vote not in ("0", "1")]:
            raise line.fault(f"a vote is {odd[0][:40]!r}; write 0 or 1")
        verdicts[image] = not votes or 2 * votes.count("1") > len(votes)
    return verdicts


def read_names(path: Path) -> list[str]:
    """The concepts of one image's annotation file, or of the task's list of concepts."""
    names = [line.columns("one concept")[0] for line in read_lines(path)]
    if len(set(names)) < len(names):
        raise ShotrankError(f"{path} names a concept twice. Keep one.")
    return names


def write_run(images: Iterable[tuple[str, Sequence[tuple[float, bool]]]], out: TextIO) -> None:
    """Write each image's id, then the confidence and the decision for each concept."""
    for image, verdicts in images:
        cells = (f"{score:.9f} {decision:d}" for score, decision in verdicts)
        out.write(" ".join([as_cell(image), *cells]) + "\n")
