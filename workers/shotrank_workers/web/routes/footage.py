"""Videos, the ways to add them, and the jobs that process them."""

from dataclasses import dataclass
from typing import Literal

import anyio
from fastapi import APIRouter, Request
from pydantic import BaseModel

from shotrank.api.browse import Timeline
from shotrank.api.jobs import ACTIVITIES, JobStatus
from shotrank.api.status import Status
from shotrank.collection import Ingestion
from shotrank.store.views import VideoStatus
from shotrank_workers.web import uploads
from shotrank_workers.web.common import Count, Key, Offset, Serial, Served, Text
from shotrank_workers.web.reach import allowed_requests

router = APIRouter(tags=["footage"])


class Source(BaseModel):
    source: Text


@dataclass(frozen=True)
class Setup:
    """What the operator allows, and the words for each stage of a job."""

    upload_limit_mb: int
    ingest_folders: tuple[str, ...]
    ingest_hosts: tuple[str, ...]
    needs_token: bool
    stages: dict[str, str]


@router.get("/status")
def get_status(collection: Served) -> Status:
    return collection.status()


@router.get("/setup")
def get_setup(collection: Served) -> Setup:
    its = collection.settings
    return Setup(
        its.upload_limit_mb, its.ingest_folders, its.ingest_hosts, bool(its.token), ACTIVITIES
    )


@router.post("/uploads", status_code=202, openapi_extra=uploads.RAW_BODY)
async def upload(collection: Served, request: Request, name: Text) -> Ingestion:
    """Keep and ingest the video or photo that is the request's body."""
    path = await uploads.keep(request, name, collection.settings)
    return await anyio.to_thread.run_sync(lambda: collection.ingest(path, wait=False))


@router.post("/ingest", status_code=202)
def ingest(collection: Served, given: Source) -> Ingestion:
    """Ingest a file, a folder or a URL, if it lies in a folder or on a host that is allowed."""
    return Ingestion(collection.enqueue(allowed_requests(collection.settings, given.source)), {})


@router.get("/videos")
def list_videos(
    collection: Served,
    status: Literal["queued", "running", "done", "failed"] | None = None,
    n: Count = 100,
    offset: Offset = 0,
) -> list[VideoStatus]:
    return collection.videos.list(status, n, offset)


@router.get("/videos/{video_id}")
def get_timeline(collection: Served, video_id: Key) -> Timeline:
    """A video's shots, and their scores for the concepts that peak highest in it."""
    return collection.browse.timeline(video_id)


@router.delete("/videos/{video_id}", status_code=204)
def remove_video(collection: Served, video_id: Key) -> None:
    """Take a video out of the collection. Its file and its labels are kept."""
    collection.videos.remove(video_id)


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
