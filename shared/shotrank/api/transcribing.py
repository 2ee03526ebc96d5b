"""Ask for the words of stored videos."""

from collections.abc import Sequence
from typing import Literal

from shotrank.errors import ShotrankError
from shotrank.ingest.words import sidecars_of_video
from shotrank.sources.sidecars import mark_of
from shotrank.store import transcriptions, workers
from shotrank.store.database import chunks
from shotrank.store.store import Store
from shotrank.transcribing import extra
from shotrank.words.cues import Kind

type Only = Literal["speech", "screen", "subtitle"]

_KINDS: dict[str | None, tuple[Kind, ...]] = {
    None: ("subtitle", "speech", "screen"),
    "speech": ("subtitle", "speech"),
    "screen": ("screen",),
    "subtitle": ("subtitle",),
}


def kinds_of(only: str | None) -> tuple[Kind, ...]:
    if only not in _KINDS:
        choices = ", ".join(filter(None, _KINDS))
        raise ShotrankError(f"Cannot transcribe only {only!r}. Choose from: {choices}.")
    return _KINDS[only]


def can_be_done(store: Store) -> bool:
    """Whether this machine has the extra, or there are workers that may."""
    with store.read() as db:
        return extra.is_installed() or bool(store.settings.broker_url) or workers.any_service(db)


def start(store: Store, video_ids: Sequence[str], kinds: Sequence[Kind], again: bool) -> list[int]:
    """Queue what some videos lack, or all, and return the jobs to wait for."""
    with store.read() as db:
        video_ids = list(dict.fromkeys(video_ids)) or transcriptions.video_ids(db)
    job_ids = []
    for some in chunks(video_ids if kinds else []):
        marks = {it: mark_of(sidecars_of_video(store, it)) for it in some if "subtitle" in kinds}
        with store.write("shared") as db:
            for video_id in some:
                mark = marks.get(video_id, "")
                job_ids += transcriptions.request(db, video_id, kinds, sidecars=mark, again=again)
    return job_ids
