"""Tell which vocabularies and models are lost or outdated. Training builds them again."""

import zipfile
from contextlib import suppress

from shotrank.arrays import Arrays
from shotrank.errors import NotFoundError, OutdatedError, UnfitWorkerError
from shotrank.features.catalogue import encoder_of
from shotrank.store import vocabularies
from shotrank.store.database import Row
from shotrank.store.store import Store

LOSS = "The blob store has lost"


class LostError(NotFoundError):
    """A vocabulary or a model is missing from the blob store, or damaged."""


def read_vocabulary(store: Store, vocabulary_id: str) -> Arrays:
    with store.read() as db:
        row = vocabularies.get(db, vocabulary_id)
    return _read(store, row.blob, f"the vocabulary {row.name!r}")


def read_weights(store: Store, model: Row) -> Arrays:
    return _read(store, model.blob, f"version {model.version} of a concept's model")


class Inventory:
    """Asks the blob store itself, since a process's caches outlive a loss."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._whole: set[str] = set()

    def check(self, model: Row) -> None:
        """Raise unless the model has all that it needs to score a new shot."""
        read_weights(self._store, model)
        for vocabulary_id in set(model.vocabularies.values()) - self._whole:
            read_vocabulary(self._store, vocabulary_id)
            self._whole.add(vocabulary_id)
        for name in model.detectors:
            with suppress(UnfitWorkerError):  # Another machine may have it.
                encoder_of(name)

    def has_model(self, model: Row) -> bool:
        with suppress(LostError, OutdatedError):
            self.check(model)
            return True
        return False


def _read(store: Store, blob: str, what: str) -> Arrays:
    try:
        return store.blobs.get_arrays(blob)
    except (NotFoundError, zipfile.BadZipFile, EOFError, ValueError) as error:
        raise LostError(
            f"{LOSS} {what} (blob {blob}). Run `shotrank train`, or import the model again."
        ) from error
