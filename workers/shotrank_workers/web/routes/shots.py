"""Finding shots, and looking at one. Media is served by id alone."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import FileResponse

from shotrank.api.browse import DetectorShare
from shotrank.api.metadata import Entry
from shotrank.api.results import ListedShot, Match
from shotrank.errors import NotFoundError
from shotrank.media.shots import Sense
from shotrank.store.public import Order, ShotScore, VideoShot, VideoStatus
from shotrank.words.cues import Channel
from shotrank_workers.web.common import Count, Key, Name, Offset, Seconds, Served, Text
from shotrank_workers.web.filters import After, Examples, Filtered
from shotrank_workers.web.playback import PART_S, count_parts
from shotrank_workers.web.searching import prepare_example, prepare_text

router = APIRouter(tags=["shots"])


@dataclass(frozen=True)
class ShotDetail:
    """It plays in `parts` clips, of which all but the last take `part_s`. A photo has none."""

    shot: VideoShot
    views: list[str]
    parts: int
    scores: list[ShotScore]
    part_s: float
    video: VideoStatus
    entry: Entry


@dataclass(frozen=True)
class Found:
    """Some shots are not searchable until the job `job_id` is done, if there is one."""

    job_id: int | None
    matches: list[Match]


@router.get("/search")
def search(
    collection: Served,
    text: Text,
    filters: Filtered,
    n: Count = 100,
    after: After = None,
    like: Examples = None,
    unlike: Examples = None,
    in_: Annotated[list[Channel] | None, Query(alias="in")] = None,
) -> Found:
    """The shots in which a text is best seen, said or shown. Pictures need the `neural` extra."""
    job_id = prepare_text(collection, in_, bool(like or unlike))
    found = collection.search(
        text, n, in_=in_, like=like, unlike=unlike, after=after, wait=False, **filters
    )
    return Found(job_id, found)


@router.get("/shots")
def list_shots(
    collection: Served,
    filters: Filtered,
    order: Order = "mixed",
    n: Count = 100,
    offset: Offset = 0,
    after: After = None,
) -> list[ListedShot]:
    return collection.browse.shots(order, n, offset, after=after, wait=False, **filters)


@router.get("/shots/{shot_id}")
def get_shot(
    collection: Served, shot_id: Key, start_s: Seconds | None = None, end_s: Seconds | None = None
) -> ShotDetail:
    """Given times of the shot's video, `views` and `parts` are those of that stretch."""
    videos = collection.videos
    shown = videos.stretch(shot_id, start_s, end_s)
    views = collection.browse.views(shot_id, (shown.start_s + shown.end_s) / 2)
    parts, scores = count_parts(shown), videos.scores(shot_id)
    video, entry = videos.get(shown.video_id), collection.metadata.show(shown.video_id)
    return ShotDetail(videos.shot(shot_id), views, parts, scores, PART_S, video, entry)


@router.get("/shots/{shot_id}/similar")
def find_similar(
    collection: Served,
    shot_id: Key,
    filters: Filtered,
    n: Count = 100,
    after: After = None,
    like: Examples = None,
    unlike: Examples = None,
    at_s: Seconds | None = None,
    in_: Annotated[Sense, Query(alias="in")] = "picture",
) -> Found:
    """With `at_s`, the example is only the shot's window at that time of its video."""
    job_id = prepare_example(collection, shot_id, in_)
    found = collection.similar(
        shot_id, n, at_s=at_s, in_=in_, like=like, unlike=unlike, after=after, wait=False, **filters
    )
    return Found(job_id, found)


@router.get("/shots/{shot_id}/detectors")
def get_shares(collection: Served, shot_id: Key, concept: Name) -> list[DetectorShare]:
    return collection.browse.shares(shot_id, concept)


@router.get("/shots/{shot_id}/views/{view}", response_class=Response)
def get_view(collection: Served, shot_id: Key, view: Key, at_s: Seconds | None = None) -> Response:
    """A stored view as JPEG, such as `keyframe` or the tomographs `ch` and `cv`.

    It is that of the shot's window at the time `at_s` of its video, or else at its middle.
    """
    if (jpeg := collection.videos.view(shot_id, view, at_s)) is None:
        raise NotFoundError(f"Shot {shot_id} has no view {view!r}.")
    return Response(jpeg, media_type="image/jpeg")


@router.get("/shots/{shot_id}/clip", response_class=FileResponse)
def get_clip(
    request: Request,
    shot_id: Key,
    part: Offset = 0,
    start_s: Seconds | None = None,
    end_s: Seconds | None = None,
) -> FileResponse:
    """The shot as MP4, whatever its source's codec. Takes range requests.

    `start_s` and `end_s` ask for other times of its video, such as those of a peak or a moment.
    """
    path = request.app.state.clips.get(shot_id, part, start_s, end_s)
    # The file's time marks its last use, so it cannot vouch for the content.
    headers = {"ETag": f'"{path.stem}"'}
    return FileResponse(path, media_type="video/mp4", headers=headers)
