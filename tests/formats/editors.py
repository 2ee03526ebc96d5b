"""Timelines as OpenTimelineIO reads them. It has no wheel for this Python, so CI compiles it."""

from importlib import import_module
from importlib.util import find_spec

from tests.services import MissingProgramError


def otio():
    if not all(map(find_spec, ["otio_cmx3600_adapter", "otio_fcp_adapter"])):
        raise MissingProgramError("otio-cmx3600-adapter and otio-fcp-adapter are not installed")
    return import_module("opentimelineio")


def read_timeline(path, rate=25):
    """An EDL, which cannot state its rate, or an .xml or .otio file."""
    options = {"rate": float(rate)} if path.suffix == ".edl" else {}
    adapter = {".edl": "cmx_3600", ".xml": "fcp_xml", ".otio": "otio_json"}[path.suffix]
    return otio().adapters.read_from_string(path.read_text("utf-8"), adapter, **options)


def pictures(timeline):
    return list(timeline.video_tracks()[0].find_clips())


def frames_of(clip):
    return round(clip.source_range.start_time.value), round(clip.source_range.duration.value)


def seconds_of(clip):
    """Its start and its length."""
    return clip.source_range.start_time.to_seconds(), clip.source_range.duration.to_seconds()
