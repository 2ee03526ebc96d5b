"""Whatever people do, and in whatever order, `shot_labels` agrees with a plain model."""

import io
from dataclasses import dataclass
from itertools import count

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from shotrank.store import tables
from tests.footage import write_rows
from tests.shelf import Shelf
from tests.sql import query

SHOTS = {"a": 3, "b": 2, "c": 1}
NAMES = ("cat", "dog", "owl")
WHOLE = (0, 10**6)

videos, names = st.sampled_from(list(SHOTS)), st.sampled_from(NAMES)
ranges = st.sampled_from([WHOLE, WHOLE, (0, 100), (10, 30), (30, 100), (60, 220), (90, 130)])
rows = st.tuples(videos, names | st.none(), ranges, st.booleans())


@dataclass(frozen=True)
class Said:
    video: str
    concept: int | None
    range: tuple[int, int]
    positive: bool
    file: str | None = None
    exhaustive: bool = False


def overlap(*spans):
    return min(end for _, end in spans) - max(start for start, _ in spans)


def covered(said):
    shots = {at: (100 * at, 100 * at + 100) for at in range(SHOTS[said.video])}
    half = [at for at, shot in shots.items() if overlap(shot, said.range) >= 50]
    return half or [max(shots, key=lambda at: overlap(shots[at], said.range))]


