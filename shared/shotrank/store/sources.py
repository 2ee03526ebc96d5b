"""Sources: where footage is found, under which catalogue keys, and the jobs that read it."""

import hashlib
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

import sqlalchemy as sa

from shotrank.errors import ShotrankError
from shotrank.flows import Flow, Ingest
from shotrank.formats.fields import Meta, fold, record_of
from shotrank.sources.names import public_name, scheme, seal, stamp, stamp_in
from shotrank.store import jobs, metadata, tables
from shotrank.store.database import Now, Row, chunks, upsert
from shotrank.store.many import among, insert_all
from shotrank.store.tables import UNWATCHED, catalogue_keys, sources, tombstones, videos
from shotrank.words.cues import Kind

MAX_ID_LENGTH = 500
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")

HAS_NO_JOB = ~sa.exists().where(tables.jobs.c.source_id == sources.c.id)
IS_REMOVED = sa.and_(
    sources.c.video_id.is_(None),
    HAS_NO_JOB,
    sources.c.id.not_in(sa.select(tables.streams.c.source_id)),
)
"""Whether a source is only remembered: its video was removed, or its failure dismissed."""

_SOURCE = sa.select(sources).where(sources.c.id == sa.bindparam("source"))
_CHANGE_SOURCE = sa.update(sources).where(sources.c.id == sa.bindparam("source"))
_START_HOLDING = _CHANGE_SOURCE.values(held_since=Now())


@dataclass(frozen=True)
class Request:
    """A source to ingest.

    Attributes:
        external_id: A catalogue key, which joins those that the source has.
        first_frames: Cut here, as a master shot reference says, instead of finding the cuts.
        follow_redirects: False where the URL's host was checked, so that no other is reached.
        etag: That of an object which was just listed.
        is_subtitled: Subtitle files were listed beside it.
        meta: Metadata for its video, which joins what that has.
        watch: The key of the watched folder, prefix or stream that it came from.
    """

    location: str
    external_id: str | None = None
    first_frames: Sequence[int] | None = None
    follow_redirects: bool = True
    etag: str | None = None
    is_subtitled: bool = False
    meta: Meta | None = None
    watch: str = UNWATCHED

    def __post_init__(self) -> None:
        check_id(self.external_id)
        if self.meta is not None:
            record_of(self.meta)


def check_id(external_id: str | None) -> None:
    text = str(external_id)  # A message from another program may give a number.
    if len(text) > MAX_ID_LENGTH:
        raise ShotrankError(f"An id may have {MAX_ID_LENGTH} characters, not {len(text):,}.")
    if odd := _UNPRINTABLE.search(text):
        raise ShotrankError(f"The id {text!r} holds {odd[0]!r}, which is not printable text.")


def source_key(location: str) -> str:
    return hashlib.sha256(os.fsencode(location)).hexdigest()[:32]


def tombstone(key: str, mark: str | None) -> str:
    return source_key(f"{key} {mark}")


def register(
    db: sa.Connection, requests: Sequence[Request], stamps: Mapping[str, str | None] | None = None
) -> None:
    """Make sure that each source has a row, and its catalogue key. A new one gets its stamp."""
    rows = {
        request.location: {
            "key": source_key(request.location),
            "location": os.fsencode(request.location),
            "name": public_name(request.location),
            "name_key": source_key(public_name(request.location)),
            "follow_redirects": request.follow_redirects,
            "watch": request.watch,
            "stamp": (stamps or {}).get(request.location),
        }
        for request in requests
    }
    insert = upsert(db, sources)
    # The update locks the row, so that two who queue one source take turns.
    watch = sa.func.coalesce(sa.func.nullif(insert.excluded.watch, UNWATCHED), sources.c.watch)
    locked = insert.on_conflict_do_update(index_elements=["key"], set_={"watch": watch})
    insert_all(db, locked, list(rows.values()))
    given = [(source_key(it.location), it.external_id) for it in requests if it.external_id]
    if given:
        named = sources.c.key.in_([key for key, _ in given])
        # A removed source that comes back under a key does not bring its old ones along.
        removed = sa.select(sources.c.id).where(named, IS_REMOVED)
        db.execute(sa.delete(catalogue_keys).where(catalogue_keys.c.source_id.in_(removed)))
        ids = {row.key: row.id for row in db.execute(sa.select(sources).where(named))}
        keys = [{"source_id": ids[key], "key": str(external_id)} for key, external_id in given]
        db.execute(upsert(db, catalogue_keys).on_conflict_do_nothing(), keys)


