"""The methods that each paper compares."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Self

from shotrank.errors import ShotrankError
from shotrank.learning.recipe import Recipe

Sets = Callable[[str], tuple[str, ...]]
"""The features of a detector set, by its name."""


@dataclass(frozen=True)
class Contender:
    """A method as a study enters it: a pool of features and a recipe, under a name.

    Attributes:
        table: The title of the table that lists it.
        against: The method that its paired test is with, if not the study's first.
        mean_keep: Whether M is the mean over concepts, as in the paper, instead of the recipe's.
        charted: Whether the chart of concepts shows it.
    """

    name: str
    features: tuple[str, ...]
    recipe: Recipe
    table: str = "Methods"
    against: str | None = None
    mean_keep: bool = False
    charted: bool = False


@dataclass(frozen=True)
class Study:
    """Methods, the baseline first, and the measures to show, the main one first."""

    title: str
    methods: tuple[Contender, ...]
    measures: tuple[str, ...] = ("MAP",)

    @property
    def features(self) -> tuple[str, ...]:
        return tuple(sorted({name for method in self.methods for name in method.features}))

    def only(self, names: Collection[str]) -> Self:
        """Keep the named methods, in any letter case, each compared with the first."""
        known = {method.name.casefold(): method for method in self.methods}
        if unknown := [name for name in names if name.casefold() not in known]:
            choices = ", ".join(method.name for method in self.methods)
            raise ShotrankError(f"Unknown method {unknown[0]!r}. Choose from: {choices}.")
        wanted = dict.fromkeys(name.casefold() for name in names)
        chosen = (
            replace(known[name], table="Methods", against=None, charted=True) for name in wanted
        )
        return replace(self, methods=tuple(chosen))


def video_study(sets: Sets) -> Study:
    """Tables III and IV of Sidiropoulos et al. (2014), then M per concept and the other means."""
    table = "Tomographs and keyframes (Table III, top)"
    methods = [
        Contender(name, sets(name), Recipe("none"), table, charted=name != "A39")
        for name in ("A13", "A25", "A37", "A39")
    ]
    for size in (25, 37):
        table = f"Selection among {size} detectors (Table III)"
        for name, selection in {
            f"G{size}a": "genetic-a",
            f"G{size}b": "genetic-b",
            f"G{size}": "genetic",
            f"R{size}": "regression",
            f"ABC{size}": "bee-colony",
            f"GA{size}": "gradient-ascent",
        }.items():
            method = Contender(name, sets(f"A{size}"), Recipe(selection), table, f"A{size}")
            methods.append(replace(method, mean_keep=selection == "genetic", charted=name == "G25"))

    proposed = [method for method in methods if method.mean_keep]

    def vary(method: Contender, suffix: str, table: str, recipe: Recipe, mean_keep: bool) -> None:
        name = f"{method.name}-{suffix}"
        methods.append(Contender(name, method.features, recipe, table, method.name, mean_keep))

    for method in proposed:
        for measure in ("q1", "q2", "q3"):
            table = "Quality measures of equations 5 to 7 (Table IV)"
            vary(method, measure, table, Recipe(f"genetic-{measure}"), True)
    for method in proposed:
        vary(method, "own-m", "M chosen for each concept", Recipe(), False)
    for fusion in ("geometric", "arithmetic"):
        vary(methods[1], fusion, "Other means than the harmonic", Recipe("none", fusion), False)
    return Study("Video tomographs and detector selection", tuple(methods))


def photo_study(sets: Sets) -> Study:
    """The three runs of Piras et al. (2012), then each of their descriptors alone."""
    features, mean = sets("imageclef"), Recipe("none", "arithmetic", "minmax")
    rules = {"mean": "arithmetic", "dynamic-mean": "dynamic-mean", "dynamic-vote": "dynamic-vote"}
    methods = [
        Contender(name, features, replace(mean, fusion=fusion), "Combination rules", charted=True)
        for name, fusion in rules.items()
    ]
    methods += [Contender(name, (name,), mean, "Single descriptors") for name in features]
    measures = ("MiAP", "GMiAP", "F1 by item", "F1 by concept", "F1 pooled", "MAP")
    return Study("Dynamic combination of photo classifiers", tuple(methods), measures)


STUDIES = {"video": video_study, "photo": photo_study}