class History(RuleBasedStateMachine):
    def __init__(self, collection, spare, folder):
        super().__init__()
        self.collection, self.spare, self.folder = collection, spare, folder
        self.numbers = count()
        self.concepts, self.former, self.removed = {}, {}, set()  # Numbers, by name.
        self.files, self.meant, self.from_files, self.corrections = {}, {}, [], {}
        self.present = set(SHOTS)
        self.fill(collection, SHOTS)

    @staticmethod
    def fill(collection, present):
        with collection.store.write() as db:
            for table in tables.metadata.sorted_tables:
                if table.name != "collection":
                    db.execute(table.delete())
        for name in present:
            Shelf(collection).add(name, SHOTS[name], video_id=name * 24)

    def concept(self, name):
        if name not in self.concepts and name not in self.former:
            self.concepts[name] = next(self.numbers)
        return self.concepts.get(name, self.former.get(name))

    @rule(
        file=st.sampled_from("xy"), listed=st.lists(rows, min_size=1, max_size=4), all=st.booleans()
    )
    def save_and_import(self, file, listed, all):
        listed = [row for row in listed if row[0] in self.present]
        if listed:
            self.files[file] = listed, all
            self.import_again(file)

    @rule(file=st.sampled_from("xy"))
    def import_again(self, file):
        if file not in self.files:
            return
        listed, exhaustive = self.files[file]
        table, new, meant = [], [], self.meant.get(file, {})
        self.meant[file] = {it[1]: meant.get(it[1]) for it in listed if it[1]}
        for video, name, span, positive in listed:
            positive = bool(name) and (positive or exhaustive)
            times = dict(zip(("start", "end"), ("", "") if span == WHOLE else span, strict=True))
            label = {} if exhaustive else {"label": positive}
            table.append({"path": f"/nowhere/{video}", "concept": name} | times | label)
            if name and self.meant[file][name] is None:
                self.meant[file][name] = self.concept(name)
            number = self.meant[file].get(name)
            self.removed.discard(number)
            new.append(Said(video, number, span, positive, file, exhaustive))
        self.collection.labels.import_file(write_rows(self.folder / f"{file}.csv", table))

        new.sort(key=lambda it: it.range[0] - it.range[1])
        old = [it for it in self.from_files if it.file == file]

        def changed(said):
            before, after = (
                [it for it in rows if (it.video, it.concept) == (said.video, said.concept)]
                for rows in (old, new)
            )
            return before != after

        kept = [it for it in self.from_files if it.file != file or not changed(it)]
        self.from_files = kept + list(filter(changed, new))

    @rule(file=st.sampled_from("xy"))
    def take_back_an_import(self, file):
        if self.files.pop(file, None):
            self.collection.labels.remove_file(self.folder / f"{file}.csv")
            self.from_files = [it for it in self.from_files if it.file != file]
            del self.meant[file]

    @rule(video=videos, at=st.integers(0, 2), name=names, positive=st.booleans())
    def correct(self, video, at, name, positive):
        if video in self.present and at < SHOTS[video]:
            label_id = self.collection.labels.add(f"{video}{at}", name, positive)
            span = 100 * at, 100 * at + 100
            self.corrections[label_id] = Said(video, self.concept(name), span, positive)
            self.removed.discard(self.concept(name))

    @precondition(lambda self: self.corrections)
    @rule(data=st.data())
    def undo(self, data):
        label_id = data.draw(st.sampled_from(list(self.corrections)))
        self.collection.labels.undo(label_id)
        del self.corrections[label_id]

    @rule(name=names, new_name=st.sampled_from([*NAMES, "elk"]))
    def rename(self, name, new_name):
        if self.is_listed(name) and new_name not in self.concepts:
            self.collection.concepts.rename(name, new_name)
            self.concepts[new_name] = self.former[name] = self.concepts.pop(name)

    @rule(name=names)
    def remove_concept(self, name):
        if self.is_listed(name):
            self.collection.concepts.remove(name)
            self.removed.add(self.concepts[name])

    @rule(video=videos)
    def remove_or_ingest_video(self, video):
        if video in self.present:
            self.collection.videos.remove(video * 24)
        else:
            Shelf(self.collection).add(video, SHOTS[video], video_id=video * 24)
        self.present ^= {video}

    @rule()
    def export_and_import(self):
        self.collection.labels.export(text := io.StringIO())
        (path := self.folder / "export.csv").write_text(text.getvalue())

        home = self.collection.labels.import_file(path)
        self.fill(self.spare, self.present)
        self.spare.labels.import_file(path)

        assert (home.added, home.removed) == (0, 0)
        labelled = {it.concept for it in [*self.from_files, *self.corrections.values()]}
        exported = {name: it for name, it in self.concepts.items() if it in labelled}
        assert self.shown(self.spare) == self.expected(exported)

    @invariant()
    def the_view_agrees_with_the_model(self):
        listed = {name: it for name, it in self.concepts.items() if self.is_listed(name)}
        assert self.shown(self.collection) == self.expected(listed)

    def is_listed(self, name):
        return name in self.concepts and self.concepts[name] not in self.removed

    @staticmethod
    def shown(collection):
        return sorted(query(collection, "SELECT concept, shot_id, positive FROM shot_labels"))

    def expected(self, concepts):
        return sorted(
            (name, f"{video}{at}", verdict)
            for name, number in concepts.items()
            for video in self.present
            for at in range(SHOTS[video])
            if (verdict := self.verdict(number, video, at)) is not None
        )

    def verdict(self, concept, video, at):
        shot = 100 * at, 100 * at + 100
        on_video = [
            it for it in [*self.from_files, *self.corrections.values()] if it.video == video
        ]
        own = [it for it in on_video if it.concept == concept]
        for age, yes in enumerate(own):
            denials = (it for it in own[age:] if not it.positive)
            half = overlap(shot, yes.range) / 2
            denied = any(overlap(shot, yes.range, it.range) >= half for it in denials)
            if yes.positive and at in covered(yes) and not denied:
                return True
        files = {it.file for it in self.from_files if it.exhaustive and it.concept == concept}
        if any(
            (it.concept in (concept, None) and at in covered(it))
            or (it.range == WHOLE and it.file in files)
            for it in on_video
        ):
            return False
        return None


def test_shot_labels_agrees_with_a_plain_model(any_collection, open_collection, tmp_path):
    spare = open_collection("spare")
    run_state_machine_as_test(
        lambda: History(any_collection, spare, tmp_path),
        settings=settings(max_examples=20, stateful_step_count=30),
    )
