"""What the routes share: the collection, a scratch folder, and the bounds on their arguments."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from fastapi import Depends, Request
from pydantic import Field

from shotrank import Collection
from shotrank.store.concepts import MAX_NAME_LENGTH
from shotrank.store.rankings import DEPTH
from shotrank_workers.web.gate import Caller, Gate

MAX_SHOTS_NAMED = 500

# Names travel in queries and bodies, never in paths, where "/" and ".." would not stay text.
Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME_LENGTH)]
Text = Annotated[str, Field(min_length=1, max_length=4000, pattern=r"^[^\x00]*$")]
Key = Annotated[str, Field(pattern=r"^[0-9A-Za-z_-]{1,100}$")]
Seconds = Annotated[float, Field(ge=0, lt=1e9)]
Serial = Annotated[int, Field(ge=1, lt=2**31)]
Count = Annotated[int, Field(ge=1, le=DEPTH)]
Offset = Annotated[int, Field(ge=0, lt=2**30)]


@dataclass(frozen=True)
class Started:
    """Follow it at `/api/jobs/{job_id}`."""

    job_id: int


async def _collection(request: Request) -> Collection:
    collection: Collection = request.app.state.collection
    return collection


async def _gate(request: Request) -> Gate:
    gate: Gate = request.app.state.gate
    return gate


async def _caller(request: Request) -> Caller:
    caller: Caller = request.state.caller
    return caller


def _scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="shotrank-") as folder:
        yield Path(folder)


Served = Annotated[Collection, Depends(_collection)]
Gated = Annotated[Gate, Depends(_gate)]
Asking = Annotated[Caller, Depends(_caller)]
Scratch = Annotated[Path, Depends(_scratch)]
"""A folder that lasts until the response is sent."""
