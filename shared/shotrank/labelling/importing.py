"""Store a labels file as a new version of what it said before, so that importing is repeatable."""

import hashlib
import math
import uuid
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from shotrank.formats.labels import Label, LabelFile
from shotrank.labelling.versions import earlier_version, whence
from shotrank.store import concepts, labels
from shotrank.store.database import Connection, Row
from shotrank.store.labels import Statement

Stated = tuple[Statement, Label]


@dataclass(frozen=True)
class Imported:
    """What a file holds, and what importing it changed.

    Attributes:
        not_ingested: Labelled videos that are neither stored nor queued.
        removed: Labels of its earlier version that it no longer has, or that it replaced.
        overruled: Its rows that a correction contradicts. The correction stands.
        notes: What else a person should know, as sentences.
    """

    labels: int
    concepts: int
    not_ingested: int
    added: int
    removed: int
    overruled: int
    notes: list[str]


def store_file(db: Connection, file: LabelFile, *, replace: bool) -> Imported:
    """Store labels whose footage has been found. Needs the exclusive lock."""
    _recognise(db, file)
    earlier = _earlier_version(db, file)
    file_id = earlier.id if earlier else uuid.uuid4().hex[:24]
    concept_ids, notes = _concept_ids(db, file, earlier.concept_ids if earlier else {})
    stated = _statements(db, file, file_id, concept_ids)
    old = labels.of_file(db, file_id)
    video_ids = list({it.video_id for it, _ in stated})
    others = labels.of_videos(db, video_ids) if replace or file.is_export else {}

    # An export that comes home adds only the rows that were changed.
    held = {label.label_id for it, label in stated if others.get(label.label_id or 0) == it}
    stated = [(it, label) for it, label in stated if label.label_id not in held]
    stale, new = _changes({key: it for key, it in old.items() if key not in held}, stated)
    if replace:
        stale, new = stale | {key: it for key, it in others.items() if key not in held}, stated
    labels.change_file(db, file_id, stale, [(it, label.source) for it, label in new])
    concepts.bring_back(db, {it.concept_id for it, _ in stated if it.concept_id})
    labels.save_file(
        db,
        file_id,
        **whence(earlier, file.path, file.name),
        is_export=file.is_export,
        concept_ids={_key(name): key for name, key in concept_ids.items()},
    )
    before, after = Counter(stale.values()), Counter(it for it, _ in new)
    return Imported(
        labels=len(file.labels),
        concepts=len(set(concept_ids.values())),
        not_ingested=labels.count_not_ingested(db, file_id),
        added=(after - before).total(),
        removed=(before - after).total(),
        overruled=_count_overruled(db, (it for it, _ in stated)),
        notes=[*file.notes, *notes],
    )


def _recognise(db: Connection, file: LabelFile) -> None:
    """Note which concepts a file meant if 0.1.0 imported it, which kept only this digest."""
    if not (unnamed := {row.id for row in labels.files(db) if not row.concept_ids}):
        return
    split = "train" if any(it.split for it in file.labels) else None
    rows = [
        {"video_id": it.video_id, "source": it.source, "start_s": it.start_s, "end_s": it.end_s}
        | {"concept_id": it.concept, "positive": it.positive, "group_name": it.group}
        | {"split": it.split or split, "exhaustive": file.exhaustive}
        for it in file.labels
    ]
    file_id = hashlib.sha256(repr(rows).encode()).hexdigest()[:24]
    if file_id in unnamed and len(old := labels.of_file(db, file_id)) == len(rows):
        pairs = zip(file.labels, old.values(), strict=True)
        meant = {_key(label.concept): it.concept_id for label, it in pairs if label.concept}
        labels.save_file(db, file_id, is_export=False, concept_ids=meant)