def unchanged(db: sa.Connection, etags: Mapping[str, str | None]) -> set[str]:
    """Those of some locations that were taken for footage as they now are."""
    query = sa.select(sources.c.location, sources.c.stamp).where(sources.c.video_id.is_not(None))
    stamps = {
        os.fsdecode(location): mark
        for some in chunks(list(map(source_key, etags)))
        for location, mark in db.execute(query.where(sources.c.key.in_(some)))
    }
    return {at for at, mark in stamps.items() if mark and mark == (etags[at] or stamp(at))}


def enqueue(
    db: sa.Connection,
    requests: Sequence[Request],
    *,
    only_new: bool = False,
    words: Sequence[Kind] = (),
) -> list[int]:
    """Queue the sources that need it, and return the jobs to wait for.

    A file or a listed object that is already ingested and has not changed needs no job. Any
    other URL does not say whether it changed, so it is fetched again.

    Args:
        only_new: Also pass over unchanged sources that failed or were removed, and known URLs.
            Videos that are stored then get only the metadata keys that they lack.
        words: Those to make of each video once it is ranked.
    """
    by_key = {source_key(request.location): request for request in requests}
    seals = {key: request.etag or seal(request.location) for key, request in by_key.items()}
    if only_new:
        graves = {tombstone(key, stamp_in(seals[key])): key for key in by_key}
        for digest in db.scalars(sa.select(tombstones).where(tombstones.c.digest.in_(graves))):
            del by_key[graves[digest]]
        requests = list(by_key.values())
    if not requests:
        return []
    query = (
        sa.select(sources, tables.jobs.c.id.label("job_id"), tables.jobs.c.state)
        .add_columns(videos.c.source_id.label("shown_id"), tables.jobs.c.queue)
        .outerjoin(tables.jobs, tables.jobs.c.source_id == sources.c.id)
        .outerjoin(videos, videos.c.id == sources.c.video_id)
        .where(among(db, sources.c.key, by_key))
        .order_by(sources.c.id)
    )
    known = set(db.scalars(sa.select(sources.c.key).where(among(db, sources.c.key, by_key))))
    register(db, requests, {by_key[key].location: stamp_in(seals[key]) for key in by_key})
    job_ids, due, marks = [], {}, []
    for source in db.execute(query).all():
        request, now = by_key[source.key], seals[source.key]
        mark, cuts = stamp_in(now), request.first_frames
        if mark != source.stamp and (mark or not scheme(request.location)):
            marks.append({"source": source.id, "stamp": mark})
        if source.key not in known or cuts is not None or _is_due(source, now, only_new):
            due[source.id] = Ingest(first_frames=cuts, again=cuts is not None, words=words)
        elif source.state in jobs.OPEN:
            job_ids.append(source.job_id)
        elif now and source.video_id and (source.moved or source.shown_id != source.id):
            welcome(db, source.id, source.video_id)  # The original of this copy may have gone.
        if not request.meta:
            continue
        if source.id in due or (source.state in jobs.OPEN and source.queue == "ingest"):
            _keep_meta(db, source, request.meta)
        elif source.video_id:
            metadata.give(db, source.video_id, request.meta, only_missing=only_new)
    if marks:
        db.execute(_CHANGE_SOURCE, marks)
    return job_ids + start_jobs(db, due, "ingest", jobs.NEW)


def _keep_meta(db: sa.Connection, source: Row, meta: Meta) -> None:
    """Until the source's job finds out which video it holds."""
    pairs = *(source.meta or {}).items(), *record_of(meta).fields.items()
    merged = record_of(dict({fold(key): (key, value) for key, value in pairs}.values()))
    db.execute(_CHANGE_SOURCE, {"source": source.id, "meta": merged.fields})


def take_meta(db: sa.Connection, source_id: int) -> Meta | None:
    """The metadata that has waited for a source's video. Its row must be locked."""
    meta: Meta | None = get(db, source_id).meta
    if meta:
        db.execute(_CHANGE_SOURCE, {"source": source_id, "meta": None})
    return meta


