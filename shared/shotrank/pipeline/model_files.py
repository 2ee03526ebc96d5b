"""A model as a file: an .npz of its arrays, its vocabularies' arrays, and a JSON header."""

import json
import zipfile
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from shotrank.arrays import Arrays
from shotrank.errors import ShotrankError
from shotrank.features.catalogue import feature
from shotrank.features.describe import describe
from shotrank.learning.model import Model
from shotrank.learning.scoring import Scorer
from shotrank.pipeline.codes import load_vocabulary
from shotrank.pipeline.method import Method
from shotrank.pipeline.vocabularies import vocabulary_row
from shotrank.store.database import Row, upsert
from shotrank.store.store import Store
from shotrank.store.tables import vocabularies

FORMAT = 1
MAX_BYTES = 512 * 2**20

_MODEL = "model"


def write_model(store: Store, concept: str, model: Row, path: Path) -> None:
    parts = {name: load_vocabulary(store, key) for name, key in model.vocabularies.items()}
    parts[_MODEL] = store.blobs.get_arrays(model.blob)
    header = {"format": FORMAT, "concept": concept, "method": model.method}
    arrays = {f"{part}/{name}": own[name] for part, own in parts.items() for name in own}
    with path.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, header=json.dumps(header), **arrays)


def read_model(store: Store, path: Path) -> tuple[str, dict[str, Any]]:
    """Check a model file and store its arrays. Returns its concept, and its row in `models`."""
    try:
        header, parts = _unpack(path)
        model = Model.from_arrays(parts[_MODEL])
        used = {name: parts[name] for own in model.features if (name := feature(own).vocabulary)}
        _try_out(model, used)
        concept, method = str(header["concept"]), Method(**header["method"])
    except (zipfile.BadZipFile, LookupError, TypeError, ValueError, MemoryError) as error:
        raise ShotrankError(
            f"{path} is not a model that `shotrank models export` wrote."
        ) from error

    rows = [vocabulary_row(store, name, arrays) for name, arrays in used.items()]
    with store.write() as db:
        for row in rows:
            insert = upsert(db, vocabularies).on_conflict_do_nothing()
            db.execute(insert, row | {"sample": [], "current": False})
    return concept, {
        "blob": store.blobs.put_arrays(parts[_MODEL]),
        "detectors": model.features,
        "vocabularies": {row["name"]: row["id"] for row in rows},
        "method": method.as_json(),
        "validation_ap": model.validation_ap,
    }


def _unpack(path: Path) -> tuple[dict[str, Any], dict[str, Arrays]]:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
            raise ShotrankError(f"{path} unpacks to more than {MAX_BYTES >> 20} MB: no model does.")
    parts: dict[str, dict[str, Any]] = defaultdict(dict)
    with np.load(path, allow_pickle=False) as arrays:
        header = json.loads(arrays["header"].item())
        if header["format"] > FORMAT:
            raise ShotrankError(f"{path} was written by a newer shotrank. Upgrade to import it.")
        for key in arrays:
            part, _, name = key.rpartition("/")
            parts[part][name] = arrays[key]
    return header, dict(parts)


def _try_out(model: Model, used: dict[str, Arrays]) -> None:
    """A model that cannot score would fail every ingest once it was in force."""
    noise = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    views = {feature(name).view: noise for name in model.features}
    Scorer([model]).score(describe([views], model.features, used))
