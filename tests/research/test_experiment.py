import csv
from dataclasses import replace

import numpy as np
import pytest

from benchmarks.planted import planted_codes, train_model
from shotrank.errors import ShotrankError
from shotrank.learning.recipe import Recipe
from shotrank.learning.scoring import Scorer
from shotrank.research.experiment import ConceptLabels, run_experiment
from shotrank.research.reliability import calibration_error, reliability
from shotrank.research.report import write_report
from shotrank.research.studies import photo_study, video_study
from shotrank.research.summary import Summary

STRENGTHS = {"keyframe-a": 1, "keyframe-b": 1, "ch-a": 2, "cv-a": 2, "ch-noise": 0}
SETS = {
    "A13": ("keyframe-a", "keyframe-b"),
    "A25": ("keyframe-a", "keyframe-b", "ch-a", "cv-a"),
    "A37": tuple(STRENGTHS),
    "A39": ("keyframe-a", "keyframe-b", "late-a"),
    "imageclef": ("keyframe-a", "ch-a", "cv-a"),
}
ROWS = np.arange(360)
CLASSES, GROUPS, HELD_OUT = ROWS % 4, ROWS // 3, ROWS >= 240
AWKWARD = "=<b>$\\x$ 猫"
LABELS = {
    name: ConceptLabels(ROWS, at == CLASSES, GROUPS, HELD_OUT)
    for at, name in enumerate(["run", AWKWARD])
}


@pytest.fixture(scope="module")
def codes():
    codes = planted_codes(CLASSES, STRENGTHS)
    return {**codes, "late-a": codes["keyframe-a"]}


@pytest.fixture(scope="module")
def video(codes):
    labels = {**LABELS, "rare": ConceptLabels(ROWS, ROWS == 0, GROUPS, HELD_OUT)}
    results = run_experiment(video_study(SETS.get), codes, labels, {"late-a": "keyframe-a"})
    return Summary(results, motion=["run"])


def read(path):
    return list(csv.DictReader(path.read_text("utf-8").splitlines()))


def test_a_method_scores_as_the_production_model_would(video, codes):
    training = {feature: codes[feature][~HELD_OUT] for feature in SETS["A25"]}
    model = train_model(training, CLASSES[~HELD_OUT] == 0, GROUPS[~HELD_OUT], Recipe())

    expected = Scorer([model]).score(codes)[HELD_OUT, 0]

    assert np.array_equal(video.results.outcomes["G25-own-m"][0].scores, expected)


def test_held_out_labels_never_reach_training(video, codes):
    flipped = {name: replace(own, positive=own.positive ^ HELD_OUT) for name, own in LABELS.items()}

    results = run_experiment(video_study(SETS.get).only(["g25"]), codes, flipped)

    assert np.array_equal(
        results.outcomes["G25"][0].scores, video.results.outcomes["G25"][0].scores
    )


def test_the_planted_gain_is_found_and_significant(video):
    gain = video.means["A25"]["MAP"] - video.means["A13"]["MAP"]

    assert gain.interval[0] > 0.1
    assert gain.p_value < 0.01
    assert video.means["A25"]["MAP, motion"].value == video.precisions["A25"][0].value


def test_the_sweep_of_m_passes_through_the_chosen_size_and_ends_at_the_whole_pool(video):
    sweep = video.sweep("G25")

    assert sweep[int(video.detectors("G25")) - 1] == pytest.approx(video.means["G25"]["MAP"].value)
    assert sweep[-1] == pytest.approx(video.means["A25"]["MAP"].value)


def test_the_video_report_is_self_contained_and_keeps_names_as_text(video, tmp_path):
    page = write_report(video, tmp_path).read_text("utf-8")

    assert page.count('<img src="data:') == page.count("<img") == 6
    assert "http" not in page
    assert "<b>rare</b>: No positive is held out" in page
    assert {row["concept"] for row in read(tmp_path / "concepts.csv")} == {"run", f"'{AWKWARD}"}
    assert len(read(tmp_path / "sizes.csv")) == 4 + 5
    bins = [row for row in read(tmp_path / "reliability.csv") if row["method"] == "A25"]
    assert sum(int(row["shots"]) for row in bins) == 2 * HELD_OUT.sum()
    assert sum(int(row["positives"]) for row in bins) == (HELD_OUT & (CLASSES < 2)).sum()


def test_chances_are_reliable_and_other_scores_are_not():
    rng = np.random.default_rng(0)
    chances = np.append(rng.random(20_000), [0, 1])
    positive = rng.random(len(chances)) < chances

    true, timid = (reliability(positive, scores) for scores in (chances, chances / 2))

    assert [own.share for own in true] == pytest.approx(np.arange(0.05, 1, 0.1), abs=0.03)
    assert calibration_error(true) < 0.015
    assert calibration_error(timid) == pytest.approx(0.25, abs=0.01)
    assert [own.high for own in timid] == [0.1, 0.2, 0.3, 0.4, 0.5, 0.6]


def test_the_photo_report_has_the_imageclef_measures(codes, tmp_path):
    write_report(Summary(run_experiment(photo_study(SETS.get), codes, LABELS)), tmp_path)

    rows = [row for row in read(tmp_path / "methods.csv") if row["method"] == "dynamic-mean"]
    assert {"MiAP", "GMiAP", "F1 by item"} <= {row["measure"] for row in rows}
    assert all(0 < float(row["low"]) < float(row["value"]) < float(row["high"]) for row in rows)


def test_an_unknown_method_lists_the_known_ones():
    with pytest.raises(ShotrankError, match=r"'G99'.*A13, A25"):
        video_study(SETS.get).only(["G99"])