def _is_due(source: Row, now: str | None, only_new: bool) -> bool:
    """Whether a known source, whose seal is `now`, needs a new job."""
    is_open, is_url = source.state in jobs.OPEN, bool(scheme(os.fsdecode(source.location)))
    if is_url and not (now and source.stamp):
        appeared = now and source.state == "failed"
        return bool(appeared) or not (is_open or only_new)
    if stamp_in(now) != source.stamp:
        return True
    if is_open or not (now and source.video_id) or source.state == "failed":
        return not (is_open or only_new)
    if source.seal is None:  # It was ingested before there were seals.
        return is_url and not only_new
    return bool(source.seal != now)


def start_jobs(
    db: sa.Connection, payloads: Mapping[int, Flow], queue: str, priority: int
) -> list[int]:
    """Give each source, by id, a new job in place of any that it had."""
    if not payloads:
        return []
    jobs.discard(db, among(db, tables.jobs.c.source_id, payloads))
    runs = groupby(payloads, payloads.__getitem__)
    return [it for flow, own in runs for it in jobs.enqueue_each(db, flow, own, queue, priority)]


def get(db: sa.Connection, source_id: int | None) -> Row:
    return db.execute(_SOURCE, {"source": source_id}).one()


def hold(db: sa.Connection, source: Row, video_id: str, sealed: str | None) -> bool:
    """Note what a source now holds. Returns whether it held another video before."""
    values = {"video_id": video_id, "seal": sealed, "moved": None, "spared": None}
    if sealed:
        values["stamp"] = stamp_in(sealed)
    if was_overwritten := source.video_id not in (None, video_id):
        values["former_video_id"] = source.video_id
    change = _CHANGE_SOURCE if source.video_id == video_id else _START_HOLDING
    db.execute(change, values | {"source": source.id})
    return was_overwritten


def reseal(db: sa.Connection, source: Row, sealed: str | None) -> None:
    """Note that a source still holds its video; or, with an empty seal, that it does not."""
    same = sources.c.id == source.id, sources.c.video_id == source.video_id
    db.execute(sa.update(sources).where(*same).values(seal=sealed))


def holders(db: sa.Connection, video_id: str) -> list[Row]:
    """A video's sources, earliest first."""
    own = sa.select(sources).where(sources.c.video_id == video_id)
    return list(db.execute(own.order_by(sources.c.id)))


def seems_whole(source: Row) -> bool:
    """Whether a source looks as it did when it was read. A URL is given the benefit."""
    if scheme(location := os.fsdecode(source.location)):
        return bool(source.seal != "")
    then = source.stamp if source.seal is None else stamp_in(source.seal)
    return bool(then) and stamp(location) == then


def welcome(db: sa.Connection, source_id: int, video_id: str) -> None:
    """A stored video was found in a source. If it has moved there, its catalogue keys follow."""
    copies = choose_first_source(db, video_id)
    db.execute(_CHANGE_SOURCE, {"source": source_id, "moved": None})
    for other in copies:
        if other.id == source_id or other.moved or not is_gone(other):
            continue
        own, theirs = (set(keys_of(db, each)) for each in (source_id, other.id))
        if own <= theirs or not theirs:  # Otherwise they are two entries of the catalogue.
            db.execute(_CHANGE_SOURCE, {"source": other.id, "moved": True})
            left = catalogue_keys.c.source_id == other.id
            db.execute(sa.delete(catalogue_keys).where(left, catalogue_keys.c.key.in_(own)))
            db.execute(sa.update(catalogue_keys).where(left).values(source_id=source_id))


def keys_of(db: sa.Connection, source_id: int) -> Sequence[str]:
    own = catalogue_keys.c.source_id == source_id
    return db.scalars(sa.select(catalogue_keys.c.key).where(own)).all()


def choose_first_source(db: sa.Connection, video_id: str) -> list[Row]:
    """Show the video under the earliest of its sources that still has it. Returns them all."""
    db.execute(sa.select(videos.c.id).where(videos.c.id == video_id).with_for_update())
    if copies := holders(db, video_id):
        first = next(filter(seems_whole, copies), copies[0])
        db.execute(sa.update(videos).where(videos.c.id == video_id).values(source_id=first.id))
    return copies


def is_gone(source: Row) -> bool:
    location = os.fsdecode(source.location)
    return not (scheme(location) or stamp(location))
