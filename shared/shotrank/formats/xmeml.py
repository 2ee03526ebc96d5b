"""Excerpts as a sequence in Final Cut Pro 7's XML, which Premiere and Resolve import."""

import math
from collections import defaultdict
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from shotrank.formats.excerpts import Excerpt, printable
from shotrank.formats.timecode import Timecode
from shotrank.formats.timelines import Timeline, notes, reel_name

_HEAD = '<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE xmeml>\n'
_SAMPLE_RATE = 48_000
_SLACK = 0.05
"""Of a frame. Times that were rounded to milliseconds still name their frames."""


def write_xml(excerpts: Sequence[Excerpt], path: Path) -> None:
    root = Element("xmeml", version="4")
    _Sequence(root, excerpts)
    indent(root, "\t")
    path.write_text(f"{_HEAD}{tostring(root, 'unicode')}\n", encoding="utf-8")


class _Sequence:
    """One picture track, and a sound track for each channel of the video that has the most."""

    def __init__(self, root: Element, excerpts: Sequence[Excerpt]) -> None:
        self._timeline = timeline = Timeline.of(excerpts)
        self._rate, self._end = timeline.start.rate, 0
        self._files: dict[str, int] = {}
        sequence = SubElement(root, "sequence", id="sequence-1")
        _add(sequence, name=timeline.title, duration=sum(len(self._frames(it)) for it in excerpts))
        _add_rate(sequence, self._rate)
        _add_timecode(sequence, timeline.start)

        media = SubElement(sequence, "media")
        video, audio = SubElement(media, "video"), SubElement(media, "audio")
        _add_picture(SubElement(video, "format"), self._rate, _commonest_size(excerpts))
        _add_sound(SubElement(audio, "format"), _SAMPLE_RATE)
        group = _add(
            SubElement(SubElement(audio, "outputs"), "group"), index=1, numchannels=2, downmix=0
        )
        for side in (1, 2):
            _add(SubElement(group, "channel"), index=side)
        n_channels = max((sum(excerpt.channels) for excerpt in excerpts), default=0)
        self._tracks = [SubElement(kind, "track") for kind in [video] + [audio] * n_channels]

        for number, excerpt in enumerate(excerpts, start=1):
            self._add_event(number, excerpt)
        for channel, track in enumerate(self._tracks):
            _add(track, enabled=True, locked=False)
            if channel:
                _add(track, outputchannelindex=2 - channel % 2)

    def _frames(self, excerpt: Excerpt) -> range:
        """In points count the sequence's frames. Rounding down would show the shot before."""
        ends_s = excerpt.in_s, excerpt.in_s + excerpt.duration_s
        first, after = (math.ceil(time_s * self._rate - _SLACK) for time_s in ends_s)
        return range(first, max(after, first + 1))

    def _add_event(self, number: int, excerpt: Excerpt) -> None:
        """A clip item for the picture and for each channel, all linked to one another."""
        frames = self._frames(excerpt)
        start, self._end = self._end, self._end + len(frames)
        is_new = excerpt.video_id not in self._files
        file = self._files.setdefault(excerpt.video_id, len(self._files) + 1)
        tracks = self._tracks[: 1 + sum(excerpt.channels)]
        links = _links(number, excerpt, tracks) if excerpt.channels else []
        for channel, track in enumerate(tracks):
            item = SubElement(track, "clipitem", id=f"clipitem-{number}-{channel}")
            _add(item, masterclipid=f"masterclip-{file}", name=excerpt.file_name, enabled=True)
            _add(item, duration=max(round(excerpt.length_s * self._rate), frames.stop))
            _add_rate(item, self._rate)
            _add(item, start=start, end=self._end, **{"in": frames.start}, out=frames.stop)
            reference = SubElement(item, "file", id=f"file-{file}")
            if channel:
                _add(SubElement(item, "sourcetrack"), mediatype="audio", trackindex=channel)
            elif is_new:
                self._describe(reference, excerpt)
            item.extend(links)
            if not channel:
                said = "; ".join(text for name, text in notes(excerpt) if name != "KEY")
                _add(SubElement(item, "logginginfo"), description=excerpt.caption, lognote=said)
                _add(SubElement(item, "comments"), mastercomment1=", ".join(excerpt.keys))

    def _describe(self, file: Element, excerpt: Excerpt) -> None:
        own = excerpt.frame_rate
        rate = own if own and _timebase(own) else self._rate
        _add(
            file,
            name=excerpt.file_name,
            pathurl=excerpt.url.replace("file:///", "file://localhost/", 1),
        )
        _add_rate(file, rate)
        if own:
            _add(file, duration=round(excerpt.length_s * rate))
            timecode = _add_timecode(file, self._timeline.origin(excerpt))
            _add(SubElement(timecode, "reel"), name=reel_name(excerpt))
        media = SubElement(file, "media")
        _add_picture(SubElement(media, "video"), rate, excerpt.size_px)
        channel = 0
        for n_channels in excerpt.channels:
            audio = SubElement(media, "audio")
            _add_sound(audio, excerpt.sample_rate or _SAMPLE_RATE)
            _add(audio, channelcount=n_channels)
            for _ in range(n_channels):
                _add(SubElement(audio, "audiochannel"), sourcechannel=(channel := channel + 1))


