"""Trains every method of a study on the same labels, and scores the same held-out shots."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from shotrank.arrays import Codes, Flags, Floats, Integers
from shotrank.errors import ShotrankError
from shotrank.learning.candidates import Candidates
from shotrank.learning.pool import fit_pool
from shotrank.learning.quality import best_subset_size, mean_size
from shotrank.learning.recipe import Recipe
from shotrank.learning.scoring import Bank, Panel
from shotrank.learning.training import select_model
from shotrank.research.studies import Contender, Study


@dataclass(frozen=True, eq=False)
class ConceptLabels:
    """One concept's labelled shots, as rows of the codes. Group numbers hold across concepts."""

    rows: Integers
    positive: Flags
    groups: Integers
    held_out: Flags


@dataclass(frozen=True, eq=False)
class Outcome:
    """What one method made of one concept's held-out shots."""

    features: tuple[str, ...]
    scores: Floats
    decided: Flags


@dataclass(frozen=True, eq=False)
class Results:
    """Lists of outcomes follow the order of `labels`.

    Attributes:
        outcomes: By method.
        sweeps: For the methods that use the full genetic selection, the outcomes at M = 1, 2, ...
        skipped: Why each concept that is not in `labels` was left out.
    """

    study: Study
    labels: dict[str, ConceptLabels]
    outcomes: dict[str, list[Outcome]]
    sweeps: dict[str, list[list[Outcome]]]
    skipped: dict[str, str]


def run_experiment(
    study: Study,
    codes: Mapping[str, Codes],
    labels: Mapping[str, ConceptLabels],
    trained_on: Mapping[str, str] = {},
    seed: int = 0,
    on_step: Callable[[int, int], None] = lambda done, total: None,
    skipped: Mapping[str, str] = {},
) -> Results:
    """Fit each concept's pool once, and run each method's selection and fusion on it.

    Args:
        on_step: Told how many of the concepts, and then of the methods, are done.
        skipped: Why other concepts were left out already.
    """
    trials, skipped, steps = {}, dict(skipped), len(labels) + len(study.methods)
    for done, (concept, own) in enumerate(labels.items(), start=1):
        try:
            trials[concept] = _Trial(study, codes, own, trained_on, seed)
        except ShotrankError as error:
            skipped[concept] = str(error)
        on_step(done, steps)
    if not trials:
        reasons = [f"{concept}: {reason}" for concept, reason in skipped.items()]
        raise ShotrankError("\n  ".join(["No concept has enough labels to compare on.", *reasons]))

    outcomes, sweeps, swept = {}, {}, set()
    for done, method in enumerate(study.methods, start=len(labels) + 1):
        keep = method.recipe.keep
        if method.mean_keep:
            keep = mean_size(best_subset_size(it.candidates(method)) for it in trials.values())
        outcomes[method.name] = [trial.run(method, keep) for trial in trials.values()]
        if method.recipe.selection == "genetic" and _search_key(method) not in swept:
            swept.add(_search_key(method))
            sweeps[method.name] = [
                [trial.run(method, size + 1) for trial in trials.values()]
                for size in range(len(method.features))
            ]
        on_step(done, steps)
    return Results(study, {name: labels[name] for name in trials}, outcomes, sweeps, skipped)


def _search_key(method: Contender) -> tuple[tuple[str, ...], Recipe]:
    return method.features, replace(method.recipe, selection="genetic", keep=None)


class _Trial:
    """One concept's fitted pool, and its margins on the held-out shots."""

    def __init__(
        self,
        study: Study,
        codes: Mapping[str, Codes],
        labels: ConceptLabels,
        trained_on: Mapping[str, str],
        seed: int,
    ) -> None:
        for kind, judged in (("positive", labels.positive), ("negative", ~labels.positive)):
            if not np.any(judged & labels.held_out):
                raise ShotrankError(f"No {kind} is held out. Mark some as `test`.")
        train = ~labels.held_out
        positive, groups = labels.positive[train], labels.groups[train]
        training = _Rows(codes, study.features, labels.rows[train])
        self._pool = fit_pool(training, positive, groups, seed, trained_on)
        self._columns = {own.feature: at for at, own in enumerate(self._pool.detectors)}
        held_out = _Rows(codes, study.features, labels.rows[labels.held_out])
        self._margins = Bank(self._pool.detectors).margins(held_out)
        self._candidates = {
            (features, recipe): Candidates(self._pool.only(features), replace(recipe, seed=seed))
            for features, recipe in set(map(_search_key, study.methods))
        }

    def candidates(self, method: Contender) -> Candidates:
        return self._candidates[_search_key(method)]

    def run(self, method: Contender, keep: int | None) -> Outcome:
        model = select_model(self.candidates(method), method.recipe.selection, keep)
        margins = self._margins[:, [self._columns[feature] for feature in model.features]]
        scores = Panel([model]).fuse(margins)[:, 0]
        selected = tuple(detector.feature for detector in model.detectors if detector.share)
        return Outcome(selected, scores, scores >= model.threshold)


class _Rows(Mapping[str, Codes]):
    """Some rows of some features, copied one feature at a time."""

    def __init__(self, codes: Mapping[str, Codes], features: Iterable[str], rows: Integers) -> None:
        self._codes, self._features, self._rows = codes, tuple(features), rows

    def __getitem__(self, feature: str) -> Codes:
        return self._codes[feature][self._rows]

    def __iter__(self) -> Iterator[str]:
        return iter(self._features)

    def __len__(self) -> int:
        return len(self._features)
