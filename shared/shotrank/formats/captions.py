"""Excerpts as WebVTT captions. A track's times belong to one video."""

import html
import zipfile
from collections.abc import Iterable, Sequence
from itertools import accumulate
from pathlib import Path, PurePosixPath

from shotrank.formats.excerpts import PHOTO_S, Excerpt, FileNames, clock, group_by, one_line


def write_vtt(excerpts: Sequence[Excerpt], path: Path) -> None:
    """Captions for the shots' video or, if they come from several, for their reel."""
    several = len({excerpt.video_id for excerpt in excerpts}) > 1
    path.write_bytes(_reel_track(excerpts) if several else _video_track(excerpts))


def write_vtt_zip(excerpts: Sequence[Excerpt], path: Path) -> None:
    """Captions for each video, named after it so that players find them."""
    names = FileNames()
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for shots in group_by(excerpts, lambda excerpt: excerpt.video_id).values():
            name = names.new(PurePosixPath(shots[0].file_name).stem, suffix="vtt")
            archive.writestr(name, _video_track(shots))


def _video_track(excerpts: Sequence[Excerpt]) -> bytes:
    in_order = sorted(excerpts, key=lambda excerpt: excerpt.peak_start_s)
    subject = excerpts[0].source if excerpts else "no video"
    return _track(
        subject,
        (_cue(it, it.peak_start_s, it.peak_end_s - it.peak_start_s or PHOTO_S) for it in in_order),
    )


def _reel_track(excerpts: Sequence[Excerpt]) -> bytes:
    starts_s = accumulate((excerpt.duration_s for excerpt in excerpts), initial=0.0)
    cues = (
        f"{_cue(it, start_s, it.duration_s)}\n{_text(it.file_name)} at {clock(it.in_s)}"
        for it, start_s in zip(excerpts, starts_s, strict=False)
    )
    return _track("the reel of these shots; the vtt-zip export has a track for each video", cues)


def _track(subject: str, cues: Iterable[str]) -> bytes:
    return ("\n\n".join(["WEBVTT", f"NOTE Timed to {_text(subject)}", *cues]) + "\n").encode()


def _cue(excerpt: Excerpt, start_s: float, duration_s: float) -> str:
    return f"{clock(start_s)} --> {clock(start_s + duration_s)}\n{_text(excerpt.caption)}"


def _text(text: str) -> str:
    return html.escape(one_line(text), quote=False)
