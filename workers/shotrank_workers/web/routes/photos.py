"""Photos from their own files, which a browser may not be able to read."""

import threading
from typing import Annotated

from fastapi import APIRouter, Query, Response

from shotrank.media.shots import VIEW_PX
from shotrank_workers.web.common import Key, Served

router = APIRouter(tags=["shots"])

MOST_PX = 8192

# The largest photo takes most of a gigabyte while it is converted.
_converters = threading.Semaphore(2)


@router.get("/shots/{shot_id}/photo", response_class=Response)
def get_photo(
    collection: Served,
    shot_id: Key,
    most_px: Annotated[int, Query(ge=VIEW_PX, le=MOST_PX)] = MOST_PX,
) -> Response:
    """A photo as an upright sRGB JPEG, at its own size unless a side exceeds `most_px`."""
    with _converters:
        return Response(collection.videos.photo(shot_id, most_px), media_type="image/jpeg")
