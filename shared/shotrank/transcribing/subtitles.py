"""The job that reads a video's subtitles."""

import logging
from functools import partial

from shotrank.evidence.subtitles import subtitles_of
from shotrank.flows import Words
from shotrank.ingest.copies import read_video
from shotrank.ingest.reading import reading
from shotrank.ingest.words import sidecars_of_video
from shotrank.jobs.work import Work
from shotrank.store import jobs, transcriptions, words

log = logging.getLogger(__name__)


def read_subtitles(work: Work[Words]) -> None:
    """What can be read is kept, and the job ends with a note of what cannot."""
    store, job, video_id = work.store, work.job, work.job.payload.video_id
    with read_video(store, video_id, partial(reading, work), work.pulse) as content:
        sidecars, fence = sidecars_of_video(store, video_id), store.settings.ingest_folders
        found = subtitles_of(sidecars, content.file, work.pulse, fence)
    with store.write("exclusive") as db:
        jobs.complete(db, job, note=" ".join(found.faults) or None)
        words.replace(db, video_id, "subtitle", found.cues)
        transcriptions.note_done(db, video_id, "subtitle")
    for fault in found.faults:
        log.warning("subtitles left out", extra={"job": job.id, "cause": fault})
