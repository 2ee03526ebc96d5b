"""Videos, the ways to add them, and the jobs that process them."""

from dataclasses import dataclass, replace
from typing import Literal

from fastapi import APIRouter, Response
from pydantic import BaseModel

from shotrank.api.browse import RangeLabel, Timeline
from shotrank.api.jobs import JobStatus
from shotrank.api.videos import Removal
from shotrank.collection import Ingestion
from shotrank.flows import STAGES
from shotrank.store.library import ListedVideo, Sort
from shotrank.store.status import Status
from shotrank_workers.web.common import (
    Asking,
    Count,
    Gated,
    Key,
    Name,
    Offset,
    Serial,
    Served,
    Text,
)
from shotrank_workers.web.reach import allowed_requests

router = APIRouter(tags=["footage"])


class Source(BaseModel):
    source: Text
    id: str | None = None
    meta: dict[str, str] | None = None


@dataclass(frozen=True)
class Setup:
    """What the operator allows, the words for each stage of a job, and the caller's named token."""

    upload_limit_mb: int
    ingest_folders: tuple[str, ...]
    ingest_hosts: tuple[str, ...]
    needs_token: bool
    stages: dict[str, str]
    alert_hosts: tuple[str, ...]
    token: str | None
    read_only: bool


@router.get("/status")
def get_status(collection: Served) -> Status:
    return collection.status()


@router.get("/setup")
def get_setup(collection: Served, gate: Gated, caller: Asking) -> Setup:
    its = collection.settings
    titles = {name: stage.title for name, stage in STAGES.items()}
    intake = its.upload_limit_mb, its.ingest_folders, its.ingest_hosts
    return Setup(*intake, gate.closed, titles, its.alert_hosts, caller.token, caller.read_only)


@router.post("/ingest", status_code=202)
def ingest(collection: Served, given: Source) -> Ingestion:
    """Ingest a file, a folder or a URL, if it lies in a folder or on a host that is allowed."""
    requests, left_out = allowed_requests(collection, given.source, given.id)
    requests = [replace(request, meta=given.meta) for request in requests]
    return Ingestion(collection.enqueue(requests), {}, left_out)


@router.get("/videos")
def list_videos(
    collection: Served,
    status: Literal["queued", "running", "done", "failed"] | None = None,
    n: Count = 100,
    offset: Offset = 0,
    search: Text | None = None,
    sort: Sort = "source",
    reverse: bool = False,
) -> list[ListedVideo]:
    """Each word of `search` must be part of a video's name, of a key or of a metadata value."""
    return collection.videos.list(status, n, offset, search=search, sort=sort, reverse=reverse)


@router.get("/videos/{video_id}")
def get_timeline(collection: Served, video_id: Key, concept: Name | None = None) -> Timeline:
    """A video's shots and windows, with the concepts that peak highest in it, and `concept`."""
    return collection.browse.timeline(video_id, concept=concept)


@router.get("/videos/{video_id}/labels")
def list_range_labels(collection: Served, video_id: Key) -> list[RangeLabel]:
    """The labels on parts of a video, the weightiest last."""
    return collection.browse.range_labels(video_id)


@router.delete(
    "/videos/{video_id}",
    responses={204: {"description": "The video is removed."}},
    response_model=Removal,
)
def remove_video(collection: Served, video_id: Key, erase: bool = False) -> Removal | Response:
    """Remove a video, or by a catalogue key one source. Uploads go too, and labels are kept.

    With `erase`, nothing of the video is left, and the answer names what had learned from it.
    """
    removal = collection.videos.remove(video_id, erase=erase)
    return removal if erase else Response(status_code=204)


@router.get("/jobs")
def list_jobs(
    collection: Served,
    state: Literal["queued", "running", "waiting", "done", "failed"] | None = None,
    n: Count = 100,
) -> list[JobStatus]:
    """The newest jobs in a state; by default, of those that are not done."""
    return collection.jobs.list(state, n)


@router.post("/jobs/retry", status_code=204)
def retry_all_jobs(collection: Served) -> None:
    collection.jobs.retry()


@router.post("/jobs/dismiss", status_code=204)
def dismiss_all_jobs(collection: Served) -> None:
    """Forget every job that failed."""
    collection.jobs.dismiss()


@router.get("/jobs/{job_id}")
def get_job(collection: Served, job_id: Serial) -> JobStatus:
    return collection.jobs.get(job_id)


@router.delete("/jobs/{job_id}", status_code=204)
def dismiss_job(collection: Served, job_id: Serial) -> None:
    """Forget a job that failed."""
    collection.jobs.dismiss(job_id)


@router.post("/jobs/{job_id}/retry", status_code=204)
def retry_job(collection: Served, job_id: Serial) -> None:
    collection.jobs.retry([job_id])


@router.post("/jobs/{job_id}/cancel", status_code=204)
def cancel_job(collection: Served, job_id: Serial) -> None:
    collection.jobs.cancel([job_id])
