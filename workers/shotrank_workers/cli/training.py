"""Commands that train and evaluate."""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from shotrank.formats.fields import Meta, read_pairs
from shotrank_workers.cli.common import MetaOption, NoWait, open_collection, report
from shotrank_workers.cli.footage import Sources, counting, wait_for_ingest
from shotrank_workers.cli.labels import report_import
from shotrank_workers.cli.output import Format, FormatOption, note, show

if TYPE_CHECKING:
    from shotrank import Collection
    from shotrank.api.training import Training

app = typer.Typer()

ConceptNames = Annotated[list[str] | None, typer.Argument(help="By default, all.")]
Detectors = Annotated[
    str | None, typer.Option(help="default, neural, A13, A25, A37, A39, imageclef, or a package's.")
]
Selection = Annotated[str | None, typer.Option(help="genetic, none, or another of the papers'.")]
Fusion = Annotated[
    str | None,
    typer.Option(help="harmonic, geometric, arithmetic, odds, dynamic-mean or dynamic-vote."),
]
Keep = Annotated[
    str | None,
    typer.Option(metavar="N|mean", help="Detectors to select. By default, chosen per concept."),
]
Force = Annotated[bool, typer.Option("--force", help="Promote even a model that does worse.")]

_BEST_SHOWN = 3


@app.command()
def run(
    sources: Sources,
    labels: Annotated[
        Path | None, typer.Option(help="CSV, .xlsx, or a folder with one per concept.")
    ] = None,
    texts: Annotated[
        list[str] | None,
        typer.Option("--text", help="Rank by a description. Repeat it for more. Needs `neural`."),
    ] = None,
    detectors: Detectors = None,
    selection: Selection = None,
    fusion: Fusion = None,
    keep: Keep = None,
    force: Force = False,
    pairs: MetaOption = None,
) -> None:
    """Ingest, import labels and train; then show each concept's AP and best shots."""
    if not labels and not texts:
        raise typer.BadParameter("give --labels FILE, or --text DESCRIPTION if you have no labels")
    options = {"detectors": detectors, "selection": selection, "fusion": fusion}
    meta = read_pairs(pairs or ())
    collection = open_collection()
    complete = run_everything(
        collection, sources, labels, texts or (), meta, **options, keep=_size(keep), force=force
    )
    best = [
        shot
        for concept in collection.concepts.list()
        for shot in collection.top(concept.name, _BEST_SHOWN)
    ]
    print()
    show(best, columns=["concept", "rank", "score", "start_s", "end_s", "source"])
    if not complete:
        raise typer.Exit(1)


@app.command()
def train(
    concepts: ConceptNames = None,
    detectors: Detectors = None,
    selection: Selection = None,
    fusion: Fusion = None,
    keep: Keep = None,
    force: Force = False,
    new_vocabularies: Annotated[
        bool, typer.Option("--new-vocabularies", help="Learn them again from today's footage.")
    ] = False,
    no_wait: NoWait = False,
) -> None:
    """Train concepts, and promote each new model that is no worse than the active one."""
    collection = open_collection()
    job_id = collection.train(
        *(concepts or ()),
        detectors=detectors,
        selection=selection,
        fusion=fusion,
        keep=_size(keep),
        force=force,
        new_vocabularies=new_vocabularies,
        wait=False,
    ).job_id
    if no_wait:
        note(f"Queued job {job_id} for `shotrank worker`.")
        return
    finish_training(collection, job_id)


@app.command()
def evaluate(concepts: ConceptNames = None, form: FormatOption = Format.TABLE) -> None:
    """Show the active models' AP, precision and recall on today's hold-out labels."""
    results = open_collection().evaluate(*(concepts or ()))
    show(results, form)
    if not results:
        note("No concept has a model yet. Run `shotrank train`.")
    elif form == Format.TABLE:
        _show_mean([result.ap for result in results])


def run_everything(
    collection: Collection,
    sources: Sequence[str],
    labels: Path | None,
    texts: Sequence[str] = (),
    meta: Meta | None = None,
    **options: Any,
) -> bool:
    """The main job. Returns whether every source could be read."""
    from shotrank.api.training import check_options
    from shotrank.formats.labels import read_labels

    # A slip in the options or the labels should not wait for hours of ingest to show.
    check_options(collection.store, options)
    label_file = labels and read_labels(labels)
    described = collection.concepts.add_texts(texts, wait=False) if texts else None
    if described:  # First, so that each video is ranked on its way in.
        finish_training(collection, described)
    ingestion = collection.ingest(sources, meta=meta, wait=False)
    with counting(ingestion.left_out):
        complete = wait_for_ingest(collection, ingestion.job_ids, words=False)
        if label_file:
            report_import(collection.labels.import_labels(label_file))
            finish_training(collection, collection.train(**options, wait=False).job_id)
        return report(collection.jobs.wait_for_words(ingestion.job_ids)) and complete


def finish_training(collection: Collection, job_id: int) -> None:
    collection.jobs.finish(job_id)
    training = collection.training(job_id)
    _show_training(training)
    if not training.models:
        raise typer.Exit(1)


def _show_training(training: Training) -> None:
    rows = (vars(model) | {"detectors": len(model.detectors)} for model in training.models)
    show(
        rows,
        columns=["concept", "version", "state", "detectors", "holdout_ap", "positives", "scenes"],
    )
    _show_mean([model.holdout_ap for model in training.models])
    for model in training.models:
        if model.scenes in (1, 2):
            note(
                f"{model.concept} rests on {('one scene', 'two scenes')[model.scenes - 1]}. "
                "Positives from other places would help it most."
            )
        if model.reason:
            note(f"Kept version {model.version} of {model.concept} aside. {model.reason}")
    for concept, reason in training.skipped.items():
        note(f"Skipped {concept}. {reason}")
    for remark in training.notes:
        note(remark)


def _show_mean(precisions: Sequence[float | None]) -> None:
    if known := [ap for ap in precisions if ap is not None]:
        print(f"Mean AP {fmean(known):.3f} over {len(known)} concepts")


def _size(keep: str | None) -> int | Literal["mean"] | None:
    if keep is None or keep.isdecimal():
        return int(keep) if keep else None
    if keep != "mean":
        raise typer.BadParameter("give a number or 'mean'", param_hint="--keep")
    return "mean"
