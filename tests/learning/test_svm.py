import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

from benchmarks.planted import planted_codes
from shotrank.learning import svm
from shotrank.learning.folds import assign_folds


@pytest.mark.parametrize("size", [16, 600])
def test_margins_match_liblinear(size, monkeypatch):
    monkeypatch.setattr(svm, "TOLERANCE", 1e-4)
    monkeypatch.setattr(svm, "MOST_EPOCHS", 2000)
    positive = np.arange(200) % 8 == 0
    [codes] = planted_codes(positive, {"feature": 2.0}, size).values()
    points, rows = svm.Points(codes), np.arange(200)
    centred = normalize(codes) - normalize(codes).mean(axis=0)
    ready = centred / np.sqrt((centred**2).sum(axis=1).mean())
    peer = LinearSVC(C=svm.COST, class_weight="balanced", tol=1e-8).fit(ready, positive)

    plane = points.fit(rows, positive, np.random.default_rng(0))

    assert points.margins(plane, rows) == pytest.approx(peer.decision_function(ready), abs=2e-3)


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 5)), min_size=4), st.integers(0, 9))
def test_groups_stay_whole_and_every_fold_leaves_both_classes(labels, seed):
    positive, groups = map(np.array, zip(*labels, strict=True))
    assume(len(set(groups[positive])) >= 2 and len(set(groups[~positive])) >= 2)

    folds = assign_folds(positive, groups, seed)

    assert all(len(set(folds[groups == group])) == 1 for group in groups)
    assert all(set(positive[folds != fold]) == {False, True} for fold in range(folds.max() + 1))


def test_folds_share_out_a_rare_class_evenly():
    positive = np.arange(400) < 8

    folds = assign_folds(positive, np.arange(400), seed=0)

    assert np.bincount(folds[positive]).tolist() == [2, 2, 2, 2]
    assert np.bincount(folds).tolist() == [100, 100, 100, 100]
