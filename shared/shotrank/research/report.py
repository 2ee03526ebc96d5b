"""Writes an experiment as CSV files and one self-contained HTML page."""

import base64
import io
import warnings
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, StrictUndefined
from matplotlib import rc_context
from matplotlib.figure import Figure

from shotrank.formats.tables import write_csv
from shotrank.research.figures import draw_figures
from shotrank.research.intervals import RESAMPLES
from shotrank.research.reliability import Bin
from shotrank.research.summary import DEPTH, Summary


def write_report(summary: Summary, folder: Path) -> Path:
    """Write into `folder`, and return the page's path."""
    folder.mkdir(parents=True, exist_ok=True)
    estimate = ["measure", "value", "low", "high"]
    for name, rows, columns in [
        ("methods", summary.method_rows(), ["method", *estimate, "detectors"]),
        (
            "concepts",
            summary.concept_rows(),
            ["method", "concept", "motion", "positives", *estimate, "features"],
        ),
        ("pairs", summary.pair_rows(), ["method", "against", *estimate, "p"]),
        ("sizes", summary.sweep_rows(), ["method", "detectors", "measure", "value"]),
        (
            "reliability",
            summary.reliability_rows(),
            ["method", *Bin._fields, "share", "calibration_error"],
        ),
    ]:
        with (folder / f"{name}.csv").open("w", encoding="utf-8", newline="") as out:
            write_csv(rows, columns, out)

    template = files("shotrank.research").joinpath("report.html").read_text("utf-8")
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    html = environment.from_string(template).render(
        summary=summary,
        study=summary.results.study,
        figures=[(caption, _data_url(figure)) for caption, figure in draw_figures(summary)],
        depth=DEPTH,
        resamples=RESAMPLES,
    )
    page = folder / "report.html"
    page.write_text(html, "utf-8")
    return page


def _data_url(figure: Figure) -> str:
    image = io.BytesIO()
    # The browser draws the text, so a concept's script need not be in matplotlib's font.
    with (
        rc_context({"svg.fonttype": "none", "svg.hashsalt": "shotrank"}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(image, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(image.getvalue()).decode()
