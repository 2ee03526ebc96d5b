import csv
import html
import json
import re
import subprocess
import sys
import zipfile
from fractions import Fraction
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import unquote, urlsplit

import av
import numpy as np
import PIL.Image
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shotrank.errors import ShotrankError
from shotrank.formats.excerpts import FileNames
from shotrank.formats.exports import EXPORTS
from shotrank.formats.timecode import Timecode
from tests.formats.footage import BEEP_S, beep_time_s, excerpt, read_numbered, write_numbered
from tests.services import MissingProgramError

FILM, NTSC = Fraction(24000, 1001), Fraction(30000, 1001)
HOSTILE = '=cmd|"/c x"!A1 <b>&\n\n002  AX V C --> ../../犬\u2028x'


@pytest.fixture
def export(tmp_path):
    def write(name, excerpts):
        path = tmp_path / f"out{EXPORTS[name].suffix}"
        EXPORTS[name].writer(excerpts, path)
        return path

    return write


def otio():
    """The independent reader of timelines. It has no wheel for this Python, so CI compiles it."""
    if not find_spec("opentimelineio"):
        raise MissingProgramError("otio-cmx3600-adapter is not installed")
    return import_module("opentimelineio")


def read_edl(path, rate):
    timeline = otio().adapters.read_from_string(
        path.read_text("utf-8"), "cmx_3600", rate=float(rate)
    )
    return list(timeline.find_clips())


def frames_of(clip):
    return round(clip.source_range.start_time.value), round(clip.source_range.duration.value)


def read_cues(path):
    """Through FFmpeg's WebVTT reader."""
    with av.open(str(path), format="webvtt") as container:
        return [
            (cue.pts / 1000, (cue.pts + cue.duration) / 1000, bytes(cue).decode())
            for cue in container.demux()
            if cue.size
        ]


def test_table_of_formats_loads_no_heavy_library():
    code = "import sys, shotrank.formats.exports, shotrank.formats.labels; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()

    assert not {"numpy", "av", "PIL", "arro3", "openpyxl", "opentimelineio"} & set(loaded)


@pytest.mark.parametrize("shots", [[], [excerpt("/p/b.jpg", rate=None)]])
def test_parquet_has_its_types_even_where_it_has_no_values(export, shots):
    table = pyarrow.parquet.read_table(export("parquet", shots))

    assert table.num_rows == len(shots)
    assert table.schema == pyarrow.parquet.read_schema(export("parquet", [excerpt()]))


def test_csv_json_and_parquet_hold_the_same_records(export):
    shots = [excerpt(start_timecode="10:00:00:00"), excerpt("/p/b.jpg", rate=None, rank=2)]

    records = json.loads(export("json", shots).read_text("utf-8"))

    assert (records[0]["timecode_in"], records[0]["timecode_out"]) == ("10:00:01:00", "10:00:03:00")
    assert (records[0]["score"], records[0]["last_frame"]) == (0.875, 74)
    assert records[1]["timecode_in"] is None
    assert pyarrow.parquet.read_table(export("parquet", shots)).to_pylist() == records
    assert list(csv.DictReader(export("csv", shots).read_text("utf-8").splitlines())) == [
        {key: "" if value is None else str(value) for key, value in record.items()}
        for record in records
    ]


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
        (25, "garbled", (25, 30), "00:00:01:00 00:00:01:05"),
    ],
)
def test_timelines_are_frame_exact_from_the_embedded_timecode(
    export, rate, embedded, frames, expected
):
    start_s, end_s = (
        round(float(frame / Fraction(rate)), 3) for frame in frames
    )  # As in Matroska.
    shot = excerpt(frames=frames, rate=rate, start_timecode=embedded, start_s=start_s, end_s=end_s)
    first = round(otio().opentime.from_timecode(expected[:11], float(rate)).value)

    edl = export("edl", [shot, shot])
    timeline = otio().adapters.read_from_file(str(export("otio", [shot, shot])))

    assert expected in edl.read_text()
    assert ("FCM: DROP FRAME" in edl.read_text()) == (";" in embedded)
    for clips in (read_edl(edl, rate), timeline.find_clips()):
        assert [frames_of(clip) for clip in clips] == [(first, frames[1] - frames[0])] * 2
    assert timeline.find_clips()[0].available_range().start_time.value == first - frames[0]


def test_variable_rate_is_placed_by_time_not_by_frame_number(export):
    [clip] = read_edl(export("edl", [excerpt(frames=(3, 9), start_s=2.0, end_s=5.0)]), 25)

    assert frames_of(clip) == (50, 75)


def test_edl_of_mixed_rates_keeps_each_sources_timecode_and_real_duration(export):
    shots = [excerpt(frames=(24, 79)), excerpt(frames=(29, 89), rate=NTSC), excerpt(rate=None)]

    path = export("edl", shots)

    assert "00:00:00:24 00:00:03:04" in path.read_text()
    clips = read_edl(path, NTSC)
    assert [frames_of(clip) for clip in clips] == [(24, 66), (29, 60), (0, 60)]
    assert clips[0].effects[0].time_scalar == pytest.approx(25 / 29.97, abs=1e-4)


def test_edl_keeps_every_event_past_999(export):
    shots = [excerpt(frames=(n, n + 5), rank=n + 1) for n in range(1001)]

    assert [frames_of(clip)[0] for clip in read_edl(export("edl", shots), 25)] == list(range(1001))


