import csv
import html
import json
import re
import subprocess
import sys
import zipfile
from datetime import UTC, datetime
from fractions import Fraction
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
from tests.formats.editors import frames_of, pictures, read_timeline
from tests.formats.footage import BEEP_S, beep_time_s, excerpt, read_numbered, write_numbered

NTSC = Fraction(30000, 1001)
HOSTILE = '=cmd|"/c x"!A1 <b>&\n\n002  AX V C --> ../../犬\u2028x'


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
    when = datetime(2026, 5, 3, 18, 30, tzinfo=UTC)
    known = {"keys": ["T-1", "T-2"], "metadata": {"who": "=Ann"}, "recorded_at": when}
    shots = [excerpt(start_timecode="10:00:00:00", **known), excerpt("/p/b.jpg", rate=None, rank=2)]

    records = json.loads(export("json", shots).read_text("utf-8"))
    table = pyarrow.parquet.read_table(export("parquet", shots)).to_pylist()
    rows = list(csv.DictReader(export("csv", shots).read_text("utf-8").splitlines()))

    assert (records[0]["timecode_in"], records[0]["timecode_out"]) == ("10:00:01:00", "10:00:03:00")
    assert (records[0]["score"], records[0]["last_frame"]) == (0.875, 74)
    assert records[1]["timecode_in"] is None
    assert {name: records[0][name] for name in known} == known | {"recorded_at": when.isoformat()}
    assert table == [
        records[0] | {"recorded_at": when, "metadata": '{"who": "=Ann"}'},
        records[1] | {"metadata": "{}"},
    ]
    assert [(row.pop("keys"), row.pop("meta.who")) for row in rows] == [
        ("T-1; T-2", "'=Ann"),
        ("", ""),
    ]
    assert rows == [
        {key: "" if record[key] is None else str(record[key]) for key in list(record)[:-2]}
        for record in records
    ]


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
    shots = [excerpt(source, concept=HOSTILE, reel=HOSTILE, metadata={HOSTILE: "\x01\uffff"})]
    flat = " ".join(HOSTILE.split())

    with export("csv", shots).open(encoding="utf-8", newline="") as file:
        assert [row["concept"] for row in csv.DictReader(file)] == [f"'{HOSTILE}"]
    [(_, _, cue)] = read_cues(export("vtt", shots))
    assert "<" not in cue
    assert html.unescape(cue) == f"{flat} #1 (0.875)"
    [event] = pictures(read_timeline(export("edl", shots)))
    assert frames_of(event) == (25, 50)
    [clip] = pictures(read_timeline(export("otio", shots)))
    assert clip.metadata["shotrank"]["concept"] == HOSTILE
    assert unquote(urlsplit(clip.media_reference.target_url).path) == source
    [clip] = pictures(read_timeline(export("xml", shots)))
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
