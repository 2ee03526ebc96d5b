"""Shots to label next, with their scores.

Labels on shots that a model chose are a biased sample. Such shots therefore never come from
hold-out groups, whose shots are only ever drawn at random.
"""

import numpy as np

from shotrank.evidence.batches import places_of
from shotrank.evidence.codes import load_codes
from shotrank.evidence.scoring import load_model
from shotrank.features.sketch import sketch
from shotrank.learning.suggestion import choose
from shotrank.store import concepts, labels, public, verdicts
from shotrank.store.database import Connection, Row
from shotrank.store.store import Store
from shotrank.training.judgements import HOLD_OUT_ONE_IN, Judgements

_SPARE_CANDIDATES = 200
"""How many more shots than were asked for are compared, for the sake of variety."""


def suggest(store: Store, name: str, n: int) -> dict[str, float]:
    """A concept without a model has nothing to go by, so its shots are drawn at random."""
    with store.read() as db:
        concept = concepts.find(db, name)
        if not concept.active_model_id:
            return _draw(db, concept, n, held_out=False)
        # A description alone has no boundary to be unsure of: first it needs positives.
        aim = 0.5 if any(verdicts.of_concept(db, concept.name).values()) else 1.0
        candidates = _unjudged(db, concept, aim, n + _SPARE_CANDIDATES, held_out=False)
        scores = public.scores_for(db, concept.name, candidates)
    places = places_of(store, candidates)
    if not places:
        return {}
    features = load_model(store, concept.active_model_id).features
    sketches = sketch(load_codes(store, list(places.values()), features))
    shot_ids = list(places)
    chosen = choose(np.array([scores[shot_id] for shot_id in shot_ids]), sketches, n, aim)
    return {shot_ids[row]: scores[shot_ids[row]] for row in chosen}


def draw_holdout(store: Store, name: str, n: int) -> dict[str, float]:
    with store.read() as db:
        concept = concepts.find(db, name)
        drawn = _draw(db, concept, n, held_out=True)
    with store.write() as db:
        labels.note_draws(db, concept.id, list(drawn))
    return drawn


def _draw(db: Connection, concept: Row, n: int, *, held_out: bool) -> dict[str, float]:
    """The score is zero where the concept has no model."""
    drawn = _unjudged(db, concept, None, n, held_out=held_out)
    return dict.fromkeys(drawn, 0.0) | public.scores_for(db, concept.name, drawn)


def _unjudged(
    db: Connection, concept: Row, aim: float | None, n: int, *, held_out: bool
) -> list[str]:
    """Unlabelled shots on one side of the split: those that score nearest an aim, or any."""
    limit = 2 * HOLD_OUT_ONE_IN * (n + 1)
    while True:
        if aim is None:
            shot_ids = public.shot_ids(db, limit)
        else:
            shot_ids = public.scored_nearest(db, concept.name, aim, limit).scalars().all()
        free = set(Judgements(db, shot_ids).unjudged(concept.id, held_out=held_out))
        found = [shot_id for shot_id in shot_ids if shot_id in free]
        if len(found) >= n or len(shot_ids) < limit:
            return found[:n]
        limit *= 10
