"""The files of ImageCLEF's photo annotation task of 2012."""

from collections.abc import Iterable, Sequence
from pathlib import Path, PurePath
from typing import TextIO

from shotrank.errors import ShotrankError
from shotrank.formats.labels import Label, LabelFile, Split
from shotrank.formats.lines import as_cell, read_lines


def read_ground_truth(folder: Path, images: Iterable[str], split: Split | None) -> LabelFile:
    """Labels from a folder with a text file for each concept, or for each image.

    Clean files list positives only, so each of the `images` that they pass over is negative.
    """
    located: dict[str, str] = {}
    for image in images:
        if (other := located.setdefault(PurePath(image).stem, image)) != image:
            raise ShotrankError(f"{other} and {image} have the same id. Keep one.")
    judged: list[tuple[str, str, bool]] = []
    for path in sorted(folder.glob("[!.]*.[tT][xX][tT]")):
        if path.stem in located:
            judged += [(path.stem, concept, True) for concept in read_names(path)]
            continue
        for image, positive in read_concept(path).items():
            if image not in located:
                raise ShotrankError(f"{path} lists {image[:60]!r}, which is not among the images.")
            judged.append((image, path.stem, positive))
    if not judged:
        raise ShotrankError(f"{folder} has no .txt file that judges an image.")

    clean = all(positive for _, _, positive in judged)
    if clean:
        # An image that is listed for one concept is negative for the others by implication.
        unlisted = located.keys() - {image for image, _, _ in judged}
        judged += [(image, judged[0][1], False) for image in sorted(unlisted)]
    labels = [Label(located[image], name, verdict, split=split) for image, name, verdict in judged]
    return LabelFile(labels, exhaustive=clean)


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
