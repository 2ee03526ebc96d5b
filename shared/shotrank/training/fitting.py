"""The middle stages of training: fit each concept's model, and check it against the active one."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from shotrank.arrays import Codes
from shotrank.errors import ShotrankError
from shotrank.evidence.batches import again_if_shots_go, all_places, places_of
from shotrank.evidence.codes import feature_keys, load_codes, vocabulary_of
from shotrank.evidence.losses import Inventory, read_weights
from shotrank.evidence.scoring import keyed
from shotrank.evidence.texts import describe_text
from shotrank.features.catalogue import LANGUAGE, encoder_of
from shotrank.flows import FitConcept, Order, SizeConcept, Train
from shotrank.jobs.work import Work
from shotrank.learning.lessons import Lessons
from shotrank.learning.model import Model
from shotrank.learning.text import Description, model_from_text
from shotrank.store import background, concepts, jobs, versions
from shotrank.store.store import Store
from shotrank.store.videos import draw
from shotrank.store.windows import shot_of
from shotrank.training.holdout import check_promotion, try_model
from shotrank.training.judgements import Examples
from shotrank.training.method import Method
from shotrank.training.planning import NOT_THE_CONCEPTS_FAULT, load_examples
from shotrank.training.schedule import GROWTH
from shotrank.training.stillness import still_codes
from shotrank.training.thresholds import threshold_for
from shotrank.training.unseen_text import blind_model

if TYPE_CHECKING:
    from shotrank.learning.learner import Learner


def measure(work: Work[Train]) -> None:
    """Where M is to be the mean over the concepts, have each one's best subset found first."""
    job = work.job
    with work.store.write() as db:
        if job.payload.features:  # An experiment wants the features, but no model.
            jobs.complete(db, job)
            return
        selecting = (order for order in _orders(job.payload, SizeConcept) if not order.few)
        jobs.advance(db, job, None, [it for it in selecting if it.row["method"]["keep"] == "mean"])


@again_if_shots_go
def measure_concept(work: Work[SizeConcept]) -> None:
    from shotrank.learning.quality import best_subset_size

    order = work.job.payload
    examples = _still_stored(work.store, order)
    size = best_subset_size(_learner(work.store, order, examples[~examples.held_out]).candidates)
    with work.store.write() as db:
        jobs.complete(db, work.job, replace(order, size=size))


def fit(work: Work[Train]) -> None:
    from shotrank.learning.quality import mean_size

    job = work.job
    with work.store.write() as db:
        sizes = [result.size for result in jobs.results(db, job.id, SizeConcept)]
        jobs.advance(
            db, job, None, _orders(job.payload, FitConcept, mean_size(sizes) if sizes else None)
        )


