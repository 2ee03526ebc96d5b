"""The parameters by which any list of shots, and an export, is narrowed."""

from typing import Annotated

from fastapi import Depends, Query
from pydantic import Field

from shotrank import Filters
from shotrank.formats.fields import values_by_key
from shotrank_workers.web.common import Name, Seconds, Text

When = Annotated[Text | None, Query(description="2026-05, 2026-05-03, an ISO time, or ago: 7d")]
After = Annotated[Text | None, Query(description="The `cursor` of the result to go on from")]
Examples = Annotated[
    list[Annotated[str, Field(pattern=r"^[0-9A-Za-z_-]{1,100}(@[0-9.]{1,30})?$")]] | None,
    Query(description="Shot ids, each with @SECONDS to take only that time of its video"),
]


async def _filters(
    video: Annotated[list[Text] | None, Query(description="Ids, sources, keys, folders")] = None,
    since: When = None,
    until: When = None,
    longer: Seconds | None = None,
    shorter: Seconds | None = None,
    meta: Annotated[list[Text] | None, Query(description="KEY=VALUE")] = None,
    with_: Annotated[list[Name] | None, Query(alias="with")] = None,
    without: Annotated[list[Name] | None, Query()] = None,
    avoid: Annotated[list[Text] | None, Query()] = None,
    one_per_video: bool = False,
    fold: bool = False,
    skip_wrong: bool = False,
) -> Filters:
    return Filters(
        video=video,
        since=since,
        until=until,
        longer=longer,
        shorter=shorter,
        meta=values_by_key(meta or ()),
        with_=with_,
        without=without,
        avoid=avoid,
        one_per_video=one_per_video,
        fold=fold,
        skip_wrong=skip_wrong,
    )


Filtered = Annotated[Filters, Depends(_filters)]
