"""The only readers of hold-out labels: the reported AP, and the promotion check."""

import numpy as np

from shotrank.evidence.batches import all_places
from shotrank.evidence.codes import load_codes
from shotrank.evidence.losses import read_weights
from shotrank.evidence.scoring import load_model
from shotrank.learning.measures import average_precision
from shotrank.learning.model import Model
from shotrank.learning.scoring import Scorer
from shotrank.store.database import Row
from shotrank.store.store import Store
from shotrank.store.videos import draw
from shotrank.training.judgements import Examples


def holdout_ap(store: Store, model: Model, examples: Examples) -> float | None:
    """AP on hold-out examples; None unless they have both positives and negatives."""
    if not examples.has_both_classes:
        return None
    codes = load_codes(store, all_places(store, examples.shot_ids.tolist()), model.features)
    return average_precision(examples.positive, Scorer([model]).score(codes)[:, 0])


def unseen(store: Store, model: Row, examples: Examples) -> Examples:
    """The hold-out examples from groups that a stored model did not train on."""
    draws = [draw(shot_id) for shot_id in examples.shot_ids.tolist()]
    seen = np.isin(draws, read_weights(store, model).get("trained_on", []))
    return examples[examples.held_out & ~np.isin(examples.groups, examples.groups[seen])]


def check_promotion(store: Store, model: Model, active: Row, examples: Examples) -> str | None:
    """Why the new model should be kept aside, or None if it is no worse than the active one."""
    fair = unseen(store, active, examples)
    new_ap = holdout_ap(store, model, fair)
    active_ap = holdout_ap(store, load_model(store, active.id), fair)
    if new_ap is None or active_ap is None or new_ap >= active_ap - 1e-9:
        return None
    return (
        f"Its AP of {new_ap:.3f} is below the active model's {active_ap:.3f}, "
        f"on {len(fair)} shots that neither trained on."
    )
