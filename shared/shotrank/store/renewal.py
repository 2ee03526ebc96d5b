"""Which stored videos are outdated, and how a batch takes another's place for the same shots.

Renewed evidence gets a new batch id, so that what a worker is still computing from the old
evidence is never taken for it.
"""

from collections.abc import Callable, Collection, Sequence

import sqlalchemy as sa

from shotrank.flows import Flow, Ingest, Refill
from shotrank.media.evidence import KINDS, Kind, marks
from shotrank.media.shots import CUTS_VERSION, WINDOWS_VERSION
from shotrank.store.batches import discard, publish
from shotrank.store.database import Row
from shotrank.store.jobs import OPEN
from shotrank.store.tables import (
    batches,
    feature_packs,
    inherited_packs,
    jobs,
    models,
    scores,
    shots,
    sketches,
    sources,
    videos,
    windows,
)

IsStale = Callable[[str], bool]
"""Whether a feature, given by its name or its key, reads a kind that is being renewed."""

_HAS_OLD_CUTS = videos.c.views_version < CUTS_VERSION
_HAS_OLD_WINDOWS = videos.c.windows_version < WINDOWS_VERSION
_LACKS_DATE = videos.c.tags_read.is_(None)


def is_outdated() -> sa.ColumnElement[bool]:
    of_photos = [kind for kind in KINDS if "keyframe" in kind.arrays]
    is_photo = videos.c.rate_numerator.is_(None)
    lacks = sa.case((is_photo, _lacks_any(of_photos)), else_=_lacks_any(KINDS))
    return _HAS_OLD_CUTS | _HAS_OLD_WINDOWS | lacks


def _lacks_any(wanted: Sequence[Kind]) -> sa.ColumnElement[bool]:
    kinds, current = batches.c.kinds, marks(KINDS)
    # Two ranges of an index, which cost nothing when they are empty.
    differs = (kinds < current) | (kinds > current)
    has = ((" " + kinds + " ").contains(f" {kind.mark} ", autoescape=True) for kind in wanted)
    return videos.c.id.in_(sa.select(batches.c.video_id).where(differs, ~sa.and_(*has)))


def due(db: sa.Connection, *, everything: bool) -> list[tuple[int, Flow]]:
    """The job that each outdated video needs, or one that cuts each anew, by its source's id."""
    busy = sa.exists().where(jobs.c.source_id == videos.c.source_id, jobs.c.state.in_(OPEN))
    video = videos.c.source_id, videos.c.first_frames, _HAS_OLD_CUTS, _HAS_OLD_WINDOWS
    query = sa.select(*video).where(
        sources.c.id == videos.c.source_id, sources.c.video_id == videos.c.id, ~busy
    )
    rows = db.execute(query if everything else query.where(is_outdated() | _LACKS_DATE))
    found: list[tuple[int, Flow]] = []
    for key, cuts, has_old_cuts, has_old_windows in rows:
        keeps_shots = not (everything or has_old_cuts)
        anew = Ingest(again=True, first_frames=cuts, keeps_shots=keeps_shots)
        found.append((key, Refill() if keeps_shots and not has_old_windows else anew))
    return found


def lacks_date(db: sa.Connection, video_id: str) -> bool:
    """Whether a video was stored before the dates in files were read."""
    return bool(db.scalar(sa.select(_LACKS_DATE).where(videos.c.id == video_id)))


def batches_of(db: sa.Connection, video_id: str) -> list[Row]:
    """The `id`, `spans` and `kinds` of a video's batches, in order of time."""
    own = sa.select(*batches.c["id", "spans", "kinds"]).filter_by(video_id=video_id)
    return sorted(db.execute(own), key=lambda row: row.spans[0][1])


def inherit(
    db: sa.Connection, old_id: int, new_id: int, renewed: Collection[str], is_stale: IsStale
) -> None:
    """Let a batch share another's evidence but for the named arrays, and its other features."""

    def is_renewed(part: str) -> bool:
        return part.partition("/")[2] in renewed

    for key, into, is_out in (
        (batches.c.id, inherited_packs, is_renewed),
        (inherited_packs.c.batch_id, inherited_packs, is_renewed),
        (feature_packs.c.batch_id, feature_packs, is_stale),
    ):
        for pack in db.execute(sa.select(key.table).where(key == old_id)).mappings().all():
            if kept := {part: at for part, at in pack["contents"].items() if not is_out(part)}:
                row = {name: pack[name] for name in ("blob", "positions", "codes") if name in pack}
                db.execute(sa.insert(into), row | {"batch_id": new_id, "contents": kept})


def unaffected_models(db: sa.Connection, batch_ids: Sequence[int], is_stale: IsStale) -> set[int]:
    """The models that have scored all of some batches, by no stale feature."""
    scored = sa.select(scores.c.model_id).where(scores.c.batch_id.in_(batch_ids))
    whole = scored.group_by(scores.c.model_id).having(sa.func.count() == len(batch_ids))
    rows = db.execute(sa.select(models.c.id, models.c.detectors).where(models.c.id.in_(whole)))
    return {row.id for row in rows if not any(map(is_stale, row.detectors))}


def hand_over(
    db: sa.Connection,
    video_id: str,
    old_id: int,
    new: Row,
    model_ids: Collection[int],
    is_stale: IsStale,
) -> Sequence[str]:
    """Move a batch's shots, and some models' scores, to a staged one. Returns the shots' ids."""
    cached = db.scalars(sa.select(feature_packs.c.contents).filter_by(batch_id=old_id)).all()
    # A sketch does not say which features it sums up, but they were all cached.
    if not any(is_stale(key) for contents in cached for key in contents):
        db.execute(sa.update(sketches).filter_by(batch_id=old_id).values(batch_id=new.id))
    kept = sa.update(scores).filter_by(batch_id=old_id).where(scores.c.model_id.in_(model_ids))
    db.execute(kept.values(batch_id=new.id))
    moved = sa.update(shots).filter_by(batch_id=old_id).values(batch_id=new.id)
    db.execute(sa.update(windows).filter_by(batch_id=old_id).values(batch_id=new.id))
    publish(db, video_id, [new])
    discard(db, [old_id])
    return db.scalars(moved.returning(shots.c.id)).all()
