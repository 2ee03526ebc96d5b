"""Run a study on a collection's labels. Jobs compute its features; no model is stored."""

import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from shotrank.arrays import Codes
from shotrank.evidence.batches import Place, places_of
from shotrank.evidence.codes import code_size, feature_keys, load_codes
from shotrank.features.catalogue import detector_set, set_names, trained_on
from shotrank.flows import Train
from shotrank.learning.recipe import check_choice
from shotrank.research import studies
from shotrank.research.experiment import ConceptLabels, Results, run_experiment
from shotrank.research.studies import STUDIES, Study
from shotrank.store import jobs
from shotrank.store.store import Store
from shotrank.training.method import Method
from shotrank.training.planning import load_examples

_SHOTS_AT_ONCE = 512


def choose_study(paper: str, names: Sequence[str] = (), plain_descriptors: bool = False) -> Study:
    """A paper's study, or only the named methods: its own, or any as SET[:SELECTION[:FUSION]]."""
    check_choice("paper", paper, tuple(STUDIES))
    suffix = "-paper" if plain_descriptors else ""
    study = STUDIES[paper](lambda name: detector_set(name + suffix).features)
    if not names:
        return study
    own = {method.name.casefold() for method in study.methods}
    sets = {name.casefold() for name in set_names()}
    others = [
        _as_trained(name)
        for name in names
        if name.casefold() not in own and name.casefold().split(":")[0] in sets
    ]
    return replace(study, methods=(*study.methods, *others)).only(names)


def run_study(
    store: Store,
    study: Study,
    job_id: int,
    seed: int = 0,
    on_step: Callable[[int, int], None] = lambda done, total: None,
) -> Results:
    """Compare the methods on the labels that a finished job froze and described.

    The job is a training job whose payload names the study's `features`.
    """
    with store.read() as db:
        training = jobs.get(db, Train, job_id) or Train()
    examples = {plan.concept: load_examples(store, plan) for plan in training.plans}
    wanted = sorted({name for own in examples.values() for name in own.shot_ids.tolist()})
    places = places_of(store, wanted)
    shot_ids = np.array(list(places), str)
    groups = np.array(sorted({name for own in examples.values() for name in own.groups.tolist()}))

    labels = {}
    for concept, frozen in examples.items():
        own = frozen[np.isin(frozen.shot_ids, shot_ids)]
        rows, numbers = shot_ids.searchsorted(own.shot_ids), groups.searchsorted(own.groups)
        labels[concept] = ConceptLabels(rows, own.positive, numbers, own.held_out)

    keys = feature_keys(study.features, training.vocabularies) if places else {}
    with tempfile.TemporaryDirectory(prefix="shotrank-") as folder:
        codes = _spool(store, list(places.values()), keys, Path(folder))
        return run_experiment(
            study, codes, labels, trained_on(keys), seed, on_step, dict(training.skipped)
        )


def _as_trained(name: str) -> studies.Contender:
    detectors, _, rest = name.partition(":")
    selection, _, fusion = rest.lower().partition(":")
    method = Method(detectors, selection, fusion)
    return studies.Contender(name, method.features, method.recipe())


def _spool(
    store: Store, places: Sequence[Place], keys: dict[str, str], folder: Path
) -> dict[str, Codes]:
    """Gather each feature in a file, since all of them together may not fit in memory."""
    codes: dict[str, Codes] = {
        name: np.memmap(folder / name, np.int8, "w+", shape=(len(places), code_size(store, key)))
        for name, key in keys.items()
    }
    for start in range(0, len(places), _SHOTS_AT_ONCE):
        rows = slice(start, start + _SHOTS_AT_ONCE)
        loaded = load_codes(store, places[rows], keys.values())
        for name, key in keys.items():
            codes[name][rows] = loaded[key]
    return codes
