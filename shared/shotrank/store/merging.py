"""How consecutive small batches of a video become one. As in a renewal, that has a new id."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import sqlalchemy as sa

from shotrank.store import batches, features, sketches, tables, versions
from shotrank.store.database import Row
from shotrank.store.tables import inherited_packs, rankings, scores, shots, windows

type Offsets = Mapping[int, int]
"""The position at which each batch's windows are to start, by its id, in order of time."""


def rows_of(db: sa.Connection, batch_ids: Sequence[int]) -> list[Row]:
    """The rows of those of a video's batches that are still there, in order of time."""
    table = tables.batches
    rows = db.execute(sa.select(table).where(table.c.id.in_(batch_ids)))
    return sorted(rows, key=lambda row: row.spans[0][1])


def are_scored(db: sa.Connection, batch_ids: Sequence[int]) -> bool:
    """If not, a job may be scoring them for a nominee, and would miss the merged batch."""
    model_ids = versions.models_in_force(db)
    own = scores.c.batch_id.in_(batch_ids), scores.c.model_id.in_(model_ids)
    return db.scalar(sa.select(sa.func.count()).where(*own)) == len(batch_ids) * len(model_ids)


def merge(
    db: sa.Connection, small: Sequence[Row], offsets: Offsets, gathered: Sequence[dict[str, Any]]
) -> None:
    """Needs the exclusive lock.

    Args:
        gathered: Packs of features that take the place of those that are kept in rows.
    """
    first = small[0]
    row = {"blob": first.blob, "contents": first.contents, "kinds": first.kinds}
    [new] = batches.stage(db, [row | {"spans": [span for it in small for span in it.spans]}], None)
    batches.publish(db, first.video_id, [new])

    evidence = [
        {"batch_id": new.id, "blob": blob, "contents": _shifted(contents, offsets[batch_id])}
        for batch_id, blob, contents in batches.packs(db, list(offsets))
        if (batch_id, blob) != (first.id, first.blob)
    ]
    db.execute(sa.insert(inherited_packs), evidence)
    in_blobs = [
        {"positions": [offsets[pack.batch_id] + at for at in pack.positions]}
        | {"blob": pack.blob, "contents": pack.contents, "codes": None}
        for pack in features.packs_of(db, list(offsets))
        if pack.blob
    ]
    features.add_packs(db, [pack | {"batch_id": new.id} for pack in (*gathered, *in_blobs)])
    _join_scores(db, offsets, new.id)
    sketches.join(db, list(offsets), new.id)

    ranked = rankings.c.shot_id == shots.c.id, shots.c.batch_id.in_(offsets)
    shift = sa.case(offsets, value=shots.c.batch_id)
    db.execute(sa.update(rankings).where(*ranked).values(peak=rankings.c.peak + shift))
    for table in (shots, windows):
        position = table.c.position + sa.case(offsets, value=table.c.batch_id)
        moved = sa.update(table).where(table.c.batch_id.in_(offsets))
        db.execute(moved.values(batch_id=new.id, position=position))
    batches.discard(db, list(offsets))


def _shifted(contents: Mapping[str, Any], offset: int) -> dict[str, Any]:
    parts = ((*part.split("/"), where) for part, where in contents.items())
    return {f"{int(position) + offset}/{name}": where for position, name, where in parts}


def _join_scores(db: sa.Connection, offsets: Offsets, batch_id: int) -> None:
    """A retired model that has scored only some of them scores all again if it returns."""
    by_model = defaultdict(list)
    stored = db.execute(sa.select(scores).where(scores.c.batch_id.in_(offsets)))
    for row in sorted(stored, key=lambda row: offsets[row.batch_id]):
        by_model[row.model_id].append(row)
    rows = []
    for model_id, own in by_model.items():
        if len(own) == len(offsets):
            digits = "".join(it.digits for it in own)
            wordless = "".join(it.wordless or it.digits for it in own)
            rows.append(
                {"batch_id": batch_id, "model_id": model_id, "best": max(it.best for it in own)}
                | {"digits": digits, "wordless": None if wordless == digits else wordless}
            )
    if rows:
        db.execute(sa.insert(scores), rows)
