"""Rankings as an OpenTimelineIO timeline, best shot first.

The JSON is written here because the library needs a C++ compiler on the newest Pythons.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from shotrank.formats.excerpts import Excerpt, group_by, one_line
from shotrank.formats.timecode import Timecode, source_range
from shotrank.formats.timelines import record_start, title

_FACTS = ("concept", "rank", "score", "shot_id", "model_version")
_MEDIA_KEY = "DEFAULT_MEDIA"

Node = dict[str, Any]


def write_otio(excerpts: Sequence[Excerpt], path: Path) -> None:
    start = record_start(excerpts)
    latest = {
        source: max(shots, key=lambda shot: shot.end_s)
        for source, shots in group_by(excerpts, lambda excerpt: excerpt.source).items()
    }
    clips = [_clip(excerpt, latest[excerpt.source], start) for excerpt in excerpts]
    track = _item("Track.1", "Ranking", kind="Video", children=clips)
    timeline = _node(
        "Timeline.1",
        name=title(excerpts),
        metadata={},
        global_start_time=_time(start.frame, start),
        tracks=_item("Stack.1", "tracks", children=[track]),
    )
    path.write_text(json.dumps(timeline, indent=4, ensure_ascii=False), encoding="utf-8")


def _clip(excerpt: Excerpt, latest: Excerpt, start: Timecode) -> Node:
    rate = excerpt.frame_rate or start.rate
    # Readers learn the embedded timecode from where the available range starts.
    origin = Timecode.parse(excerpt.start_timecode, rate)
    url = excerpt.source if excerpt.is_remote else Path(excerpt.source).absolute().as_uri()
    media = _node(
        "ExternalReference.1",
        name="",
        metadata={},
        available_range=_range(origin, source_range(latest, rate)[1]),
        target_url=url,
    )
    return _item(
        "Clip.2",
        one_line(excerpt.file_name),
        metadata={"shotrank": {fact: getattr(excerpt, fact) for fact in _FACTS}},
        source_range=_range(*source_range(excerpt, rate)),
        media_references={_MEDIA_KEY: media},
        active_media_reference_key=_MEDIA_KEY,
    )


def _item(schema: str, name: str, **fields: Any) -> Node:
    plain = _node(schema, name=name, metadata={}, source_range=None, effects=[], markers=[])
    return plain | fields


def _range(first: Timecode, after: Timecode) -> Node:
    duration = _time(after.frame - first.frame, first)
    return _node("TimeRange.1", start_time=_time(first.frame, first), duration=duration)


def _time(frames: int, at_rate_of: Timecode) -> Node:
    return _node("RationalTime.1", rate=float(at_rate_of.rate), value=float(frames))


def _node(schema: str, **fields: Any) -> Node:
    return {"OTIO_SCHEMA": schema, **fields}
