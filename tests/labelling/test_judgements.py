"""What labels mean."""

import io

import pytest

from shotrank import ShotrankError
from shotrank.training.judgements import Judgements, is_held_out_by_lot
from tests.shelf import Shelf

TRAINING = [name for name in "abcdefghijklmnopqrstuvwxyz" if not is_held_out_by_lot(name)]
HELD_OUT = next(name for name in "abcdefghijklmnopqrstuvwxyz" if is_held_out_by_lot(name))
A, B, C, D, E = TRAINING[:5]


@pytest.fixture
def shelf(collection):
    shelf = Shelf(collection)
    for name in (A, B, C, D, HELD_OUT):
        shelf.add(name)
    shelf.add("long", 12)
    return shelf


@pytest.mark.parametrize(
    ("start_s", "end_s", "shots"),
    [(50, 249, [0, 1]), (51, 250, [1, 2]), (95, 110, [1]), (1150, None, [11])],
)
def test_a_range_labels_shots_that_it_half_covers_or_else_the_nearest(shelf, start_s, end_s, shots):
    shelf.label(("long", "cat", True, start_s, end_s))

    assert shelf.verdicts("cat") == {f"long{at}": True for at in shots}


def test_a_whole_video_is_negative_for_its_files_other_concepts_only(shelf):
    shelf.label(
        (A, "cat"), (B, "dog"), ("long", "dog", True, 0, 100), (C, None, False), exhaustive=True
    )
    shelf.label((D, "bird"), exhaustive=True)

    assert shelf.verdicts("cat") == {f"{A}0": True, f"{B}0": False, f"{C}0": False}
    assert shelf.verdicts("bird") == {f"{D}0": True, f"{C}0": False}


def test_explicit_beats_implied_and_then_the_newest_wins(shelf):
    shelf.label((A, "cat"), (B, "cat"))
    shelf.label((B, "CAT", False))
    shelf.label((A, "dog"), (C, "cat"), exhaustive=True)

    assert shelf.verdicts("cat") == {f"{A}0": True, f"{B}0": False, f"{C}0": True}


def test_undo_restores_what_a_label_overruled(shelf):
    shelf.label((A, "cat"))
    label_id = shelf.collection.labels.add(f"{A}0", "cat", positive=False)
    assert shelf.verdicts("cat") == {f"{A}0": False}

    shelf.collection.labels.undo(label_id)

    assert shelf.verdicts("cat") == {f"{A}0": True}


def test_replace_forgets_the_earlier_labels_of_listed_videos(shelf):
    shelf.label((A, "cat"), (B, "cat"))
    shelf.label((A, "dog"), replace=True)

    assert shelf.verdicts("cat") == {f"{B}0": True}


def test_groups_of_identical_files_merge_and_test_wins(shelf):
    shelf.add("copy", content=A)
    shelf.label(
        (A, "cat", True, None, None, "one", "train"),
        (B, "cat", True, None, None, "one", "train"),
        ("copy", "dog", True, None, None, "two", "test"),
        (C, "cat", True, None, None, "three", None),
    )

    examples = shelf.examples("cat")
    assert examples.shot_ids[examples.held_out].tolist() == [f"{A}0", f"{B}0"]


def test_a_stable_fifth_is_held_out_only_if_three_groups_remain(shelf):
    shelf.label((A, "cat"), (B, "cat"), (HELD_OUT, "cat"))
    assert not shelf.examples("cat").held_out.any()
    shelf.examples("cat").check_comparable()

    shelf.label((C, "cat"))

    examples = shelf.examples("cat")
    assert examples.shot_ids[examples.held_out].tolist() == [f"{HELD_OUT}0"]


def test_one_long_video_trains_in_five_minute_blocks(shelf):
    shelf.label(*(("long", "cat", True, start_s, start_s + 100) for start_s in (0, 100, 300)))
    with pytest.raises(ShotrankError, match=r"positive labels in 3 groups.*has them in 2"):
        shelf.examples("cat").check_comparable()

    shelf.label(("long", "cat", True, 600, 700))

    shelf.examples("cat").check_comparable()


def test_negatives_and_vocabularies_never_come_from_test_footage(shelf):
    shelf.label((A, "cat"), (B, "cat"), (C, "cat"), ("long", "dog", True, 0, 100, "g", "test"))

    examples = shelf.examples("cat")
    with shelf.collection.store.read() as db:
        sample = Judgements(db).sample(held_out=[])

    assert set(examples.shot_ids[examples.borrowed]) <= {f"{D}0", f"{HELD_OUT}0"}
    assert f"{D}0" in examples.shot_ids[examples.borrowed]
    assert sorted(sample) == [f"{name}0" for name in (A, B, C, D)]


