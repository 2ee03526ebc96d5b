"""Which dear features new shots get anyway, so that a selection may have them for nothing."""

from collections.abc import Sequence

from shotrank.features.catalogue import LANGUAGE, encoder_of
from shotrank.flows import Plan
from shotrank.store import concepts, sketches, versions
from shotrank.store.database import Connection


def paid_for(db: Connection, plans: Sequence[Plan]) -> list[str]:
    """Of the planned features, those that texts, search, or the models that stay need.

    A model that is about to be selected afresh pays for nothing, or no feature would ever be let
    go. Cheap features are left out, so that a set without dear ones owes nothing to other concepts.
    """
    afresh = {plan.concept_id for plan in plans if plan.refits is None}
    staying = (it.active_model_id for it in concepts.every(db) if it.id not in afresh)
    models = (versions.get_model(db, model_id) for model_id in staying)
    needed = {name for model in models if model for name in model.detectors}
    if any(plan.text for plan in plans) or sketches.exist(db, "neural"):
        needed.add(LANGUAGE)
    planned = {name for plan in plans for name in plan.features}
    return sorted(name for name in needed & planned if encoder_of(name).is_dear)
