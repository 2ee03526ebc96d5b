"""The jobs that make speech and on-screen text into cues.

A file's cues are replaced in one transaction, once all its parts are done. A stream's are added
a part at a time, from its recording.
"""

import math
from collections.abc import Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import BinaryIO, cast

from shotrank.errors import ShotrankError
from shotrank.features.hub import located
from shotrank.flows import Flow, Words, WordsPart
from shotrank.ingest.copies import Reading, read_video
from shotrank.ingest.playback import open_recorded
from shotrank.ingest.reading import reading
from shotrank.jobs.work import Work
from shotrank.media.video import Video
from shotrank.store import jobs, transcriptions, words
from shotrank.store.transcriptions import Footage
from shotrank.transcribing import ocr, speech
from shotrank.transcribing.captions import JOIN_SLACK_S, stitch
from shotrank.transcribing.extra import require_extra
from shotrank.transcribing.screen import read_screen
from shotrank.words.cues import Cue, Kind

LONGEST_PART_S = 180
"""Whatever `part_s` is, so that no other job waits long for a process."""

_LEAST_LIVE_S = 20
"""Whisper takes as long over a few seconds as over half a minute, so a stream is let get ahead."""

_LIVE_POLL_S = 2
_PAUSE_WITHIN_S = 8
_RUN_UP_S = 1


def share_words(work: Work[Words]) -> None:
    """Share a long video out by time range, and do any other here."""
    store, job = work.store, work.job
    kind, video_id = cast(Kind, job.kind), job.payload.video_id
    with store.read() as db:
        video = transcriptions.footage(db, video_id)
    if video is None:
        raise jobs.LeaseLostError
    require_extra()
    if video.is_stream:
        _keep_up(work, kind, video)
        return
    with _read(work, video_id) as content:
        spans = _spans(work, kind, content, video.duration_s)
        parts = [WordsPart(video_id=video_id, kind=kind, start_s=a, end_s=b) for a, b in spans]
        # Each part of a download, which has no seal, would have to download all of it.
        if not (is_shared := len(parts) > 1 and bool(content.seal)):
            found = [(it.start_s, _cues(work, it, content.file)) for it in parts]
    if is_shared:
        with store.write() as db:
            jobs.advance(db, job, children=parts)
    else:
        _store(work, found)


def transcribe_part(work: Work[WordsPart]) -> None:
    require_extra()
    part = work.job.payload
    with _read(work, part.video_id) as content:
        cues = _cues(work, part, content.file)
    with work.store.write() as db:
        jobs.complete(db, work.job, replace(part, cues=cues))


def store_words(work: Work[Words]) -> None:
    with work.store.read() as db:
        parts = jobs.results(db, work.job.id, WordsPart)
    _store(work, [(part.start_s, part.cues) for part in parts])


def _store(work: Work[Words], found: Sequence[tuple[float, Sequence[Cue]]]) -> None:
    """Given each part's start and cues, in order."""
    kind, video_id = cast(Kind, work.job.kind), work.job.payload.video_id
    cues = list(found[0][1])
    for start_s, own in found[1:]:
        cues = stitch(cues, own, start_s) if kind == "screen" else [*cues, *own]
    with work.store.write("exclusive") as db:
        jobs.complete(db, work.job)
        jobs.discard_children(db, work.job)
        words.replace(db, video_id, kind, cues)
        transcriptions.note_done(db, video_id, kind)


def _keep_up(work: Work[Words], kind: Kind, video: Footage) -> None:
    """Do the next part of a stream's recording. The job then starts over, until none is left."""
    store, job, video_id = work.store, work.job, work.job.payload.video_id
    with store.read() as db:
        done_s = transcriptions.done_until_s(db, video_id, kind)
        recorded_s = transcriptions.recorded_from_s(db, video_id)
    if recorded_s is None:
        raise ShotrankError(
            "A stream is transcribed from its recording, and this one has none. "
            "Set `recording_hours` high enough to keep it."
        )
    start_s, length_s = max(done_s, recorded_s), _part_s(work)
    end_s, follows = (
        min(video.duration_s, start_s + length_s),
        job.payload.follows and video.is_live,
    )
    if follows and end_s < start_s + min(_LEAST_LIVE_S, length_s):
        with store.write() as db:
            jobs.postpone(db, job, _LIVE_POLL_S)
        return
    is_last, cues = end_s == video.duration_s, list[Cue]()
    if start_s < end_s:
        from_s = max(start_s - _RUN_UP_S, recorded_s)
        with open_recorded(store, video_id, from_s, end_s) as (file, zero_s):
            if kind == "speech" and (video.is_live or not is_last):
                end_s = zero_s + _pause_before(work, file, end_s - zero_s, end_s - start_s)
            part = WordsPart(video_id=video_id, kind=kind, start_s=start_s, end_s=end_s)
            cues = _cues(work, part, file, zero_s)
    with store.write("exclusive") as db:
        jobs.complete(db, job)
        if kind == "screen":
            before = transcriptions.captions_at(db, video_id, start_s - JOIN_SLACK_S)
            cues = stitch(list(before.values()), cues, start_s)
            for cue_id in before:
                transcriptions.prolong(db, cue_id, cues.pop(0).end_s)
        words.replace(db, video_id, kind, cues, start_s, math.inf if is_last else end_s)
        transcriptions.note_done(db, video_id, kind, end_s)
        if follows or not is_last:
            jobs.restart(db, job.id)


def _spans(
    work: Work[Words], kind: Kind, content: Reading, duration_s: float
) -> list[tuple[float, float]]:
    """Sound is divided in its pauses, here and once, so that no two parts can disagree."""
    count = max(round(duration_s / _part_s(work)), 1)
    length_s = duration_s / count
    times_s = [index * length_s for index in range(1, count)]
    if kind == "speech":
        times_s = [_pause_before(work, content.file, time_s, length_s) for time_s in times_s]
    elif times_s:
        with closing(Video(content.file)) as video:
            can_share = content.seal and video.can_be_shared(LONGEST_PART_S, work.pulse)
        times_s = times_s if can_share else []
    return list(pairwise([0.0, *times_s, duration_s]))


def _pause_before(work: Work[Words], file: BinaryIO, time_s: float, length_s: float) -> float:
    start_s = time_s - min(_PAUSE_WITHIN_S, length_s / 2)
    return start_s + speech.pause_in(speech.sound_of(file, start_s, time_s, work.pulse))


def _cues(work: Work[Flow], part: WordsPart, file: BinaryIO, zero_s: float = 0) -> list[Cue]:
    """`zero_s` is the time in the video at which the file starts."""
    start_s, end_s = max(part.start_s - zero_s, 0), part.end_s - zero_s
    if part.kind == "speech":
        sound = speech.sound_of(file, start_s, end_s, work.pulse)
        work.decoded()  # A model may take minutes to download, or over half a minute of sound.
        settings = work.store.settings
        model = located(settings.speech_model)
        return speech.hear(sound, zero_s + start_s, model, settings.speech_language)
    return [
        replace(cue, start_s=cue.start_s + zero_s, end_s=cue.end_s + zero_s)
        for cue in read_screen(ocr.load(), file, start_s, end_s, work.pulse)
    ]


def _part_s(work: Work[Words]) -> float:
    return min(work.store.settings.part_s, LONGEST_PART_S)


def _read(work: Work[Flow], video_id: str) -> AbstractContextManager[Reading]:
    return read_video(work.store, video_id, partial(reading, work), work.pulse)
