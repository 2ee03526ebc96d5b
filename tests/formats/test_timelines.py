import re
from fractions import Fraction
from urllib.parse import unquote, urlsplit
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shotrank.formats.exports import EXPORTS
from shotrank.formats.timecode import Timecode
from shotrank.formats.timelines import Timeline
from tests.formats.editors import frames_of, otio, pictures, read_timeline, seconds_of
from tests.formats.footage import excerpt

FILM, NTSC = Fraction(24000, 1001), Fraction(30000, 1001)
TIMELINES = ["edl", "xml", "otio"]


@given(
    st.integers(0, 2_000_000),
    st.sampled_from([(FILM, False), (25, False), (NTSC, False), (NTSC, True), (2 * NTSC, True)]),
)
def test_timecode_agrees_with_opentime(frame, kind):
    rate, drop_frame = kind
    for timecode in (Timecode(n, Fraction(rate), drop_frame) for n in (frame, frame % 4 + 1798)):
        time = otio().opentime.RationalTime(timecode.frame, float(rate))
        assert str(timecode) == time.to_timecode(float(rate), drop_frame)
        assert Timecode.parse(str(timecode), Fraction(rate)) == timecode


@pytest.mark.parametrize(
    ("rate", "embedded", "frames", "expected"),
    [
        (FILM, "01:00:00:00", (129_400, 129_470), "02:29:51:16 02:29:54:14"),
        (NTSC, "00:59:59;28", (2, 1802), "01:00:00;00 01:01:00;02"),
        (NTSC, "00:00:00;00", (161_837, 161_838), "01:29:59;29 01:30:00;00"),
        (2 * NTSC, "00:00:59;58", (2, 62), "00:01:00;04 00:01:01;04"),
        (25, "garbled", (25, 30), "00:00:01:00 00:00:01:05"),
        (25, "23:59:58:00", (25, 75), "23:59:59:00 00:00:01:00"),
    ],
)
def test_timelines_are_frame_exact_from_the_embedded_timecode(
    export, rate, embedded, frames, expected
):
    start_s, end_s = (round(float(it / Fraction(rate)), 3) for it in frames)  # As in Matroska.
    shot = excerpt(frames=frames, rate=rate, start_timecode=embedded, start_s=start_s, end_s=end_s)
    first = round(otio().opentime.from_timecode(expected[:11], float(rate)).value)

    paths = {name: export(name, [shot, shot]) for name in TIMELINES}

    assert expected in paths["edl"].read_text()
    assert ("FCM: DROP FRAME" in paths["edl"].read_text()) == (";" in embedded)
    for name, path in paths.items():
        clips = pictures(read_timeline(path, rate))
        assert [frames_of(clip) for clip in clips] == [(first, frames[1] - frames[0])] * 2
        if name != "edl":
            whole = clips[0].available_range()
            assert whole.start_time.value == pytest.approx(first - frames[0])
            assert whole.duration.to_seconds() == pytest.approx(shot.length_s, abs=0.03)


def test_variable_rate_is_placed_by_time_not_by_frame_number(export):
    edl = export("edl", [excerpt(frames=(3, 9), start_s=2.0, end_s=5.0)])

    assert [frames_of(clip) for clip in pictures(read_timeline(edl))] == [(50, 75)]


def test_edl_of_mixed_rates_keeps_each_sources_timecode_and_real_duration(export):
    shots = [excerpt(frames=(24, 79)), excerpt(frames=(29, 89), rate=NTSC), excerpt(rate=None)]

    path = export("edl", shots)

    assert "00:00:00:24 00:00:03:04" in path.read_text()
    clips = pictures(read_timeline(path, NTSC))
    assert [frames_of(clip) for clip in clips] == [(24, 66), (29, 60), (0, 60)]
    assert clips[0].effects[0].time_scalar == pytest.approx(25 / 29.97, abs=1e-4)


@pytest.mark.parametrize("name", TIMELINES)
def test_slow_motion_takes_its_real_time_among_ordinary_footage(export, name):
    fast = excerpt("/b.mov", (595, 835), 240, start_timecode="01:00:00:120")

    clips = pictures(read_timeline(export(name, [excerpt(), fast])))

    assert seconds_of(clips[1]) == pytest.approx((3600.5 + 595 / 240, 1), abs=0.04)
    assert not clips[1].effects


