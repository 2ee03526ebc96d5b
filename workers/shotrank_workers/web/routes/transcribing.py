"""Making words of stored videos."""

from fastapi import APIRouter
from pydantic import BaseModel, Field

from shotrank.api.transcribing import Only
from shotrank.collection import Ingestion
from shotrank_workers.web.common import Served, Text

router = APIRouter(tags=["footage"])

_MOST_VIDEOS = 1000


class ToTranscribe(BaseModel, extra="forbid"):
    videos: list[Text] = Field([], max_length=_MOST_VIDEOS, description="By default, all")
    only: Only | None = None
    again: bool = False


@router.post("/transcribe", status_code=202)
def transcribe(collection: Served, given: ToTranscribe) -> Ingestion:
    """Queue the jobs that put speech, on-screen text and subtitles into `video_text`."""
    return collection.transcribe(*given.videos, only=given.only, again=given.again, wait=False)
