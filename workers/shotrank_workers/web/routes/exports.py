"""Exports."""

from pathlib import PurePath
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query
from fastapi.responses import FileResponse

from shotrank import Collection
from shotrank.formats.excerpts import FileNames
from shotrank.formats.exports import EXPORTS
from shotrank_workers.web.common import (
    Count,
    Name,
    Scratch,
    Serial,
    Served,
)

router = APIRouter(tags=["exports"])

Format = Annotated[str, Query(json_schema_extra={"enum": list(EXPORTS)})]


@router.get("/export", response_class=FileResponse)
def export_rankings(
    collection: Served,
    scratch: Scratch,
    concept: Annotated[list[Name], Query(min_length=1, max_length=1000)],
    format: Format = "csv",
    n: Count = 100,
    model_version: Serial | None = None,
) -> FileResponse:
    """Download the best `n` shots of each concept.

    Given the `model_version` of a ranking that was seen, answers 409 if another has replaced it.
    """
    _check_active(collection, concept, model_version)
    collection.export(list(dict.fromkeys(concept)), format, scratch / "export", n)
    _check_active(collection, concept, model_version)  # A training may have ended meanwhile.
    suffix, media_type, _ = EXPORTS[format]
    safe = FileNames().new(concept[0] if len(concept) == 1 else "rankings", suffix=format)
    name = PurePath(safe).stem + suffix
    return FileResponse(scratch / "export", media_type=media_type, filename=name)


def _check_active(collection: Collection, concepts: list[str], version: int | None) -> None:
    for concept in concepts if version else ():
        if (active := collection.models.show(concept).version) != version:
            raise HTTPException(
                409,
                f"{concept!r} now ranks by version {active}, not {version}. "
                "Show the new ranking, and export that.",
            )
