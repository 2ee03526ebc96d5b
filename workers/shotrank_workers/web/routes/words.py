"""What is said and written in a video."""

import math
from pathlib import PurePosixPath

from fastapi import APIRouter
from fastapi.responses import FileResponse

from shotrank.api.words import Transcript
from shotrank.formats.excerpts import FileNames
from shotrank.formats.subtitles import Format
from shotrank.words.cues import Kind
from shotrank_workers.web.common import Key, Scratch, Seconds, Served

router = APIRouter(tags=["words"])

_MEDIA_TYPES = {"srt": "application/x-subrip", "vtt": "text/vtt"}


@router.get(
    "/videos/{video_id}/transcript",
    response_model=Transcript,
    responses={200: {"content": {it: {} for it in _MEDIA_TYPES.values()}}},
)
def get_transcript(
    collection: Served,
    scratch: Scratch,
    video_id: Key,
    kind: Kind | None = None,
    track: str | None = None,
    start_s: Seconds = 0,
    end_s: Seconds | None = None,
    format: Format | None = None,
) -> Transcript | FileResponse:
    """Its speech, or else its subtitles, or else its screen text. With a `format`, as a file."""
    end_s = math.inf if end_s is None else end_s
    found = collection.transcript(video_id, kind=kind, track=track, start_s=start_s, end_s=end_s)
    if format is None:
        return found
    found.export(scratch / "export", format)
    stem = PurePosixPath(collection.videos.get(video_id).source).stem
    name = FileNames().new(stem, suffix=format)
    return FileResponse(scratch / "export", media_type=_MEDIA_TYPES[format], filename=name)
