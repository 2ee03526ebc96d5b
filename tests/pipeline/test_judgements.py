"""What labels mean. Videos here are rows only: `a` has shots a0, a1... of 100 seconds each."""

import io

import pytest
import sqlalchemy as sa

from shotrank import ShotrankError
from shotrank.formats.labels import Label, LabelFile
from shotrank.pipeline.judgements import Judgements, is_held_out_by_lot
from shotrank.store import concepts, tables, videos

TRAINING = [name for name in "abcdefghijklmnopqrstuvwxyz" if not is_held_out_by_lot(name)]
HELD_OUT = next(name for name in "abcdefghijklmnopqrstuvwxyz" if is_held_out_by_lot(name))
A, B, C, D, E = TRAINING[:5]


class Shelf:
    def __init__(self, collection):
        self.collection = collection

    def add(self, name, n_shots=1, content=None):
        video_id = content or name
        with self.collection.store.write() as db:
            videos.register(db, [videos.Request(f"/nowhere/{name}")])
            own = tables.sources.c.name == f"/nowhere/{name}"
            marking = sa.update(tables.sources).where(own).values(video_id=video_id)
            source_id = db.scalar(marking.returning(tables.sources.c.id))
            if content:
                return
            video = {"id": name, "source_id": source_id, "duration_s": 100 * n_shots}
            db.execute(sa.insert(tables.videos), dict(video, width=1, height=1, views_version=1))
            spans = [(1, 100 * at, 100 * at + 100) for at in range(n_shots)]
            rows = videos.shot_rows(name, 1, spans, 0)
            rows = [row | {"id": f"{name}{at}"} for at, row in enumerate(rows)]
            db.execute(sa.insert(tables.shots), rows)

    def label(self, *rows, exhaustive=False, **options):
        """Each row is a video's name and then the fields of a Label."""
        labels = [Label(f"/nowhere/{name}", *fields) for name, *fields in rows]
        self.collection.labels.import_labels(LabelFile(labels, exhaustive), **options)

    def examples(self, concept):
        with self.collection.store.read() as db:
            return Judgements(db).examples(concepts.find(db, concept).id)

    def verdicts(self, concept):
        own = self.examples(concept)
        own = own[~own.borrowed]
        return dict(zip(own.shot_ids.tolist(), own.positive.tolist(), strict=True))


@pytest.fixture
def shelf(collection):
    shelf = Shelf(collection)
    for name in (A, B, C, D, HELD_OUT):
        shelf.add(name)
    shelf.add("long", 12)
    return shelf


@pytest.mark.parametrize(
    ("start_s", "end_s", "shots"),
    [(50, 249, [0, 1]), (51, 250, [1, 2]), (95, 110, [1]), (1150, None, [11]), (5000, 5001, [])],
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
    shelf.examples("cat").check_trainable()

    shelf.label((C, "cat"))

    examples = shelf.examples("cat")
    assert examples.shot_ids[examples.held_out].tolist() == [f"{HELD_OUT}0"]


def test_one_long_video_trains_in_five_minute_blocks(shelf):
    shelf.label(*(("long", "cat", True, start_s, start_s + 100) for start_s in (0, 100, 300)))
    with pytest.raises(ShotrankError, match=r"positive labels in 3 groups.*has them in 2"):
        shelf.examples("cat").check_trainable()

    shelf.label(("long", "cat", True, 600, 700))

    shelf.examples("cat").check_trainable()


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