def _links(number: int, excerpt: Excerpt, tracks: Sequence[Element]) -> list[Element]:
    """To the items that are about to be added. The two halves of a stereo pair are a group."""
    groups: list[int | None] = [None]
    for stream, n_channels in enumerate(excerpt.channels, start=1):
        groups += [stream if n_channels == 2 else None] * n_channels
    links = []
    for channel, (track, group) in enumerate(zip(tracks, groups, strict=True)):
        link = _add(
            Element("link"),
            linkclipref=f"clipitem-{number}-{channel}",
            mediatype="audio" if channel else "video",
            trackindex=channel or 1,
            clipindex=len(track) + 1,
        )
        links.append(_add(link, groupindex=group) if group else link)
    return links


def _commonest_size(excerpts: Sequence[Excerpt]) -> tuple[int, int]:
    """That of most of the footage, by time."""
    sizes = defaultdict[tuple[int, int], float](float)
    for excerpt in excerpts:
        if excerpt.frame_rate:
            sizes[excerpt.size_px] += excerpt.duration_s
    return max(sizes, key=sizes.__getitem__, default=(1920, 1080))


def _timebase(rate: Fraction) -> tuple[int, bool] | None:
    """A whole rate, and whether it is slowed as NTSC's is. The format can state no other."""
    base = round(rate)
    fits = (
        it for it in (False, True) if math.isclose(rate, base / (1.001 if it else 1), rel_tol=2e-4)
    )
    return next(((base, is_ntsc) for is_ntsc in fits), None)


def _add_rate(parent: Element, rate: Fraction) -> None:
    base, is_ntsc = _timebase(rate) or (round(rate), False)
    _add(SubElement(parent, "rate"), timebase=base, ntsc=is_ntsc)


def _add_timecode(parent: Element, timecode: Timecode) -> Element:
    _add_rate(element := SubElement(parent, "timecode"), timecode.rate)
    form = "DF" if timecode.drop_frame else "NDF"
    return _add(element, string=str(timecode), frame=timecode.frame, displayformat=form)


def _add_picture(parent: Element, rate: Fraction, size_px: tuple[int, int]) -> None:
    _add_rate(picture := SubElement(parent, "samplecharacteristics"), rate)
    _add(picture, width=size_px[0], height=size_px[1], anamorphic=False, pixelaspectratio="square")


def _add_sound(parent: Element, sample_rate: int) -> None:
    _add(SubElement(parent, "samplecharacteristics"), depth=16, samplerate=sample_rate)


def _add(parent: Element, **children: str | int) -> Element:
    for tag, value in children.items():
        SubElement(parent, tag).text = (
            printable(value) if isinstance(value, str) else str(value).upper()
        )
    return parent