def test_an_export_says_the_same_in_another_collection(shelf, open_collection, tmp_path):
    shelf.label((A, "cat"), (B, "=dog"), (B, "cat"), (C, None, False), exhaustive=True)
    shelf.label(("long", "cat", True, 100, 300, "g", "test"), (A, "cat", False))
    shelf.collection.labels.export(text := io.StringIO())
    (tmp_path / "labels.csv").write_text(text.getvalue())
    other = Shelf(open_collection("other"))
    for name, n_shots in [(A, 1), (B, 1), (C, 1), ("long", 12)]:
        other.add(name, n_shots)

    other.collection.labels.import_file(tmp_path / "labels.csv")

    for concept in ("cat", "=dog"):
        assert other.examples(concept).digest() == shelf.examples(concept).digest()


def test_an_import_that_names_missing_footage_imports_nothing(shelf, tmp_path):
    (tmp_path / "labels.csv").write_text(f"path,concept\n/nowhere/{A},cat\ngone.mp4,cat\n")

    with pytest.raises(ShotrankError, match=r"line 3: .*gone\.mp4: No such file"):
        shelf.collection.labels.import_file(tmp_path / "labels.csv")

    assert shelf.collection.concepts.list() == []


@pytest.mark.parametrize(
    ("yes", "no"),
    [((0, 90), (90, 100)), ((0, 50), (50, 100)), ((20, 30), (0, 100)), ((20, 30), (30, 100))],
)
@pytest.mark.parametrize("order", [1, -1])
def test_a_no_beside_or_around_a_yes_leaves_the_shot_positive(shelf, yes, no, order):
    shelf.label(*[(A, "cat", True, *yes), (A, "cat", False, *no)][::order])

    assert shelf.verdicts("cat") == {f"{A}0": True}


def test_a_later_no_overrules_only_the_yes_that_it_covers(shelf):
    shelf.label((A, "cat", True, 10, 20), (A, "cat", True, 70, 80), (B, "cat", True, 10, 20))
    shelf.label((A, "cat", False, 70, 80), (B, "cat", False, 10, 20))

    assert shelf.verdicts("cat") == {f"{A}0": True, f"{B}0": False}


def test_what_measure_drew_is_held_out_however_few_the_examples(shelf, tmp_path):
    lot = [name for name in (f"v{at}" for at in range(40)) if is_held_out_by_lot(name)][:3]
    for name in lot:
        shelf.add(name, 2)
    labels = shelf.collection.labels
    for shot_id in (f"{A}0", f"{B}0", f"{lot[0]}0"):
        labels.add(shot_id, "cat")

    drawn = [match.shot_id for match in labels.suggest("cat", 100, holdout=True)]
    for at, shot_id in enumerate(drawn):
        labels.add(shot_id, "cat", positive=at % 2 == 0)

    examples = shelf.examples("cat")
    assert {f"{lot[1]}0", f"{lot[2]}1"} <= set(drawn)
    assert set(examples.shot_ids[examples.held_out]) == set(drawn)
    examples.check_comparable()


def test_counts_are_of_shots(shelf):
    shelf.label(("long", "cat", True, 0, 300), (A, "dog"), (B, "cat"), exhaustive=True)
    for positive in (False, True, False, True):
        shelf.collection.labels.add(f"{C}0", "cat", positive)

    counts = [(it.positives, it.negatives) for it in shelf.collection.concepts.list()]

    assert counts == [(5, 1), (1, 1)]


def test_a_name_in_use_is_refused_unless_the_concept_is_to_be_extended(shelf):
    concepts = shelf.collection.concepts
    for _ in range(2):
        concepts.add("cat", examples=[f"{A}0"], wait=False)

    with pytest.raises(ShotrankError, match="'cat' already"):
        concepts.add("Cat", examples=[f"{B}0"], wait=False)
    assert shelf.verdicts("cat") == {f"{A}0": True}

    concepts.add("cat", examples=[f"{B}0"], extend=True, wait=False)
    assert concepts.get("cat").positives == 2


def test_a_former_name_reaches_its_concept_until_it_is_given_to_another(shelf):
    concepts, labels = shelf.collection.concepts, shelf.collection.labels
    labels.add(f"{A}0", "cat")
    concepts.rename("cat", "lion")

    labels.add(f"{B}0", "cat")
    assert [(it.name, it.positives) for it in concepts.list()] == [("lion", 2)]
    with pytest.raises(ShotrankError, match="no concept 'cat'"):
        concepts.remove("cat")

    concepts.add("cat", examples=[f"{C}0"], wait=False)
    assert [(it.name, it.positives) for it in concepts.list()] == [("cat", 1), ("lion", 2)]
