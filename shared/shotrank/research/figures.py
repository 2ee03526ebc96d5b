"""The papers' figures and reliability plots, drawn from an experiment."""

from collections import Counter
from collections.abc import Iterator

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from shotrank.research.reliability import calibration_error
from shotrank.research.simulation import DETECTOR_APS, PRIORS, chance_of_gain
from shotrank.research.studies import Contender
from shotrank.research.summary import Summary

WIDTH_IN = 10
GREATEST_RATIO = 4
PLOTS_IN_A_ROW = 4


def draw_figures(summary: Summary) -> Iterator[tuple[str, Figure]]:
    """Each figure that the study's methods allow, with its caption."""
    methods = summary.results.study.methods
    charted = [method.name for method in methods if method.charted] or [methods[0].name]
    stars = "; * marks motion" if summary.motion.any() else ""
    yield f"Each concept, with 95% intervals{stars}", _concepts(summary, charted)
    yield (
        "Reliability: the share of positives by score, over all concepts, with the shots in each "
        "bin. Scores that are chances lie on the diagonal",
        _reliability(summary, charted),
    )

    genetic = [method for method in methods if method.name in summary.results.sweeps]
    if not genetic:
        return
    rivals = [
        method.name
        for method in methods
        if method.features == genetic[0].features
        and method.recipe.fusion == genetic[0].recipe.fusion
        and not method.recipe.selection.startswith("genetic")
    ]
    if rivals:
        caption = f"AP of {genetic[0].name} over that of each rival, by concept (Figure 6)"
        yield caption, _ratios(summary, genetic[0].name, rivals)
    yield "MAP by the number of detectors kept (Figure 7)", _sweeps(summary)
    yield f"How often {genetic[-1].name} keeps a detector (Figure 8)", _usage(summary, genetic[-1])
    yield (
        "Simulated chance that the mean of two detectors beats the better one: white is 1, black "
        "0, a dot above one half, and blue an AP below that of guessing (Figure 3)",
        _simulation(),
    )


def _panels(height_in: float, rows: int = 1, columns: int = 1) -> tuple[Figure, list[Axes]]:
    figure = Figure((WIDTH_IN, height_in), layout="constrained")
    return figure, list(figure.subplots(rows, columns, squeeze=False).flat)


def _concepts(summary: Summary, methods: list[str]) -> Figure:
    order = np.argsort([own.value for own in summary.precisions[methods[0]]])
    figure, [axes] = _panels(1.2 + len(order) * (0.1 + 0.09 * len(methods)))
    thickness = 0.8 / len(methods)
    for at, method in enumerate(methods):
        estimates = [summary.precisions[method][concept] for concept in order]
        heights = np.arange(len(order)) + 0.4 - (at + 0.5) * thickness
        axes.barh(heights, [own.value for own in estimates], thickness, label=method)
        low, high = np.array([own.interval for own in estimates]).T
        axes.hlines(heights, low, high, color="0.2", linewidth=0.7)
    names = [summary.concepts[at][:40] + (" *" if summary.motion[at] else "") for at in order]
    axes.set_yticks(range(len(order)), names, parse_math=False)
    axes.set(
        xlabel=summary.measures[0].removeprefix("M"), xlim=(0, 1), ylim=(-0.6, len(order) - 0.4)
    )
    figure.legend(loc="outside upper center", ncols=4, frameon=False)
    return figure


def _reliability(summary: Summary, methods: list[str]) -> Figure:
    rows = -(-len(methods) // PLOTS_IN_A_ROW)
    figure, panels = _panels(3.2 * rows, rows, PLOTS_IN_A_ROW)
    for axes, method in zip(panels, methods, strict=False):
        bins = summary.reliability(method)
        axes.axline((0, 0), slope=1, color="0.2", linestyle=":")
        axes.plot([own.mean_score for own in bins], [own.share for own in bins], marker="o")
        for own in bins:
            middle = (own.low + own.high) / 2
            axes.text(middle, 1.06, f"{own.shots:,}", rotation=90, ha="center", size="small")
        axes.set_title(f"{method}\ncalibration error {calibration_error(bins):.3f}", size="medium")
        axes.set(xlabel="score", xlim=(-0.03, 1.03), ylim=(-0.03, 1.35))
        axes.set_yticks(np.linspace(0, 1, 6))
    for axes in panels[len(methods) :]:
        axes.set_axis_off()
    figure.supylabel("share of positives", size="medium")
    return figure


def _ratios(summary: Summary, method: str, rivals: list[str]) -> Figure:
    figure, panels = _panels(2.8, columns=len(rivals))
    for axes, rival in zip(panels, rivals, strict=True):
        ours, theirs = (
            np.array([own.value for own in summary.precisions[name]]) + 1e-9
            for name in (method, rival)
        )
        ratios = np.sort(np.minimum(ours / theirs, GREATEST_RATIO))[::-1]
        axes.plot(np.arange(len(ratios)) + 1, ratios, marker=".")
        axes.axhline(1, color="0.2", linestyle=":")
        wins = f"ahead on {np.sum(ratios > 1)}, behind on {np.sum(ratios < 1)}"
        axes.set(title=f"{method} / {rival}", xlabel=wins)
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        axes.sharey(panels[0])
    panels[0].autoscale(axis="y")
    return figure


def _sweeps(summary: Summary) -> Figure:
    figure, [axes] = _panels(3.2)
    for method in summary.results.sweeps:
        means = summary.sweep(method)
        kept = summary.detectors(method)
        [line] = axes.plot(np.arange(len(means)) + 1, means, marker=".", label=method)
        axes.axvline(kept, color=line.get_color(), linestyle=":", label=f"chosen: {kept:.3g}")
    axes.set(xlabel="detectors kept, M", ylabel="MAP")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.legend(frameon=False)
    return figure


def _usage(summary: Summary, method: Contender) -> Figure:
    uses = Counter(name for own in summary.results.outcomes[method.name] for name in own.features)
    features = sorted(method.features, key=uses.__getitem__)
    views = sorted({feature.split("-")[0] for feature in features})
    figure, [axes] = _panels(1 + 0.18 * len(features))
    colours = [f"C{views.index(feature.split('-')[0])}" for feature in features]
    axes.barh(features, [uses[feature] for feature in features], color=colours)
    axes.set(xlabel=f"concepts, of {len(summary.concepts)}", ylim=(-0.6, len(features) - 0.4))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return figure


def _simulation() -> Figure:
    figure, panels = _panels(6.6, 2, 3)
    greys = colormaps["gray"].with_extremes(bad="#d6e4f0")
    for axes, prior in zip(panels, PRIORS, strict=True):
        chances = chance_of_gain(prior)
        axes.pcolormesh(DETECTOR_APS, DETECTOR_APS, chances, cmap=greys, vmin=0, vmax=1)
        rows, columns = np.nonzero(chances > 0.5)
        axes.plot(DETECTOR_APS[columns], DETECTOR_APS[rows], "k.", markersize=3)
        axes.set(title=f"{prior:.0%} positive", aspect="equal")
        axes.invert_yaxis()
    figure.supxlabel("AP of one detector")
    figure.supylabel("AP of the other")
    return figure
