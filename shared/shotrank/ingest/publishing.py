"""The one way by which shots are scored, shown and ranked, from a file or a live stream."""

from collections.abc import Callable, Sequence

from shotrank.evidence.scoring import score_batches
from shotrank.store import rankings, versions, words_scores
from shotrank.store.database import Connection, Lock, Row
from shotrank.store.store import Store


def publish(
    store: Store,
    staged: Sequence[Row],
    lock: Lock,
    show: Callable[[Connection], bool],
    announce: Callable[[Connection], None] = lambda _: None,
) -> bool:
    """Score staged batches by the models in force, then show and rank them in one transaction.

    Args:
        show: Makes the batches part of their video. Returns False if they are not wanted.
        announce: Writes the alerts, once the batches are shown with their scores.

    Returns:
        False if a model was nominated meanwhile. Nothing has then changed, so call again.
    """
    with store.read() as db:
        model_ids = versions.models_in_force(db)
    scores = score_batches(store, staged, model_ids)
    to_trim = []
    with store.write(lock) as db:
        if not set(versions.models_in_force(db)) <= set(model_ids):
            return False
        if not show(db):
            return True
        if scores:
            rankings.add_scores(db, scores)
            words_scores.apply(db, [batch.id for batch in staged], model_ids)
            to_trim = rankings.merge(db, [batch.id for batch in staged])
        announce(db)
    for concept_id in to_trim:
        with store.write("shared") as db:
            rankings.trim(db, concept_id)
    return True
