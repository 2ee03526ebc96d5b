"""Read and export what is said and written in a video."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from shotrank.api.videos import Videos
from shotrank.errors import NotFoundError, ShotrankError
from shotrank.formats.exports import replacing
from shotrank.formats.subtitles import Format, write_subtitles
from shotrank.sources.names import Source, is_media
from shotrank.store import words
from shotrank.store.store import Store
from shotrank.words.cues import Cue, Kind, Track


@dataclass(frozen=True)
class Transcript:
    """The cues of one of a video's `tracks`, in order of time. Without words it has no `kind`."""

    kind: Kind | None
    track: str
    cues: list[Cue]
    tracks: list[Track]

    def format(self, format: Format) -> str:
        """As SRT or WebVTT."""
        if format not in get_args(Format):
            raise ShotrankError(f"Unknown format {format!r}. Choose srt or vtt.")
        if self.kind is None:
            raise NotFoundError("The video has no words. See `shotrank transcribe --help`.")
        return write_subtitles(self.cues, format)

    def export(self, path: Source, format: Format | None = None) -> None:
        """Write it as UTF-8: by default as WebVTT if the name ends in .vtt, and else as SRT."""
        if is_media(os.fspath(path)):  # Most likely the video itself, which would be lost.
            raise ShotrankError(
                f"{os.fspath(path)!r} is the name of a video or photo. End it in .srt or .vtt."
            )
        text = self.format(format or ("vtt" if Path(path).suffix.lower() == ".vtt" else "srt"))
        with replacing(Path(path)) as draft:
            draft.write_bytes(text.encode())


def transcript(
    store: Store,
    video: Source,
    kind: Kind | None,
    track: str | None,
    start_s: float,
    end_s: float,
) -> Transcript:
    video_id = Videos(store).get(video).video_id or ""
    with store.read() as db:
        tracks = words.tracks(db, video_id)
        fitting = (it for it in tracks if kind in (None, it.kind) and track in (None, it.track))
        if chosen := next(fitting, None):
            cues = words.of_track(db, video_id, chosen, start_s, end_s)
            return Transcript(chosen.kind, chosen.track, cues, tracks)
    if kind is None and track is None:
        return Transcript(None, "", [], [])
    wanted = " ".join(filter(None, [kind, f"track {track!r}" if track else "text"]))
    has = ", ".join(map(str, tracks)) or "no words"
    raise NotFoundError(f"The video has no {wanted}. It has: {has}.")