@again_if_shots_go
def fit_concept(work: Work[FitConcept]) -> None:
    """Train one model, and nominate it unless the active one is better."""
    store, job, order = work.store, work.job, work.job.payload
    examples = _still_stored(store, order)
    try:
        model, basis = _train(store, order, examples[~examples.held_out])
    except NOT_THE_CONCEPTS_FAULT:
        raise
    except ShotrankError as error:  # The other concepts go on.
        with store.write() as db:
            jobs.complete(db, job, replace(order, skipped=str(error)))
        return

    used = {encoder_of(name).vocabulary for name in model.features}
    vocabulary_ids = {name: key for name, key in order.vocabularies.items() if name in used}
    candidate = keyed(model, vocabulary_ids)
    taught = examples.shot_ids[~examples.held_out].tolist()
    seen = sorted({draw(shot_of(name)) for name in taught})
    n_background = int(examples.borrowed.sum())
    trial = try_model(store, candidate, examples[examples.held_out])
    row: dict[str, Any] = {
        **order.row,
        "blob": store.blobs.put_arrays({**model.to_arrays(), "trained_on": np.array(seen)}),
        "detectors": model.features,
        "vocabularies": vocabulary_ids,
        "text": order.text or "",
        "background": n_background if order.footage else None,
        "validation_ap": None if model.cuts is None else model.validation_ap,
        **basis,
        "holdout_ap": trial.ap,
    }
    with store.read() as db:
        concept = concepts.get(db, order.concept_id)
        rival = versions.get_model(db, active_id := concept.active_model_id if concept else None)
    if rival and not order.force and Inventory(store).has_model(rival):
        renews = order.renews or n_background > (1 + GROWTH) * (rival.background or 0)
        row["rejection"] = check_promotion(store, candidate, rival, examples, renews=renews)
    with store.write("exclusive") as db:
        if (now := concepts.get(db, order.concept_id)) is None:
            jobs.complete(db, job, replace(order, skipped="It was removed while it trained."))
        elif now.active_model_id != active_id:
            jobs.postpone(db, job)  # The check was against a model that has been replaced.
        else:
            training_id = job.parent_id or job.id
            if versions.is_overruled(db, order.concept_id, training_id):
                row["rejection"] = "Another version was chosen after its training was asked for."
            threshold = threshold_for(now, model)
            stored = versions.add_model(db, order.concept_id, threshold=threshold, **row)
            versions.set_threshold(db, stored.id, threshold, trial.tally(threshold))
            if order.footage:
                background.note_census(db, order.concept_id, order.footage)
            if not stored.rejection:
                versions.nominate(db, stored, training_id)
            jobs.complete(db, job, replace(order, model_id=stored.id))


def _orders[Child: (SizeConcept, FitConcept)](
    training: Train, kind: type[Child], mean_size: int | None = None
) -> list[Child]:
    shared = {
        "vocabularies": training.vocabularies,
        "paid": training.paid,
        "force": training.force,
        "mean_size": mean_size,
    }
    return [kind.of(vars(plan) | shared) for plan in training.plans]


def _still_stored(store: Store, order: Order) -> Examples:
    examples = load_examples(store, order)
    return examples[np.isin(examples.shot_ids, list(places_of(store, examples.shot_ids.tolist())))]


def _load(store: Store, order: Order, training: Examples) -> tuple[dict[str, Codes], Lessons]:
    keys, names = feature_keys(order.features, order.vocabularies), training.shot_ids.tolist()
    codes = load_codes(store, all_places(store, names), keys.values())
    lessons = Lessons(
        training.positive,
        training.group_numbers,
        training.borrowed,
        np.unique([shot_of(name) for name in names], return_inverse=True)[1],
        training.bags,
        training.kinds,
        trust=np.ones(len(names)),
    )
    return {name: codes[key] for name, key in keys.items()}, lessons


def _texts(store: Store, order: Order) -> list[Description]:
    if not order.text or LANGUAGE not in order.features:
        return []
    pinned = vocabulary_of(store, feature_keys([LANGUAGE], order.vocabularies)[LANGUAGE])
    return [describe_text(pinned, order.text)]


def _train(store: Store, order: Order, training: Examples) -> tuple[Model, dict[str, int]]:
    """The model, and how many positive shots and scenes it rests on."""
    if not training.has_both_classes and (texts := _texts(store, order)):
        return model_from_text(texts[0]), {"positives": 0, "scenes": 0}
    if not training.has_both_classes and order.text:
        return blind_model(), {"positives": 0, "scenes": 0}
    training.check_trainable()
    learner = _learner(store, order, training)
    positives = set(map(shot_of, training.shot_ids[training.positive].tolist()))
    return learner.model(), {"positives": len(positives), "scenes": learner.n_scenes}


def _learner(store: Store, order: Order, training: Examples) -> Learner:
    from shotrank.learning.learner import Learner
    from shotrank.training.material import material_of

    with store.read() as db:
        row = versions.get_model(db, order.refits)
    earlier = Model.from_arrays(read_weights(store, row)) if row else None
    recipe = Method(**order.row["method"]).recipe(order.mean_size)
    codes, lessons = _load(store, order, training)
    stills = still_codes(store, feature_keys(order.features, order.vocabularies))
    material = material_of(codes, stills, _texts(store, order), order.paid)
    return Learner(material, lessons, recipe, earlier)
