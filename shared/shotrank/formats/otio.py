"""Excerpts as an OpenTimelineIO timeline.

The JSON is written here because the library needs a C++ compiler on the newest Pythons.
"""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from shotrank.formats.excerpts import Excerpt, printable
from shotrank.formats.timecode import Timecode, source_range
from shotrank.formats.timelines import Timeline, reel_name

_FACTS = ("concept", "rank", "score", "shot_id", "model_version", "video_id", "wrong")
_MEDIA_KEY = "DEFAULT_MEDIA"

Node = dict[str, Any]


def write_otio(excerpts: Sequence[Excerpt], path: Path) -> None:
    timeline = Timeline.of(excerpts)
    clips = [_clip(excerpt, timeline) for excerpt in excerpts]
    tracks = [_item("Track.1", "Ranking", kind="Video", children=clips)]
    if any(excerpt.channels for excerpt in excerpts):
        # The format knows no channels: a clip on a sound track stands for all of its file's.
        sounds = [it if of.channels else _gap(it) for it, of in zip(clips, excerpts, strict=True)]
        tracks.append(_item("Track.1", "Sound", kind="Audio", children=sounds))
    root = _node(
        "Timeline.1",
        name=timeline.title,
        metadata={},
        global_start_time=_time(timeline.start.frame, timeline.start),
        tracks=_item("Stack.1", "tracks", children=tracks),
    )
    path.write_text(json.dumps(root, indent=4, ensure_ascii=False), encoding="utf-8")


def _clip(excerpt: Excerpt, timeline: Timeline) -> Node:
    # Readers learn the embedded timecode from where the available range starts.
    origin = Timecode.parse(excerpt.start_timecode, excerpt.frame_rate or timeline.start.rate)
    first, after = source_range(origin, excerpt.in_s, excerpt.duration_s)
    end = origin + max(round(excerpt.length_s * origin.rate), after.frame - origin.frame)
    name = printable(excerpt.file_name)
    media = _node(
        "ExternalReference.1",
        name=name,
        metadata={},
        available_range=_range(origin, end),
        target_url=excerpt.url,
    )
    facts = {fact: getattr(excerpt, fact) for fact in _FACTS} | {
        "reel": reel_name(excerpt),
        "channels": list(excerpt.channels),
        "keys": list(excerpt.keys),
        "metadata": dict(excerpt.metadata),
        "recorded_at": excerpt.recorded_at and excerpt.recorded_at.isoformat(),
    }
    return _item(
        "Clip.2",
        name,
        # The format has no field for a reel. Its adapters agree on this place.
        metadata={"shotrank": facts, "cmx_3600": {"reel": timeline.reels[excerpt.video_id]}},
        source_range=_range(first, after),
        media_references={_MEDIA_KEY: media},
        active_media_reference_key=_MEDIA_KEY,
    )


def _gap(clip: Node) -> Node:
    length = clip["source_range"]["duration"]
    silence = _node("TimeRange.1", start_time=length | {"value": 0.0}, duration=length)
    return _item("Gap.1", "", source_range=silence)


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
