"""When a concept is worth training again: its labels have changed, or the footage around them."""

import hashlib

from shotrank.flows import Census
from shotrank.store import background, verdicts, versions
from shotrank.store.database import Connection, Row
from shotrank.training.judgements import Examples

GROWTH = 0.25
AMPLE_BACKGROUND = 500
"""With less than this, a model's background is all that there was, and growth is a share of it."""

NEW_KIND_WINDOWS = 4
NEW_MARKS = 0.05
"""New footage may be of a new kind if it holds this share of the shots that are judged present."""


def labels_digest(db: Connection, concept: Row, examples: Examples) -> str:
    """Changes when the labels do, also within a long shot, but not when other footage arrives."""
    digest = examples.digest()
    if ranges := verdicts.ranges_in_long_shots(db, concept.id):
        return hashlib.sha256(repr([digest, ranges]).encode()).hexdigest()[: len(digest)]
    return digest


def with_text(digest: str, text: str | None) -> str:
    return digest + (hashlib.sha256(text.encode()).hexdigest()[:8] if text else "")


def has_new_labels(db: Connection, concept: Row, digest: str, *, since_selection: bool) -> bool:
    newest = versions.newest(db, concept.id)
    active = versions.get_model(db, concept.active_model_id)
    if newest is None:
        return True
    known = (newest.selected_digest if since_selection else newest.labels_digest) or ""
    # A text that a rollback brought back is not a new one.
    text_is_active = active is not None and active.text == (concept.text or "")
    same_labels = text_is_active and known.startswith(digest)
    return not (same_labels or known == with_text(digest, concept.text))


def has_new_footage(db: Connection, concept: Row, examples: Examples, now: Census) -> bool:
    """Since the concept was last trained, or its user last chose its model.

    Each rule asks for a share of what there was, so a steady stream causes ever fewer trainings.
    """
    then: Census | None = concept.footage
    if (active := versions.get_model(db, concept.active_model_id)) is None:
        return False
    if then is None:  # Its model is older than the background.
        return True
    if then == now or not examples.positive[~examples.held_out].any():  # A text needs no footage.
        return False
    before, after = (sum(it["windows"].values()) for it in (then, now))
    seen = before if (active.background or 0) >= AMPLE_BACKGROUND else active.background or 0
    n_present, n_new = background.count_present(
        db, concept.id, active.threshold, then["last_batch"]
    )
    return (
        after - before > GROWTH * seen
        or n_new > NEW_MARKS * n_present
        or any(
            count >= 2 * then["windows"].get(kind, 0) + NEW_KIND_WINDOWS
            for kind, count in now["windows"].items()
        )
    )