def _earlier_version(db: Connection, file: LabelFile) -> Row | None:
    names = {label.concept for label in file.labels if label.concept}
    now = {name: row.id for name in names if (row := concepts.named(db, name))}
    videos = {it.video_id for it in file.labels}

    def share(row: Row) -> float | None:
        old = labels.of_file(db, row.id).values()
        if row.is_export != file.is_export or not any(it.video_id in videos for it in old):
            return None
        ids = {name: row.concept_ids.get(_key(name), now.get(name, 0)) for name in names}
        said = {
            (it.video_id, it.concept and ids[it.concept], it.start_s, it.end_s, it.positive)
            for it in file.labels
        }
        return sum(it[:5] in said for it in old) / len(old)

    return earlier_version(labels.files(db), file.path, file.name, share)


def _concept_ids(
    db: Connection, file: LabelFile, meant: dict[str, int]
) -> tuple[dict[str, int], list[str]]:
    """Each name goes on meaning the concept that it did, whatever has been renamed since."""
    concept_ids = {}
    for name in dict.fromkeys(label.concept for label in file.labels if label.concept):
        # An export has the names of its day, so the earlier one at its path says nothing.
        earlier = None if file.is_export else meant.get(_key(name))
        concept_ids[name] = earlier or (concepts.named(db, name) or concepts.ensure(db, name)).id
    now = concepts.names(db)
    return concept_ids, [
        f"{name!r} has been renamed, so its labels went to {now[key]!r}."
        for name, key in concept_ids.items()
        if _key(now[key]) != _key(name)
    ]


def _statements(
    db: Connection, file: LabelFile, file_id: str, concept_ids: dict[str, int]
) -> list[Stated]:
    """In rising precedence: an export is in order, and elsewhere the narrower range wins."""
    listed = file.labels if file.is_export else sorted(file.labels, key=_widest_first)
    # Where a file marks its test rows, the rest are for training, not for the lot.
    marks_splits = not file.is_export and any(label.split for label in listed)
    said = [
        Statement(
            video_id=str(label.video_id),
            concept_id=concept_ids[label.concept] if label.concept else None,
            start_s=label.start_s,
            end_s=label.end_s,
            positive=label.positive,
            group_name=label.group,
            split=label.split or ("train" if marks_splits else None),
            scope=label.scope or (file_id if file.exhaustive else None),
            correction=label.correction,
        )
        for label in listed
    ]
    said = said if file.is_export else labels.with_draws_held_out(db, said)
    return list(zip(said, listed, strict=True))


def _changes(
    old: dict[int, Statement], stated: Sequence[Stated]
) -> tuple[dict[int, Statement], list[Stated]]:
    """The labels to delete and those to add. What is unchanged keeps its age.

    Corrections are only ever added to: each round of suggestions may be saved under one name.
    """
    before: dict[object, list[Statement]] = defaultdict(list)
    after: dict[object, list[Statement]] = defaultdict(list)
    for it in old.values():
        before[_subject(it)].append(it)
    for it, _ in stated:
        after[_subject(it)].append(it)
    changed = {subject for subject in before | after if before[subject] != after[subject]}
    stale = {
        key: it
        for key, it in old.items()
        if _subject(it) in changed and (after[_subject(it)] or not it.correction)
    }
    return stale, [(it, label) for it, label in stated if _subject(it) in changed]


def _subject(it: Statement) -> tuple[object, ...]:
    """Rows on one subject may overrule each other, so they are renewed together."""
    return it[:4] if it.correction else it[:2]


def _count_overruled(db: Connection, said: Iterable[Statement]) -> int:
    latest: dict[object, dict[object, Statement]] = defaultdict(dict)
    for it in labels.corrections(db).values():
        latest[it[:2]][it.start_s, it.end_s] = it
    return sum(
        any(
            fix.positive != it.positive and _overlap_s(fix, it) > 0
            for fix in latest.get(it[:2], {}).values()
        )
        for it in said
    )


def _overlap_s(*ranges: Statement) -> float:
    return min(it.end_s or math.inf for it in ranges) - max(it.start_s or 0 for it in ranges)


def _widest_first(label: Label) -> float:
    return round((label.start_s or 0) - (label.end_s or 1e9), 6)


def _key(name: str) -> str:
    return concepts.spell(name)["key"]
