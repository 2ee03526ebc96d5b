"""The only readers of hold-out labels: the reported figures, and the promotion check."""

from dataclasses import dataclass

import numpy as np

from shotrank.arrays import Flags, Floats
from shotrank.evidence.batches import Place, ShotsGoneError
from shotrank.evidence.codes import load_codes
from shotrank.evidence.losses import read_weights
from shotrank.evidence.scoring import load_model
from shotrank.learning.measures import Curve, average_precision
from shotrank.learning.model import Model
from shotrank.learning.scoring import Scorer
from shotrank.store import rankings, versions, windows, words_scores
from shotrank.store.database import Row, chunks
from shotrank.store.points import as_stored
from shotrank.store.store import Store
from shotrank.store.versions import Tally
from shotrank.store.videos import draw
from shotrank.training.judgements import Examples, Judgements

LEAST_LEEWAY, MOST_LEEWAY = 0.03, 0.3
"""How much AP a model may lose for the sake of new footage: the least, and two standard errors."""

_RESAMPLES = 100
_WINDOWS_AT_ONCE = 2048


@dataclass(frozen=True, eq=False)
class Trial:
    """A model's scores of some hold-out shots, each by its best window."""

    positive: Flags
    scores: Floats

    @property
    def ap(self) -> float | None:
        """None unless there are both positives and negatives."""
        is_mixed = self.positive.any() and not self.positive.all()
        return average_precision(self.positive, self.scores) if is_mixed else None

    def tally(self, threshold: float) -> Tally:
        present = self.scores >= threshold
        return Tally(*(int(it.sum()) for it in (present & self.positive, present, self.positive)))


def try_model(store: Store, model: Model, examples: Examples) -> Trial:
    with store.read() as db:
        found = windows.of_shots(db, examples.shot_ids.tolist())
    scorer, best = Scorer([model]), dict[str, float]()
    for some in chunks(found, _WINDOWS_AT_ONCE):
        codes = load_codes(store, [Place(it.batch_id, it.position) for it in some], model.features)
        for window, score in zip(some, as_stored(scorer.score(codes)[:, 0]), strict=True):
            best[window.shot_id] = max(score, best.get(window.shot_id, 0))
    if len(best) < len(examples):
        raise ShotsGoneError
    return Trial(examples.positive, np.array([best[it] for it in examples.shot_ids.tolist()]))


def try_version(store: Store, model: Row, examples: Examples) -> Trial:
    """On the hold-out examples from groups that it did not train on."""
    fair = _unseen(store, model, examples)
    # A page asks for many concepts, and stored scores spare reading every shot's features.
    with store.read() as db:
        stored = rankings.stored_scores(db, model.id, fair.shot_ids.tolist())
        # A no takes its shot's words out of the stored score, which would flatter the model.
        worded = words_scores.of_shots(db, model.text, list(stored)) if model.text else {}
    stored |= {it: max(score, stored[it]) for it, score in worded.items()}
    if len(stored) < len(fair):
        return try_model(store, load_model(store, model.id), fair)
    return Trial(fair.positive, np.array([stored[it] for it in fair.shot_ids.tolist()]))


def tally_anew(store: Store, model: Row) -> None:
    """Record how a model does on today's hold-out labels, at the threshold that it has now."""
    with store.read() as db:
        judgements = Judgements(db)
    trial = try_version(store, model, judgements.examples(model.concept_id))
    with store.write("exclusive") as db:
        if now := versions.get_model(db, model.id):
            versions.set_threshold(db, now.id, now.threshold, trial.tally(now.threshold))


def check_promotion(
    store: Store, model: Model, active: Row, examples: Examples, *, renews: bool
) -> str | None:
    """Why the new model should be kept aside, or None if it is no worse than the active one.

    Args:
        renews: It has learned from footage that the active one has not. Hold-out labels say
            nothing of that gain, so it need only be no worse by more than chance explains.
    """
    fair = _unseen(store, active, examples)
    if not fair.has_both_classes:
        return None
    new, old = (try_model(store, it, fair) for it in (model, load_model(store, active.id)))
    new_ap, old_ap = new.ap or 0, old.ap or 0
    if new_ap >= old_ap - (_leeway(new, old) if renews else 1e-9):
        return None
    return (
        f"Its AP of {new_ap:.3f} is below the active model's {old_ap:.3f}, "
        f"on {len(fair)} shots that neither trained on."
    )


def _leeway(new: Trial, old: Trial) -> float:
    copies = np.random.default_rng(0).poisson(size=(_RESAMPLES, len(new.scores)))
    new_aps, old_aps = (
        Curve(it.positive, it.scores, copies).average_precision() for it in (new, old)
    )
    return min(LEAST_LEEWAY + 2 * float(np.std(new_aps - old_aps)), MOST_LEEWAY)


def _unseen(store: Store, model: Row, examples: Examples) -> Examples:
    draws = [draw(shot_id) for shot_id in examples.shot_ids.tolist()]
    seen = np.isin(draws, read_weights(store, model).get("trained_on", []))
    return examples[examples.held_out & ~np.isin(examples.groups, examples.groups[seen])]
