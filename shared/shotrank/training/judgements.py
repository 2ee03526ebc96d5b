"""From labels on time ranges to each concept's examples: shots, groups and the hold-out set."""

import hashlib
import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from shotrank.arrays import Flags, Integers
from shotrank.errors import ShotrankError
from shotrank.learning.lessons import NO_BAG
from shotrank.store import concepts, labelled_footage
from shotrank.store import verdicts as stored
from shotrank.store.database import Connection, Row

BLOCK_S = 300
MIN_GROUPS = 3
HOLD_OUT_ONE_IN = 5
SPARE_SHOTS = 1000
"""How many shots of the whole collection are at hand for vocabularies and as negatives."""
MIN_NEGATIVES = 20
BORROWED_NEGATIVES = 200

_UNJUDGED, _NEGATIVE, _POSITIVE = -1, 0, 1


@dataclass(frozen=True)
class Examples:
    """One concept's judged shots, in order of id. A `Syllabus` puts windows for those it trains on.

    Attributes:
        groups: Names, equal for shots that must stay on one side of any split or fold.
        borrowed: Unlabelled shots that stand in as negatives, for training only.
        bags, kinds: As for `Lessons`.
    """

    shot_ids: NDArray[np.str_]
    positive: Flags
    groups: NDArray[np.str_]
    held_out: Flags
    borrowed: Flags
    bags: Integers
    kinds: Integers

    @classmethod
    def of_shots(cls, **arrays: Any) -> Self:
        """With no bags, and of one kind, unless the arrays say otherwise."""
        count = len(arrays["shot_ids"])
        return cls(**{"bags": np.full(count, NO_BAG), "kinds": np.zeros(count, int)} | arrays)

    def __getitem__(self, rows: Flags | Integers) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    def __len__(self) -> int:
        return len(self.shot_ids)

    @property
    def group_numbers(self) -> Integers:
        return np.unique(self.groups, return_inverse=True)[1]

    @property
    def has_both_classes(self) -> bool:
        return bool(self.positive.any() and not self.positive.all())

    def digest(self) -> str:
        """Changes when the labels do, but not when unlabelled footage arrives."""
        own = self[~self.borrowed]
        columns = (own.shot_ids, own.positive, own.groups, own.held_out)
        return hashlib.sha256(repr([each.tolist() for each in columns]).encode()).hexdigest()[:24]

    def check_trainable(self) -> None:
        if not self[~self.held_out].has_both_classes:
            raise ShotrankError(
                "It needs a positive label outside the test split, and other footage to tell it "
                "from."
            )

    def check_comparable(self) -> None:
        """An experiment runs the papers' methods, which must hold out groups of both classes."""
        if (positives := len(set(self.groups[self.positive & ~self.held_out]))) < MIN_GROUPS:
            raise ShotrankError(
                f"It needs positive labels in {MIN_GROUPS} groups outside the test split, and has "
                f"them in {positives}. A group is a video, five minutes of one, or what the "
                "`group` column says."
            )
        if len(set(self.groups[~self.positive & ~self.held_out])) < 2:
            raise ShotrankError(
                "It needs negative labels in 2 groups outside the test split, "
                "or more unlabelled footage to borrow negatives from."
            )


class _Grouping(NamedTuple):
    """For each shot: its group's name, and on which side of the split that group falls."""

    names: NDArray[np.str_]
    places: NDArray[np.str_]  # The video or block, which names a group that has no other name.
    test: Flags
    by_lot: Flags  # In the stable fifth that is held out where the labels name no split.