RATES = [Fraction(it) for it in (2, "25/2", 15, FILM, 24, 25, "2997/100", NTSC, 50, 2 * NTSC, 240)]
SOURCES = st.tuples(
    st.sampled_from(RATES),
    st.sampled_from([None, "10:00:00:01", "00:59:58;01", "23:59:50:00"]),
    st.integers(0, 600),
    st.integers(1, 600),
    st.sampled_from([(), (1,), (2,), (1, 1, 1, 1)]),
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("timelines")


@given(sources=st.lists(SOURCES, min_size=1, max_size=4))
def test_any_mix_of_rates_is_read_with_its_sound_in_step(folder, sources):
    shots = [
        excerpt(f"/{n}.mov", (first, first + length), rate, start_timecode=code, channels=channels)
        for n, (rate, code, first, length, channels) in enumerate(sources)
    ]
    rate = Timeline.of(shots).start.rate

    for name in TIMELINES:
        EXPORTS[name].writer(shots, path := folder / f"mix.{name}")
        timeline = read_timeline(path, rate)
        clips = pictures(timeline)
        lengths_s = [seconds_of(clip)[1] for clip in clips]
        assert lengths_s == pytest.approx([it.duration_s for it in shots], abs=1.1 / rate)
        heard = [clip for clip, shot in zip(clips, shots, strict=True) if shot.channels]
        sounds = list(timeline.audio_tracks()[0].find_clips()) if heard else []
        assert [it.source_range for it in sounds] == [it.source_range for it in heard]
        if name != "edl":  # Its reader starts each track at its first event.
            starts_s = [it.range_in_parent().start_time.to_seconds() for it in (*sounds, *heard)]
            assert starts_s[: len(heard)] == pytest.approx(starts_s[len(heard) :])


def test_xml_never_starts_on_the_frame_before_a_cut(export):
    shots = [excerpt(frames=(first, first + 7)) for first in range(25)]

    clips = pictures(read_timeline(export("xml", [*shots, excerpt("/b.mov", rate=NTSC)])))

    for shot, (start_s, length_s) in zip(shots, map(seconds_of, clips), strict=False):
        assert shot.in_s - 0.002 <= start_s < start_s + length_s - 1 / NTSC < shot.out_s


def test_edl_has_up_to_four_channels_in_its_columns(export):
    layouts = [(), (1,), (2,), (2, 1), (1,) * 8]
    shots = [excerpt(f"/v/tape {n}.mov", channels=it) for n, it in enumerate(layouts)]

    lines = export("edl", shots).read_text().splitlines()

    assert [line[:29].rstrip() for line in lines if re.match(r"\d|AUD", line)] == [
        "001  TAPE_0   V     C",
        "002  TAPE_1   B     C",
        "003  TAPE_2   AA/V  C",
        "004  TAPE_3   AA/V  C",
        "AUD  3",
        "005  TAPE_4   AA/V  C",
        "AUD  3    4",
    ]


def test_xml_links_every_channel_to_its_picture(export):
    layouts = [(2,), (), (1,) * 8, (2,)]
    shots = [excerpt(f"/{len(it)}.mxf", channels=it) for it in layouts]

    root = ElementTree.parse(export("xml", shots)).getroot()

    tracks = {kind: root.findall(f"sequence/media/{kind}/track") for kind in ("video", "audio")}
    assert [len(track.findall("clipitem")) for track in tracks["audio"]] == [3, 3] + [1] * 6
    for item, layout in zip(tracks["video"][0].iter("clipitem"), layouts, strict=True):
        channels = []
        for link in item.iter("link"):
            track = tracks[link.findtext("mediatype")][int(link.findtext("trackindex")) - 1]
            other = track.findall("clipitem")[int(link.findtext("clipindex")) - 1]
            assert other.get("id") == link.findtext("linkclipref")
            assert other.find("file").get("id") == item.find("file").get("id")
            assert all(other.findtext(it) == item.findtext(it) for it in ("start", "end", "in"))
            channels += [int(it.text) for it in other.findall("sourcetrack/trackindex")]
        assert channels == list(range(1, sum(layout) + 1))
    assert len(root.findall(".//pathurl")) == 3  # A file is described once.


def test_reels_are_short_distinct_and_never_a_generator(export):
    names = ["interview one", "interview two", "bl", "Zoë", "犬", "A001C003_220101"]
    shots = [excerpt(f"/v/{name}.mov") for name in names]
    shots += [excerpt(f"/v/{n}.mov", reel="Tape 7") for n in (1, 2)]

    clips = pictures(read_timeline(export("edl", shots)))

    assert [clip.metadata["cmx_3600"]["reel"] for clip in clips] == [
        *("INTERVIE", "INTERV_2", "BL_2", "ZOE", "REEL", "A001C003", "TAPE_7", "TAPE_7")
    ]


@pytest.mark.parametrize("name", TIMELINES)
@pytest.mark.parametrize(
    "source",
    ["s3://b/Take  #3 50%41.mp4", "/Take  #3 50%41.mp4", "http://h/Take%20 %233 50%2541.mp4"],
)
def test_names_keys_and_metadata_survive(export, name, source):
    path = export(name, [excerpt(source, keys=["K-17"], metadata={"place": "Åre & co"})])

    [clip] = pictures(read_timeline(path))

    assert clip.name == "Take  #3 50%41.mp4"
    assert all(text in str(clip.metadata) for text in ("K-17", "Åre & co"))
    if name != "edl":
        assert " " not in (url := clip.media_reference.target_url)
        assert unquote(urlsplit(url).path) == f"/{clip.name}"


def test_edl_keeps_every_event_past_999(export):
    shots = [excerpt(frames=(n, n + 5), rank=n + 1) for n in range(1001)]

    clips = pictures(read_timeline(export("edl", shots)))

    assert [frames_of(clip)[0] for clip in clips] == list(range(1001))
