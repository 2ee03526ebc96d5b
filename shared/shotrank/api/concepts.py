"""List, rename and remove concepts."""

from dataclasses import dataclass

import sqlalchemy as sa

from shotrank.errors import ShotrankError
from shotrank.store import concepts as stored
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
