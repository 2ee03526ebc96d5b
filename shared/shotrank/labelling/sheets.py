"""Store a catalogue sheet as a new version of what it said before, as label files are."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import dataclass, field

from shotrank.errors import NotFoundError, ShotrankError
from shotrank.formats.catalogues import ID_HEADINGS, Sheet
from shotrank.formats.fields import Record, fold
from shotrank.formats.label_columns import word_of
from shotrank.formats.tables import Faults, located
from shotrank.labelling.finding import Finder
from shotrank.labelling.versions import earlier_version, whence
from shotrank.sources.names import public_name
from shotrank.store import metadata
from shotrank.store.database import Connection, Row, chunks
from shotrank.store.store import Store

_NOTHING = Record({}, {})
_VIDEOS_AT_ONCE = 500
"""In one transaction, which new shots wait for."""


@dataclass(frozen=True)
class Catalogued:
    """What a sheet holds, and what importing it changed.

    Attributes:
        keys: The columns that were taken for metadata.
        matched_by: The column that named the videos.
        not_ingested: Its videos that were found on disk, but are not stored.
        added, changed, removed: Values, beside those of its earlier version.
        overruled: Its values that differ from those that a user has set. These stand.
        unmatched: By line, what the rows that were skipped call their videos.
        notes: What else a person should know, as sentences.
    """

    videos: int
    keys: list[str]
    matched_by: str
    not_ingested: int
    added: int
    changed: int
    removed: int
    overruled: int
    unmatched: dict[int, str]
    notes: list[str]


@dataclass
class _Matches:
    """What one column comes to, by line."""

    column: int
    videos: dict[int, str] = field(default_factory=dict)
    errors: dict[int, Exception] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    def missing(self) -> list[int]:
        return [line for line, error in self.errors.items() if isinstance(error, NotFoundError)]


def import_sheet(
    store: Store, sheet: Sheet, upload: str | None, *, skip_unmatched: bool, replace: bool
) -> Catalogued:
    """Import a sheet, unless any of it is bad. If this is interrupted, doing it again ends it.

    Args:
        upload: What it was called, if it is one; or an empty string. It is then matched without
            looking at any disk.
    """
    found = _best_matches(store, sheet, on_disk=upload is None)
    heading, keys = sheet.header[found.column], sheet.keys_beside(found.column)
    names = {line: public_name(cells[found.column]) for line, cells in sheet.rows}
    skipped = {line: names[line] for line in found.missing() if skip_unmatched and found.videos}
    may_skip = found.videos and found.missing() and not skipped
    faults = Faults(
        f"No metadata was imported, because `{heading}` does not name one video in these rows:",
        "To import the other rows, give `--skip-unmatched`." if may_skip else "",
    )
    for line, error in found.errors.items():
        if line not in skipped:
            faults.add(line, f"{names[line] or '(empty)'}: {getattr(error, 'strerror', error)}")
    faults.check()
    if not (records := _records(sheet, found.videos, keys)):
        raise ShotrankError(f"No metadata was imported, because there is none beside `{heading}`.")

    path = sheet.path if upload is None else None
    with store.read() as db:
        known = metadata.files(db)
        earlier = earlier_version(known, path, upload, lambda row: _share(db, row, records))
        file_id = earlier.id if earlier else _new_id(known, path or upload, records)
        old = metadata.of_file(db, file_id)
    # What is unchanged keeps its age, and so its weight beside other files.
    new = {key: it for key, it in records.items() if old.get(key) != it}
    stale = {key: it for key, it in old.items() if records.get(key) != it}
    replaced = 0
    for some in [*chunks([*(records if replace else new) | stale], _VIDEOS_AT_ONCE)] or [[]]:
        with store.write("exclusive") as db:
            changes = {key: new.get(key) for key in some if key in new or key in stale}
            metadata.change_file(db, file_id, changes)
            if replace:
                replaced += metadata.clear_others(db, file_id, [it for it in some if it in records])
            metadata.save_file(db, file_id, **whence(earlier, path, upload or None))
    before, after = _values(stale), _values(new)
    with store.read() as db:
        own = _values({key: it for key, it in metadata.of_file(db, None).items() if key in records})
        stated = _values({video_id: records[video_id] for video_id, _ in own})
        return Catalogued(
            videos=len(records),
            keys=list(keys.values()),
            matched_by=heading,
            not_ingested=metadata.count_not_ingested(db, file_id),
            added=len(after.keys() - before.keys()),
            changed=sum(before[key] != after[key] for key in before.keys() & after.keys()),
            removed=len(before.keys() - after.keys()) + replaced,
            overruled=sum(own[key][0] != stated[key][0] for key in own.keys() & stated.keys()),
            unmatched=skipped,
            notes=[*sheet.notes, *found.notes],
        )


def remove_sheet(store: Store, file_id: str) -> None:
    with store.read() as db:
        video_ids = metadata.videos_of(db, file_id)
    for some in chunks(video_ids, _VIDEOS_AT_ONCE):
        with store.write("exclusive") as db:
            metadata.change_file(db, file_id, dict.fromkeys(some))
            metadata.forget_empty_files(db)


def _new_id(known: Sequence[Row], name: str | None, records: dict[str, Record]) -> str:
    """Two imports of one sheet that begin together come to the same."""
    traits = ascii(([row.id for row in known], name, records))
    return hashlib.sha256(traits.encode()).hexdigest()[:24]


def _best_matches(store: Store, sheet: Sheet, *, on_disk: bool) -> _Matches:
    """Of the columns that may name the videos, the first that names the most."""
    tried = []
    for column in sheet.naming:
        tried.append(_matches(store, sheet, column, on_disk))
        if not tried[-1].errors:
            break
    return max(tried, key=lambda it: len(it.videos))


def _matches(store: Store, sheet: Sheet, column: int, on_disk: bool) -> _Matches:
    folder = os.path.dirname(sheet.path)  # noqa: PTH120
    sources = {name: located(name, folder) for _, cells in sheet.rows if (name := cells[column])}
    finder = Finder(store, sheet.path, list(sources.values()), on_disk=on_disk)
    found, holds_ids = _Matches(column), word_of(sheet.header[column]) in ID_HEADINGS
    for line, cells in sheet.rows:
        try:
            if not (name := cells[column]):
                raise NotFoundError("it names no video")
            is_id = (holds_ids or len(name) == 24) and name in finder.known_ids
            found.videos[line] = name if is_id else finder.find(sources[name], name)[0]
        except (OSError, ShotrankError) as error:
            found.errors[line] = error.with_traceback(None)
    found.notes = finder.notes()
    return found


def _records(sheet: Sheet, videos: dict[int, str], keys: dict[int, str]) -> dict[str, Record]:
    """By video. Its rows, as for its copies, may add to each other but not disagree."""
    faults = Faults("No metadata was imported, because rows for one video disagree:")
    records: dict[str, Record] = {}
    first_lines: dict[str, int] = {}
    for row in sheet.rows:
        if (video_id := videos.get(row[0])) is None:
            continue
        new, old = sheet.record(row, keys), records.get(video_id, _NOTHING)
        first = first_lines.setdefault(video_id, row[0])
        if key := next(
            (key for key, it in old.fields.items() if new.fields.get(key, it) != it), ""
        ):
            faults.add(row[0], f"it is the same footage as line {first}, with another `{key}`")
        elif new.fields:
            records[video_id] = Record(old.fields | new.fields, old.dates | new.dates)
    faults.check()
    return records


def _values(records: dict[str, Record]) -> dict[tuple[str, str], tuple[str, str, str | None]]:
    """By video and folded key: the value, the key's spelling, and any date."""
    return {
        (video_id, fold(key)): (value, key, record.dates.get(key))
        for video_id, record in records.items()
        for key, value in record.fields.items()
    }


def _share(db: Connection, file: Row, records: dict[str, Record]) -> float | None:
    old = metadata.of_file(db, file.id)
    if old.keys().isdisjoint(records):
        return None
    before, after = _values(old), _values({key: records.get(key, _NOTHING) for key in old})
    return sum(after.get(key) == said for key, said in before.items()) / len(before)
