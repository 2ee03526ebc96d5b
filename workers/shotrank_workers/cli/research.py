"""Commands that compare methods and score runs."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from shotrank_workers.cli.common import open_collection, progress_bar
from shotrank_workers.cli.output import Format, FormatOption, note, show, show_json
from shotrank_workers.cli.training import ConceptNames

app = typer.Typer()

Depth = Annotated[int, typer.Option(min=1, help="How many ranks count.")]


@app.command()
def experiment(
    concepts: ConceptNames = None,
    paper: Annotated[
        str, typer.Option(help="Whose methods and measures: video or photo.")
    ] = "video",
    method: Annotated[
        list[str] | None,
        typer.Option(
            help="Only this one: a name from the paper, or SET[:SELECTION[:FUSION]]. "
            "Repeat it; the first is the baseline."
        ),
    ] = None,
    motion: Annotated[
        list[str] | None, typer.Option(help="A concept to report as one of motion. Repeat it.")
    ] = None,
    plain_descriptors: Annotated[
        bool, typer.Option("--plain-descriptors", help="The papers' own: no PCA or square roots.")
    ] = False,
    output: Annotated[Path, typer.Option("--output", "-o", help="A folder.")] = Path("experiment"),
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Compare methods on the hold-out labels, and write a report. No model changes."""
    from shotrank.research.collection_study import choose_study
    from shotrank.research.report import write_report
    from shotrank.research.summary import Summary

    study = choose_study(paper.lower(), method or (), plain_descriptors)
    collection = open_collection()
    moving = [collection.concepts.get(name).name for name in motion or ()]
    output.mkdir(parents=True, exist_ok=True)  # A bad folder should not wait for hours to show.
    compare = collection.prepare_experiment(study, *(concepts or ()))
    with progress_bar() as update:
        results = compare(seed, partial(update, "Comparing methods"))
        summary = Summary(results, moving, seed)
        page = write_report(summary, output)
    show(row for row in summary.method_rows() if row["measure"] == summary.measures[0])
    for concept, reason in results.skipped.items():
        note(f"Skipped {concept}. {reason}")
    note(f"Wrote {page} and the CSV files beside it.")


@app.command()
def xinfap(
    qrels: Annotated[Path, typer.Argument(help="Judgements, plain or .gz.")],
    run: Annotated[Path, typer.Argument(help="Results in trec_eval's format, plain or .gz.")],
    depth: Depth = 2000,
    form: FormatOption = Format.TABLE,
) -> None:
    """Score a run by extended inferred AP, as TRECVID does."""
    from shotrank.formats.trecvid import read_qrels, read_run
    from shotrank.research.xinfap import score_run

    score = score_run(read_qrels(qrels), read_run(run), depth)
    if form == Format.JSON:
        show_json(score)
    else:
        rows = [*score.topics.items(), ("all", score.mean)]
        show(({"topic": topic, "xinfap": value} for topic, value in rows), form)
