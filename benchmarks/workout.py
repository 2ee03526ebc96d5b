"""Collections that are trained on `workout`, for the benchmarks that add other footage to it."""

import argparse
import shutil
import tempfile
from contextlib import contextmanager
from pathlib import Path

from benchmarks.measure import DATA
from shotrank import Collection
from tests.footage import read_rows, write_rows


def parse_arguments(description: str) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "split",
        choices=["train", "test"],
        help="train holds out a third of its own groups, and reads no `test` row",
    )
    parser.add_argument("--home", type=Path, help="keep the ingested `workout` here, for next time")
    return parser.parse_args()


def is_measured(group: str, split: str) -> bool:
    return split == "test" or int(group[-2:]) % 3 == 0


@contextmanager
def trained_home(split: str, kept: Path | None):
    rows = [
        row | {"path": DATA / "workout" / row["path"]}
        for row in read_rows(DATA / "workout/labels.csv")
        if split in ("test", row["split"])
    ]
    for row in rows if split == "train" else ():
        row["split"] = "test" if is_measured(row["group"], split) else "train"
    with tempfile.TemporaryDirectory() as scratch:
        with Collection(ingested := kept or Path(scratch, "ingested")) as collection:
            collection.ingest([row["path"] for row in rows])
        with Collection(shutil.copytree(ingested, Path(scratch, "home"))) as collection:
            collection.labels.import_file(write_rows(Path(scratch, "home/labels.csv"), rows))
            collection.train()
        yield collection.settings.home


@contextmanager
def copy_of(home: Path):
    with (
        tempfile.TemporaryDirectory() as scratch,
        Collection(shutil.copytree(home, Path(scratch, "home"))) as collection,
    ):
        yield collection


def train_afresh(collection: Collection) -> None:
    """As if all the footage had been there before the first training."""
    for concept in collection.concepts.list():
        collection.concepts.remove(concept.name)
    collection.labels.import_file(collection.settings.home / "labels.csv")
    collection.train()
