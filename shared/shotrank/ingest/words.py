"""Which of a video's words an ingest asks for. Jobs of their own then make them."""

import os
from collections.abc import Sequence

from shotrank.sources.names import scheme
from shotrank.sources.sidecars import Sidecar, mark_of, sidecars_of
from shotrank.store import sources, transcriptions
from shotrank.store.store import Store
from shotrank.words.cues import Kind


def sidecars_of_video(store: Store, video_id: str, *also: str) -> dict[Sidecar, str]:
    """Those beside any of its sources, and beside any other locations."""
    with store.read() as db:
        locations = [os.fsdecode(source.location) for source in sources.holders(db, video_id)]
    return {it: mark for at in (*locations, *also) for it, mark in sidecars_of(at).items()}


def subtitles_mark(store: Store, location: str, video_id: str, *, within: bool) -> str | None:
    """The mark of a video's sidecars. None if neither they nor the file bring any subtitles."""
    if within or sidecars_of(location):
        return mark_of(sidecars_of_video(store, video_id, location))
    return None


def catch_up(store: Store, requests: Sequence[sources.Request]) -> list[int]:
    """Queue the words that files lack which need no ingest, as when subtitles came or went."""
    subtitled = {it.location for it in requests if it.is_subtitled}
    with store.read() as db:
        stored = transcriptions.videos_at(db, [sources.source_key(it.location) for it in requests])
    job_ids = []
    for name, video_id, had_sidecars in stored:
        kinds, mark = list[Kind](store.settings.transcribed), ""
        location = os.fsdecode(name)
        # Asking S3 about each object would take far longer than the listing did.
        if (
            had_sidecars
            or location in subtitled
            or (not scheme(location) and sidecars_of(location))
        ):
            kinds, mark = ["subtitle", *kinds], mark_of(sidecars_of_video(store, video_id))
        if kinds:
            with store.write("shared") as db:
                job_ids += transcriptions.request(db, video_id, kinds, sidecars=mark)
    return job_ids
