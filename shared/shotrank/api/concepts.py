"""Add, list, rename and remove concepts."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from shotrank.api import training
from shotrank.api.jobs import Jobs
from shotrank.api.labels import Labels
from shotrank.api.search import is_shot, read_example, uses_embeddings
from shotrank.errors import ShotrankError
from shotrank.formats.labels import Label, LabelFile
from shotrank.sources import Source, locate
from shotrank.store import concepts as stored
from shotrank.store import videos
from shotrank.store.store import Store
from shotrank.store.tables import concepts, labels, models, rankings


@dataclass(frozen=True)
class Concept:
    """A concept with its active model. The counts are of label rows, without implied ones."""

    name: str
    text: str | None
    positives: int
    negatives: int
    model_version: int | None
    detectors: int
    holdout_ap: float | None


ConceptList = list[Concept]


class Concepts:
    def __init__(self, store: Store) -> None:
        self._store = store

    def add(
        self,
        name: str,
        *,
        text: str | None = None,
        examples: Sequence[Source] = (),
        wait: bool = True,
    ) -> int:
        """Start a ranking from a description, from examples, or from both. Returns the job.

        Labels refine it from then on. The concept may exist already.

        Args:
            text: Needs the `neural` extra.
            examples: Ids of shots, or paths of images and clips, which are ingested. Each is
                labelled positive.
        """
        name = stored.spell(name)["name"]
        if text is None and not examples:
            raise ShotrankError(f"Give a text or an example to start {name!r} from.")
        text = None if text is None else _readable(text)
        shot_ids = [os.fspath(each) for each in examples if is_shot(self._store, each)]
        files = [locate(each) for each in examples if os.fspath(each) not in shot_ids]
        for file in files:
            read_example(file, most_shots=0)  # Refuses what is not media, before anything changes.

        labels = Labels(self._store)
        if files:
            with self._store.write() as db:
                videos.enqueue(db, [videos.Request(file) for file in files])
            labels.import_labels(LabelFile([Label(file, name) for file in files], exhaustive=False))
        for shot_id in dict.fromkeys(shot_ids):
            labels.add(shot_id, name)
        return self._start({name: text}, wait)

    def add_texts(self, texts: Sequence[str], *, wait: bool = True) -> int:
        """Start a concept named after each text, in one job that describes each shot once."""
        return self._start({stored.spell(text)["name"]: _readable(text) for text in texts}, wait)

    def list(self) -> ConceptList:
        return self._select(~concepts.c.removed)

    def get(self, name: str) -> Concept:
        with self._store.read() as db:
            concept_id = stored.find(db, name).id
        return self._select(concepts.c.id == concept_id)[0]

    def rename(self, name: str, new_name: str) -> None:
        spelling = stored.spell(new_name)
        with self._store.write("exclusive") as db:
            concept = stored.find(db, name)
            taken = concepts.c.key == spelling["key"], concepts.c.id != concept.id
            if db.scalar(sa.select(concepts.c.id).where(*taken)):
                raise ShotrankError(
                    f"{new_name!r} names another concept, or a removed one's labels."
                )
            db.execute(sa.update(concepts).where(concepts.c.id == concept.id), spelling)

    def remove(self, name: str) -> None:
        """Remove a concept with its models and ranking.

        Its labels are kept: they are still exported, still imply negatives for other concepts,
        and come back with the concept if its name is used again.
        """
        with self._store.write("exclusive") as db:
            concept = stored.find(db, name)
            db.execute(sa.delete(rankings).where(rankings.c.concept_id == concept.id))
            db.execute(sa.delete(models).where(models.c.concept_id == concept.id))
            kept = ("id", "key", "name")
            cleared = {column.name: None for column in concepts.c if column.name not in kept}
            own = concepts.c.id == concept.id
            db.execute(sa.update(concepts).where(own), cleared | {"removed": True})

    def _start(self, texts: Mapping[str, str | None], wait: bool) -> int:
        with self._store.write("exclusive") as db:
            found = [stored.ensure(db, name) for name in texts]
            for concept, text in zip(found, texts.values(), strict=True):
                values = {"started": True, "text": text or concept.text}
                db.execute(sa.update(concepts).where(concepts.c.id == concept.id), values)
        untrained = not any(concept.active_model_id for concept in found)
        neural = any(texts.values()) or (untrained and uses_embeddings(self._store))
        job_id = training.start(self._store, [*texts], {"detectors": "neural"} if neural else {})
        if wait:
            Jobs(self._store).finish(job_id)
            for name, reason in training.report(self._store, job_id).skipped.items():
                raise ShotrankError(f"{name!r} has no ranking yet. {reason}")
        return job_id

    def _select(self, condition: sa.ColumnElement[bool]) -> ConceptList:
        def count(positive: bool) -> sa.ScalarSelect[int]:
            own = labels.c.concept_id == concepts.c.id, labels.c.positive == positive
            return sa.select(sa.func.count()).where(*own).scalar_subquery()

        shown = models.c.version, models.c.detectors, models.c.holdout_ap
        query = (
            sa.select(concepts.c.name, concepts.c.text, count(True), count(False), *shown)
            .outerjoin(models, models.c.id == concepts.c.active_model_id)
            .where(condition)
            .order_by(concepts.c.key)
        )
        with self._store.read() as db:
            return [
                Concept(name, text, positives, negatives, version, len(detectors or ()), ap)
                for name, text, positives, negatives, version, detectors, ap in db.execute(query)
            ]


def _readable(text: str) -> str:
    from shotrank.features.neural import check_text, require_extra

    require_extra()
    return check_text(text)
