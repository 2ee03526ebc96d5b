"""A model as a file: an .npz of its arrays, its vocabularies' arrays, and a JSON header."""

import io
import zipfile
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, Field, NonNegativeInt, ValidationError

from shotrank.arrays import Arrays
from shotrank.errors import ShotrankError
from shotrank.evidence.losses import read_vocabulary, read_weights
from shotrank.features.catalogue import encoder_of, learner_of
from shotrank.features.describe import describe, vocabulary_fault
from shotrank.features.neural import check_text
from shotrank.learning.model import Model, require
from shotrank.store import vocabularies
from shotrank.store.database import Row
from shotrank.store.store import Store
from shotrank.training.method import Method
from shotrank.training.vocabularies import vocabulary_row

FORMAT = 2
"""The first had no calibration of the fused score, which its readers would leave out."""

# Each is at least twice what the largest detector set needs.
MAX_BYTES = 64 * 2**20
_MOST_ARRAYS = 1000
_LONGEST_HEADER = 2**16

_MODEL = "model"
_ZIP_ENTRY = b"PK\x01\x02"


class _Format(BaseModel):
    format: int


class Header(_Format):
    """`precision` and `threshold` are what its user had asked of the concept, if anything."""

    concept: str
    method: Method
    text: str | None = None
    background: NonNegativeInt | None = Field(default=None, lt=2**31)
    positives: NonNegativeInt | None = Field(default=None, lt=2**31)
    scenes: NonNegativeInt | None = Field(default=None, lt=2**31)
    precision: float | None = Field(default=None, gt=0, lt=1)
    threshold: float | None = Field(default=None, ge=0, le=1)


def write_model(store: Store, concept: Row, model: Row, path: Path) -> None:
    parts = {name: read_vocabulary(store, key) for name, key in model.vocabularies.items()}
    parts[_MODEL] = read_weights(store, model)
    header = Header(
        format=FORMAT,
        concept=concept.name,
        method=model.method,
        text=model.text,
        background=model.background,
        positives=model.positives,
        scenes=model.scenes,
        precision=concept.asked_precision,
        threshold=concept.asked_threshold,
    )
    arrays = {f"{part}/{name}": own[name] for part, own in parts.items() for name in own}
    with path.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, header=header.model_dump_json(), **arrays)


def read_model(store: Store, path: Path) -> tuple[Header, dict[str, Any]]:
    """Check a model file and store its arrays. Returns its header, and its row in `models`."""
    parts = _unpack(path)
    header = _read_header(path, parts[""])
    model = Model.from_arrays(parts[_MODEL])
    seen = parts[_MODEL].get("trained_on", np.zeros(0))
    require(seen.ndim == 1 and seen.dtype.kind in "if", "'trained_on' has the wrong shape or type")
    used = {name: parts[name] for own in model.features if (name := encoder_of(own).vocabulary)}
    for name, arrays in used.items():
        fault = vocabulary_fault(learner_of(name), arrays)
        require(not fault, str(fault))
    text = header.text and check_text(header.text)
    _try_out(model, used)

    rows = [vocabulary_row(store, name, arrays) for name, arrays in used.items()]
    with store.write() as db:
        for row in rows:
            vocabularies.add(db, row)
    return header, {
        "blob": store.blobs.put_arrays(parts[_MODEL]),
        "detectors": model.features,
        "vocabularies": {row["name"]: row["id"] for row in rows},
        "method": header.method.as_json(),
        "text": text,
        "background": header.background,
        "positives": header.positives,
        "scenes": header.scenes,
        "validation_ap": model.validation_ap,
        "threshold": model.threshold,
    }


def _unpack(path: Path) -> defaultdict[str, dict[str, np.ndarray]]:
    """The arrays of each part. The header's part has no name."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ShotrankError(f"Cannot read {path}: {error.strerror}.") from error
    parts: defaultdict[str, dict[str, np.ndarray]] = defaultdict(dict)
    try:
        archive = _open_archive(data)
        for name in archive.namelist():
            part, _, key = name.removesuffix(".npy").rpartition("/")
            with archive.open(name) as member:
                parts[part][key] = np.lib.format.read_array(member, allow_pickle=False)
            if not parts[part][key].itemsize:  # It could have any length, in no space.
                raise ValueError(f"the values of {name} are empty")
    except Exception as error:  # These parsers raise a dozen kinds, and they read only memory.
        raise _not_a_model(path, str(error) or "it is cut short or nested too deeply") from error
    return parts


def _open_archive(data: bytes) -> zipfile.ZipFile:
    if len(data) > MAX_BYTES:
        raise ValueError(f"it is larger than {MAX_BYTES >> 20} MB")
    if data.count(_ZIP_ENTRY) > _MOST_ARRAYS:  # Opening it would make an object of each.
        raise ValueError(f"it holds more than {_MOST_ARRAYS:,} arrays")
    archive = zipfile.ZipFile(io.BytesIO(data))
    members = archive.infolist()
    if sum(member.file_size for member in members) > MAX_BYTES:
        raise ValueError(f"it unpacks to more than {MAX_BYTES >> 20} MB")
    # The other methods unpack all that they are given, whatever size the archive states.
    if {member.compress_type for member in members} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
        raise ValueError("it is not compressed as an .npz is")
    return archive


def _read_header(path: Path, arrays: Arrays) -> Header:
    array = arrays.get("header")
    if array is None or array.shape or array.dtype.kind != "U":
        raise _not_a_model(path, "it has no header")
    if array.nbytes > _LONGEST_HEADER:
        raise _not_a_model(path, "its header is too long")
    try:
        if _Format.model_validate_json(array.item()).format > FORMAT:
            raise ShotrankError(f"{path} was written by a newer shotrank. Upgrade to import it.")
        return Header.model_validate_json(array.item())
    except ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(map(str, ("header", *fault["loc"])))
        raise _not_a_model(path, f"in its {where}, {fault['msg']}") from error


def _not_a_model(path: Path, cause: str) -> ShotrankError:
    return ShotrankError(
        f"{path} is not a model that `shotrank models export` wrote: {cause[:200].rstrip('.')}."
    )


def _try_out(model: Model, used: Mapping[str, Arrays]) -> None:
    """A model that cannot score would fail every ingest, or give every shot the same score."""
    for detector in model.detectors:
        name = detector.feature
        example = encoder_of(name).example(np.random.default_rng(0))
        try:
            with np.errstate(all="ignore"):
                [code] = describe([example], [name], used)[name]
        except (LookupError, TypeError, ValueError, MemoryError) as error:
            require(False, f"its vocabularies do not fit its features ({error})")
        require(code.any(), f"its vocabulary makes no {name!r} of a shot")
        require(len(code) == len(detector.weights), f"its weights do not fit {name!r}")