def test_captions_of_one_video_follow_that_video(export):
    path = export("vtt", [excerpt(frames=(90_000, 90_025)), excerpt(rank=2)])

    assert read_cues(path) == [(1, 3, "dog #2 (0.875)"), (3600, 3601, "dog #1 (0.875)")]


def test_captions_for_each_video_have_distinct_names(export, tmp_path):
    path = export("vtt-zip", [excerpt("/x/a.mp4"), excerpt("/y/A.mov", frames=(0, 25))])

    with zipfile.ZipFile(path) as archive:
        cues = {name: read_cues(archive.extract(name, tmp_path)) for name in archive.namelist()}
    assert cues == {"a.vtt": [(1, 3, "dog #1 (0.875)")], "A-2.vtt": [(0, 1, "dog #1 (0.875)")]}


def test_hostile_names_stay_text(export):
    source = f"/videos/{HOSTILE.replace('/', '')}#?.mp4"
    shots = [excerpt(source, concept=HOSTILE)]
    flat = " ".join(HOSTILE.split())

    with export("csv", shots).open(encoding="utf-8", newline="") as file:
        assert [row["concept"] for row in csv.DictReader(file)] == [f"'{HOSTILE}"]
    [(_, _, cue)] = read_cues(export("vtt", shots))
    assert "<" not in cue
    assert html.unescape(cue) == f"{flat} #1 (0.875)"
    [event] = read_edl(export("edl", shots), 25)
    assert frames_of(event) == (25, 50)
    [clip] = otio().adapters.read_from_file(str(export("otio", shots))).find_clips()
    assert clip.metadata["shotrank"]["concept"] == HOSTILE
    assert unquote(urlsplit(clip.media_reference.target_url).path) == source
    assert PIL.Image.open(export("sheet", shots)).format == "JPEG"


@given(st.lists(st.text() | st.sampled_from(["..", "NUL", "con.x", "-rf", "é" * 300]), max_size=6))
def test_file_names_are_safe_and_distinct(stems):
    names = FileNames()
    given_out = [names.new(stem, suffix="mp4") for stem in stems]

    assert len({name.casefold() for name in given_out}) == len(stems)
    for name in given_out:
        assert not re.search(r"""^[.-]|[\s\0-\x1f/\\:*?"'<>|$;&`]|^(nul|con)\.""", name, re.I)
        assert len(name.encode()) < 255


def test_sheet_shows_each_view_and_a_band_for_each_concept(export):
    shots = [excerpt(concept=concept, rank=rank) for concept in "ab" for rank in (1, 2)]

    sheet = np.asarray(PIL.Image.open(export("sheet", shots))).astype(int)

    for colour in np.eye(3) * 200:
        rows = (abs(sheet - colour).sum(axis=2) < 20).any(axis=1)
        assert np.count_nonzero(np.diff(rows.astype(int)) == 1) == 2


def test_sheet_of_too_many_concepts_is_refused(export):
    with pytest.raises(ShotrankError, match="1 to 100 concepts, not 101"):
        export("sheet", [excerpt(concept=str(n)) for n in range(101)])


@pytest.fixture
def mixed(tmp_path):
    """Two videos of different rates, one of them a live recording with sound, and a photo."""
    PIL.Image.new("RGB", (40, 30), "red").save(tmp_path / "c.png")
    silent = write_numbered(tmp_path / "a.mp4", rate=NTSC, seconds=2)
    live = write_numbered(tmp_path / "b.ts", audio="aac", first=500)
    return [
        excerpt(silent, (31, 37), NTSC, concept="../a dog"),
        excerpt(live, (2595, 2605), first_frame_s=100.0, rank=2),
        excerpt(tmp_path / "c.png", rate=None, rank=3),
    ]


def test_clips_hold_each_shots_frames(export, mixed, tmp_path):
    with zipfile.ZipFile(export("clips", mixed)) as archive:
        assert archive.namelist() == ["a-dog_0001_a.mp4", "dog_0002_b.mp4", "dog_0003_c.png"]
        first, second, photo = (archive.extract(name, tmp_path) for name in archive.namelist())

    assert read_numbered(first)[0] == list(range(31, 37))
    assert read_numbered(second)[0] == list(range(595, 605))
    assert Path(photo).read_bytes() == (tmp_path / "c.png").read_bytes()


def test_reel_joins_mixed_sources_in_step_with_its_sound_and_captions(export, mixed):
    reel = export("reel", mixed)

    numbers, times_s = read_numbered(reel)
    assert numbers[:-1] == [*range(31, 37), *range(595, 605)]
    assert beep_time_s(reel) == pytest.approx(6 / NTSC + BEEP_S - 95 / 25, abs=0.005)
    cues = read_cues(export("vtt", mixed))
    assert [cue[0] for cue in cues] == pytest.approx([times_s[n] for n in (0, 6, 16)], abs=0.001)
    with av.open(str(reel)) as container:
        assert container.duration / 1e6 == pytest.approx(cues[-1][1], abs=0.03)


@pytest.mark.parametrize("name", ["clips", "reel"])
def test_failed_export_names_the_source_and_keeps_the_old_file(tmp_path, name):
    path = tmp_path / "old"
    path.write_text("kept")

    with pytest.raises(ShotrankError, match=r"gone\.mp4"):
        EXPORTS[name].writer([excerpt(tmp_path / "gone.mp4")], path)

    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("old", "kept")]


def test_export_to_a_link_writes_through_it(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "log")
    with (tmp_path / "log").open("w+") as log:  # As when /dev/stdout is redirected to a file.
        EXPORTS["json"].writer([], tmp_path / "link")

        assert log.read() == "[]\n"
