"""Keep the threshold of a concept's active model where its user has asked for it."""

from shotrank.errors import ShotrankError
from shotrank.evidence.scoring import load_model
from shotrank.learning.model import Model
from shotrank.store import concepts, versions
from shotrank.store.database import Connection, Row
from shotrank.store.store import Store


def check(precision: float | None, threshold: float | None) -> None:
    if precision is not None and threshold is not None:
        raise ShotrankError("Give a precision or a threshold, not both: each decides the other.")
    # No number of labels vouches for a precision of 1, so it would leave nothing present.
    if precision is not None and not 0 < precision < 1:
        raise ShotrankError(
            f"No threshold promises a precision of {precision:g}. "
            "Give a share above 0 and below 1, such as 0.9."
        )
    if threshold is not None and not 0 <= threshold <= 1:
        raise ShotrankError(f"{threshold} is no threshold. Give a score from 0 to 1.")


def threshold_for(concept: Row, model: Model) -> float:
    if concept.asked_threshold is not None:
        return float(concept.asked_threshold)
    precision = concept.asked_precision
    return model.threshold if precision is None else model.threshold_at(precision)


def follow(store: Store, db: Connection, concept_id: int) -> Row | None:
    """Move the threshold, if need be. Returns the active model. Needs the exclusive lock."""
    concept = concepts.get(db, concept_id)
    if concept is None or (active := versions.get_model(db, concept.active_model_id)) is None:
        return None
    if (threshold := threshold_for(concept, load_model(store, active.id))) != active.threshold:
        versions.set_threshold(db, active.id, threshold, None)
    return versions.get_model(db, active.id)
