"""All the subtitles of a video, from beside its file and from within it, each in a track."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import BinaryIO

from shotrank.errors import ShotrankError
from shotrank.formats.subtitles import MAX_BYTES, Subtitles, read_subtitles
from shotrank.sources.names import public_name
from shotrank.sources.opening import open_source
from shotrank.sources.sidecars import Sidecar, leaves
from shotrank.words.cues import Cue

_OUTSIDE = Subtitles(faults=["it is a link that leads out of SHOTRANK_INGEST_FOLDERS"])


def subtitles_of(
    sidecars: Iterable[Sidecar],
    video: BinaryIO | None,
    on_progress: Callable[[], None] = lambda: None,
    fence: Sequence[str] = (),
) -> Subtitles:
    """What is broken is named in `faults`, and the rest is still read. An outage is raised.

    Args:
        sidecars: From `sources.sidecars.sidecars_of`, for each source of the video.
        video: Its open file, unless that is a photo or is known to hold no subtitles.
        fence: The folders that callers over HTTP may read, out of which no link may lead.
    """
    from shotrank.media.subtitles import read_tracks

    tracks: list[tuple[str, list[Cue]]] = []
    faults = []
    for sidecar in sidecars:
        own = _OUTSIDE if leaves(sidecar, fence) else _read(sidecar.location)
        name = public_name(sidecar.location)
        faults += [f"Subtitles in {name}: {fault}." for fault in own.faults]
        tracks.append((sidecar.track, own.cues))
        on_progress()
    for number, track in enumerate(read_tracks(video, on_progress) if video else (), start=1):
        if track.faults:
            faults.append(f"Subtitle stream {number}: {track.faults:,} cue(s) cannot be read.")
        tracks.append((track.language, track.cues))
    return Subtitles(_in_tracks(tracks), faults)


def _read(location: str) -> Subtitles:
    try:
        with open_source(location) as file:
            return read_subtitles(file.read(MAX_BYTES + 1))
    except FileNotFoundError:
        return Subtitles()
    except PermissionError:
        return Subtitles(faults=["there is no permission to read it"])
    except ShotrankError as error:
        if type(error) is not ShotrankError:
            raise  # The machine or the store is at fault, not the file.
        return Subtitles(faults=[str(error).rstrip(".")])


def _in_tracks(tracks: Iterable[tuple[str, list[Cue]]]) -> list[Cue]:
    """Each under a name of its own. The same subtitles in two places are taken once."""
    kept: dict[str, list[Cue]] = {}
    seen = set[tuple[str, ...]]({()})
    for name, cues in tracks:
        if (texts := tuple(cue.text for cue in cues)) not in seen:
            seen.add(texts)
            own = f"{name} {len(kept) + 1}".strip() if name in kept else name
            kept[own] = [replace(cue, track=own) for cue in dict.fromkeys(cues)]
    return [cue for cues in kept.values() for cue in cues]