class Judgements:
    """What the labels say about the shots. A concept's verdicts are read when first needed.

    Args:
        also: Unlabelled shots to consider, besides a sample of the whole collection.
    """

    def __init__(self, db: Connection, also: Sequence[str] = ()) -> None:
        self._engine, self._marks = db.engine, stored.marks(db)
        self._read: dict[int, Integers] = {}
        labelled = {mark.shot_id for mark in self._marks}
        self._shots = labelled_footage.shots_to_judge(db, [*labelled, *also], SPARE_SHOTS)
        self._row_of = {shot.id: row for row, shot in enumerate(self._shots)}
        self._marks = [mark for mark in self._marks if mark.shot_id in self._row_of]

        self.shot_ids = np.array([shot.id for shot in self._shots], str)
        self._by_draw = np.argsort([shot.draw for shot in self._shots])
        self._labelled = np.array([shot.id in labelled for shot in self._shots], bool)
        split = [mark.shot_id for mark in self._marks if mark.split in ("train", "test")]
        self._is_split = np.isin(self.shot_ids, split)

    def shot(self, shot_id: str) -> Row:
        return self._shots[self._row_of[shot_id]]

    def examples(self, concept_id: int) -> Examples:
        """By shot. Negatives are borrowed if there are too few."""
        verdicts = self._verdicts(concept_id)
        positive = verdicts == _POSITIVE
        grouping, held_out = self._split(concept_id)
        unspared = held_out | grouping.by_lot

        borrowed = np.zeros_like(positive)
        negative = (verdicts == _NEGATIVE) & ~held_out
        short = negative.sum() < MIN_NEGATIVES or len(set(grouping.names[negative])) < MIN_GROUPS
        if short:
            free = (verdicts == _UNJUDGED) & ~unspared
            if len(set(grouping.names[negative | free])) < 2:
                free = (verdicts == _UNJUDGED) & ~held_out
            borrowed[self._by_draw[free[self._by_draw]][:BORROWED_NEGATIVES]] = True
        return self._examples(verdicts, grouping.names, held_out, borrowed)

    def with_background(self, concept_id: int) -> Examples:
        """The judged shots, and as borrowed ones all others that may be trained on."""
        verdicts = self._verdicts(concept_id)
        grouping, held_out = self._split(concept_id)
        judged, places = verdicts != _UNJUDGED, grouping.places
        measured = judged & held_out
        beside = np.isin(grouping.names, grouping.names[measured]) | np.isin(
            places, places[measured]
        )
        free = ~judged & ~grouping.test & ~beside
        # Shots that may yet be drawn to measure it are spared, unless the labels name the split.
        spared = grouping.by_lot & self._by_block.by_lot & ~np.isin(places, places[judged])
        others = set(grouping.names[(free & ~spared) | (verdicts == _NEGATIVE) & ~held_out])
        if len(others) >= 2 and not (judged & self._is_split).any():
            free &= ~spared
        # A shot beside a labelled one shares its scene, and so its fold.
        name_at = dict(zip(places[judged], grouping.names[judged], strict=True))
        near = [name_at.get(*each) for each in zip(places, grouping.names, strict=True)]
        names = np.where(self._labelled, grouping.names, np.array(near, str))
        return self._examples(verdicts, names, measured, free)

    def sample(self, held_out: Iterable[str]) -> list[str]:
        """Shots that vocabularies may learn from: labelled ones first, in a stable random order."""
        allowed = ~np.isin(self.shot_ids, list(held_out)) & ~self._by_block.test
        safest = allowed & ~self._by_video.test & ~self._by_video.by_lot
        order = self._by_draw[np.argsort(~self._labelled[self._by_draw], kind="stable")]
        chosen = safest if safest.any() else allowed
        return [str(shot_id) for shot_id in self.shot_ids[order[chosen[order]]]]

    def unjudged(self, concept_id: int, *, held_out: bool) -> list[str]:
        """Shots whose labels would join the hold-out set, or those that would stay clear of it.

        Footage of a single video is grouped by block. Otherwise the grouping may yet change with
        the labels, so a shot must be on the same side under both.
        """
        by_video, by_block = (own.test | own.by_lot for own in (self._by_video, self._by_block))
        both = (by_video == held_out) & (by_block == held_out)
        judged, (grouping, spared) = (
            self._verdicts(concept_id) != _UNJUDGED,
            self._split(concept_id),
        )
        # To measure beside a shot that is trained on would take that shot away.
        other_side = judged & (spared != held_out)
        chosen = (both if both.any() else by_block == held_out) & ~judged
        chosen &= ~np.isin(grouping.names, grouping.names[other_side])
        return [str(shot_id) for shot_id in self.shot_ids[self._by_draw[chosen[self._by_draw]]]]

    def _examples(
        self, verdicts: Integers, groups: NDArray[np.str_], held_out: Flags, borrowed: Flags
    ) -> Examples:
        known = {"positive": verdicts == _POSITIVE, "held_out": held_out, "borrowed": borrowed}
        everything = Examples.of_shots(shot_ids=self.shot_ids, groups=groups, **known)
        return everything[(verdicts != _UNJUDGED) | borrowed]

    def _split(self, concept_id: int) -> tuple[_Grouping, Flags]:
        """The concept's groups, and the shots that it does not train on."""
        positive = self._verdicts(concept_id) == _POSITIVE
        measuring = [self._row_of[it.shot_id] for it in self._marks if it.concept_id == concept_id]
        for grouping in self._by_video, self._by_block:
            promised = grouping.test | np.isin(grouping.names, grouping.names[measuring])
            if len(set(grouping.names[positive & ~promised])) >= MIN_GROUPS:
                break
        held_out = promised | grouping.by_lot
        can_spare = len(set(grouping.names[positive & ~held_out])) >= MIN_GROUPS
        return grouping, held_out if can_spare else promised

    def _verdicts(self, concept_id: int) -> Integers:
        if concept_id not in self._read:
            with self._engine.connect() as db:
                said = stored.of_concept(db, concepts.names(db)[concept_id])
            verdicts = [said.get(shot.id, _UNJUDGED) for shot in self._shots]
            self._read[concept_id] = np.array(verdicts, np.int8)
        return self._read[concept_id]

    @cached_property
    def _by_video(self) -> _Grouping:
        return self._group([shot.video_id for shot in self._shots])

    @cached_property
    def _by_block(self) -> _Grouping:
        return self._group([block_name(shot.video_id, shot.start_s) for shot in self._shots])

    def _group(self, defaults: list[str]) -> _Grouping:
        """Group the shots. Named groups that share a shot, as identical files do, become one."""
        named: dict[int, set[str]] = defaultdict(set)
        splits: dict[str | None, list[int]] = defaultdict(list)
        for shot_id, group, split, _ in self._marks:
            splits[split].append(self._row_of[shot_id])
            if group:
                named[self._row_of[shot_id]].add(f"group {group}")
        merged = _merge(named.values())
        names = np.array(
            [
                merged[min(named[row])] if row in named else name
                for row, name in enumerate(defaults)
            ],
            str,
        )
        test = np.isin(names, names[splits["test"]])
        # Footage beside test footage must not be borrowed, whatever the labels call the group.
        test |= ~self._labelled & np.isin(defaults, np.array(defaults, str)[splits["test"]])
        drawn = np.array([is_held_out_by_lot(name) for name in names], bool)
        return _Grouping(
            names, np.array(defaults, str), test, drawn & ~np.isin(names, names[splits["train"]])
        )


def block_name(video_id: str, start_s: float) -> str:
    """The first block is named as the video is, so a short video's lot is the same either way."""
    block = int(start_s // BLOCK_S)
    return f"{video_id} {block}" if block else video_id


def is_held_out_by_lot(group: str) -> bool:
    return zlib.crc32(group.encode()) % HOLD_OUT_ONE_IN == 0


def _merge(linked: Iterable[set[str]]) -> dict[str, str]:
    """Map each name to the least name that a chain of sets links it to."""
    parent: dict[str, str] = {}

    def root(name: str) -> str:
        while parent.setdefault(name, name) != name:
            parent[name] = parent[parent[name]]
            name = parent[name]
        return name

    for names in linked:
        roots = {root(name) for name in names}
        parent |= dict.fromkeys(roots, min(roots))
    return {name: root(name) for name in parent}
