"""Concepts, and the names by which they are found."""

import unicodedata
from collections.abc import Collection, Sequence

import sqlalchemy as sa

from shotrank.errors import NotFoundError, ShotrankError
from shotrank.store import alerts
from shotrank.store.database import Row, upsert
from shotrank.store.tables import concepts, former_names, models, rankings
from shotrank.store.versions import TALLIED

MAX_NAME_LENGTH = 200


def spell(name: str, of: str = "concept") -> dict[str, str]:
    """A `name`, tidied, and the `key` by which any spelling of it is found."""
    tidy = " ".join(unicodedata.normalize("NFC", name).split())
    unprintable = any(unicodedata.category(letter) in ("Cc", "Cs") for letter in tidy)
    if unprintable or not 0 < len(tidy) <= MAX_NAME_LENGTH:
        raise ShotrankError(
            f"{tidy[:MAX_NAME_LENGTH]!r} cannot name a {of}: "
            f"use 1 to {MAX_NAME_LENGTH} printable characters."
        )
    return {"name": tidy, "key": tidy.casefold()}


def named(db: sa.Connection, name: str, *, formerly: bool = True) -> Row | None:
    """The concept that has a name or else, if `formerly`, had it last. It may be a removed one."""
    key = spell(name)["key"]
    concept = db.execute(sa.select(concepts).where(concepts.c.key == key)).first()
    if concept or not formerly:
        return concept
    renamed = concepts.c.id == former_names.c.concept_id, former_names.c.key == key
    return db.execute(sa.select(concepts).where(*renamed)).first()


def find(db: sa.Connection, name: str, *, formerly: bool = True) -> Row:
    concept = named(db, name, formerly=formerly)
    if concept is None or concept.removed:
        raise NotFoundError(f"There is no concept {name!r}. See `shotrank concepts list`.")
    return concept


def get(db: sa.Connection, concept_id: int) -> Row | None:
    return db.execute(sa.select(concepts).filter_by(id=concept_id, removed=False)).first()


def every(db: sa.Connection) -> Sequence[Row]:
    return db.execute(sa.select(concepts).where(~concepts.c.removed).order_by(concepts.c.key)).all()


def ensure(db: sa.Connection, name: str, *, formerly: bool = True) -> Row:
    """Find a concept, making it or bringing it back if need be."""
    if concept := named(db, name, formerly=formerly):
        bring_back(db, [concept.id])
    else:
        db.execute(upsert(db, concepts).on_conflict_do_nothing(), spell(name) | {"removed": False})
    return find(db, name)


def bring_back(db: sa.Connection, concept_ids: Collection[int]) -> None:
    removed = concepts.c.id.in_(concept_ids), concepts.c.removed
    db.execute(sa.update(concepts).where(*removed).values(removed=False))


def names(db: sa.Connection) -> dict[int, str]:
    """By id, removed concepts included."""
    return {row.id: row.name for row in db.execute(sa.select(concepts.c.id, concepts.c.name))}


def rename(db: sa.Connection, concept: Row, name: str) -> None:
    """Needs the exclusive lock."""
    spelling = spell(name)
    if (other := named(db, name, formerly=False)) and other.id != concept.id:
        raise ShotrankError(f"{name!r} names another concept, or a removed one's labels.")
    db.execute(sa.delete(former_names).where(former_names.c.key == concept.key))
    db.execute(sa.insert(former_names).values(key=concept.key, concept_id=concept.id))
    db.execute(sa.update(concepts).where(concepts.c.id == concept.id), spelling)


def start(db: sa.Connection, concept: Row, text: str | None) -> Row:
    """Note that a concept rests on a text or on examples."""
    own = sa.update(concepts).filter_by(id=concept.id).returning(concepts)
    return db.execute(own.values(started=True, text=text or concept.text)).one()


def ask(
    db: sa.Connection, concept_id: int, precision: float | None, threshold: float | None
) -> None:
    asked = {"asked_precision": precision, "asked_threshold": threshold}
    db.execute(sa.update(concepts).filter_by(id=concept_id), asked)


def remove(db: sa.Connection, concept: Row) -> None:
    """Delete its models, ranking and rules, but not its row or labels. Needs the exclusive lock."""
    alerts.remove(db, concept_id=concept.id)
    for table in rankings, models:
        db.execute(sa.delete(table).filter_by(concept_id=concept.id))
    cleared = {it.name: None for it in concepts.c if it.name not in ("id", "key", "name")}
    db.execute(sa.update(concepts).filter_by(id=concept.id), cleared | {"removed": True})


def with_active_models(db: sa.Connection, name: str | None = None) -> Sequence[Row]:
    """Each concept's name and text, its model's version and detectors, and then its figures."""
    shown = (
        *concepts.c["name", "text"],
        *models.c["version", "detectors", "holdout_ap", "threshold", *TALLIED],
        *concepts.c["asked_precision", "asked_threshold"],
    )
    query = sa.select(*shown).outerjoin(models, models.c.id == concepts.c.active_model_id)
    which = concepts.c.name == name if name else ~concepts.c.removed
    return db.execute(query.where(which).order_by(concepts.c.key)).all()
