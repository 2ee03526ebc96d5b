"""Inspect a concept's models, choose which is active, and move them between collections."""

from pathlib import Path

from shotrank.api.jobs import Jobs
from shotrank.errors import NotFoundError, ShotrankError
from shotrank.flows import Promote
from shotrank.sources.names import Source
from shotrank.store import concepts as stored
from shotrank.store import jobs, versions
from shotrank.store.belongings import check_output
from shotrank.store.database import Connection, Row
from shotrank.store.store import Store
from shotrank.store.versions import ModelVersion

Versions = list[ModelVersion]


class Models:
    """A method that starts a job returns its id, after waiting for it unless told not to."""

    def __init__(self, store: Store, jobs: Jobs) -> None:
        self._store, self._jobs = store, jobs

    def list(self, concept: str | None = None) -> Versions:
        with self._store.read() as db:
            return versions.of_concept(db, stored.find(db, concept).id if concept else None)

    def show(self, concept: str, version: int | None = None) -> ModelVersion:
        """A version, or else the active one."""
        with self._store.read() as db:
            model = versions.find_model(db, stored.find(db, concept), version)
            return versions.shown(db, [model.id])[0]

    def promote(self, concept: str, version: int, *, wait: bool = True) -> int:
        """Make a version active, whatever the promotion check said of it."""
        with self._store.read() as db:
            model = versions.find_model(db, stored.find(db, concept), version)
        return self._choose(model, wait)

    def rollback(self, concept: str, *, wait: bool = True) -> int:
        """Return to the model that the active one replaced. Doing it again goes further back."""
        with self._store.read() as db:
            active = versions.find_model(db, stored.find(db, concept), None)
            earlier = versions.get_model(db, active.replaced_model_id)
        if earlier is None:
            raise ShotrankError(f"No model of {concept!r} was active before this one.")
        return self._choose(earlier, wait, rollback=True)

    def export(self, concept: str, path: Source, version: int | None = None) -> None:
        """Write a model and its vocabularies to one file of plain arrays."""
        from shotrank.training.model_files import write_model

        check_output(self._store, path)
        with self._store.read() as db:
            found = stored.find(db, concept)
            model = versions.find_model(db, found, version)
        write_model(self._store, found, model, Path(path))

    def import_file(self, path: Source, concept: str | None = None, *, wait: bool = True) -> int:
        """Make an exported model the active one of its concept, or of the one named."""
        from shotrank.training.model_files import read_model

        header, row = read_model(self._store, Path(path))
        with self._store.write("exclusive") as db:
            found = stored.ensure(db, concept or header.concept)
            if found.asked_precision is None and found.asked_threshold is None:
                stored.ask(db, found.id, header.precision, header.threshold)
            job_id = _nominate(db, versions.add_model(db, found.id, **row))
        return self._finish(job_id, wait)

    def _choose(self, model: Row, wait: bool, *, rollback: bool = False) -> int:
        from shotrank.evidence.losses import Inventory

        Inventory(self._store).check(model)
        with self._store.write("exclusive") as db:
            if versions.get_model(db, model.id) is None:
                raise NotFoundError("The concept has just been removed.")
            job_id = _nominate(db, model, rollback=rollback)
        return self._finish(job_id, wait)

    def _finish(self, job_id: int, wait: bool) -> int:
        if wait:
            self._jobs.finish(job_id)
        return job_id


def _nominate(db: Connection, model: Row, *, rollback: bool = False) -> int:
    chosen = Promote(concept_ids=[model.concept_id], model_id=model.id, rollback=rollback)
    job_id = jobs.enqueue(db, chosen)
    versions.nominate(db, model, job_id)
    return job_id
