"""Labels files against real footage: which video a row means, which seconds, and what changes."""

import io
import shutil
import unicodedata
from dataclasses import replace

import pytest

from shotrank import ShotrankError
from shotrank.formats.labels import read_labels
from shotrank.labelling.footage import _Clock
from tests.footage import CONCEPTS, make_clip, read_rows, write_rows
from tests.sql import query


@pytest.fixture(scope="module")
def films(tmp_path_factory):
    """Three films of three shots, of two seconds each."""
    folder = tmp_path_factory.mktemp("films")
    for seed, name in enumerate("abc", start=60):
        make_clip(folder / f"{name}.mp4", *CONCEPTS, seed=seed, seconds=2.0)
    return folder


@pytest.fixture(scope="module")
def ingested_home(tmp_path_factory, films):
    from shotrank import Collection

    with Collection(tmp_path_factory.mktemp("ingested"), concurrency=0) as collection:
        collection.ingest(films)
    return collection.settings.home


@pytest.fixture
def archive(ingested_home, open_collection, tmp_path):
    shutil.copytree(ingested_home, tmp_path / "archive")
    return open_collection("archive")


@pytest.fixture
def load(archive, films, tmp_path):
    """Imports a table, in which @ stands for the folder of the films."""

    def load(text, name="labels.csv", *, upload=False, into=archive):
        (tmp_path / name).write_text(text.replace("@", f"{films}/"))
        file = replace(read_labels(tmp_path / name), name=upload if upload is not True else None)
        return into.labels.import_labels(file, is_upload=bool(upload))

    return load


def verdicts(collection):
    """Such as {("boat", "a", 1): True}, for the second shot of a.mp4."""
    rows = query(
        collection,
        "SELECT concept, source, start_s, positive "
        "FROM shot_labels JOIN video_shots USING (shot_id)",
    )
    return {(name, at[-5], round(start_s / 2)): bool(said) for name, at, start_s, said in rows}


def exported(collection):
    collection.labels.export(text := io.StringIO())
    return text.getvalue()


@pytest.mark.parametrize(
    ("headings", "cells"),
    [
        ("time_start,time_end", "2,4"),
        ("Begin Time - ss.msec,End Time - ss.msec,Duration - ss.msec", "2.0,4.0,2.0"),
        ("Begin Time - msec,End Time - msec", "2000,4000"),
        ("In,Out", "00:00:02:00,00:00:04:00"),
        ("TC In,Duration", "00:00:02:00,00:00:02:00"),
        ("start_frame,end_frame", "{rate2},{rate4}"),
        ("firstFrame,lastFrame", "{rate2},{last}"),
        ("Start (ms),End (ms)", "2000,4000"),
        ("start,stop", "2 s,4000 ms"),
        ("STARTTIME,length", "2,2"),
        ("onset,offset", "2,4"),
        ("from,to", "0:02,0:04"),
        ("Début,Fin", "2,4"),
        ("start time in seconds,end time in seconds", "2,4"),
    ],
)
def test_a_range_is_read_in_any_unit(archive, films, load, headings, cells):
    rate = round(archive.videos.get(films / "a.mp4").frame_rate)
    cells = cells.format(rate2=2 * rate, rate4=4 * rate, last=4 * rate - 1)

    load(f"path,concept,{headings}\n@a.mp4,boat,{cells}")

    assert query(archive, "SELECT start_s, end_s FROM labels") == [(2.0, 4.0)]


def test_frames_are_read_before_the_video_is_ingested(collection, archive, films, load):
    rate = round(archive.videos.get(films / "a.mp4").frame_rate)

    load(f"path,concept,start_frame,end_frame\n@a.mp4,boat,{rate},{3 * rate}", into=collection)

    assert query(collection, "SELECT start_s, end_s FROM labels") == [(1.0, 3.0)]


def test_timecodes_count_from_the_videos_own():
    clock = _Clock(60, 25, "10:00:00:00")

    assert [clock.seconds(it) for it in ("10:00:02:05", "00:00:02:05")] == [2.2, 2.2]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("start,end\n@a.mp4,boat,50,100", "line 2: .*50 s is past the end .* lasts 6 s"),
        ("In,Out\n@a.mp4,boat,00:00:01:75,00:00:02:00", "no timecode at"),
        ("duration\n@a.mp4,boat,2", "no start"),
        ("start_frame,end_frame\n@a.mp4,boat,30,20", "not after the start"),
    ],
)
def test_times_that_do_not_fit_the_video_are_refused(archive, load, table, cause):
    with pytest.raises(ShotrankError, match=cause):
        load(f"path,concept,{table}")

    assert archive.concepts.list() == []


def test_a_videos_own_duration_is_no_range_and_an_overshoot_is_named(archive, load):
    imported = load("path,concept,start,end,duration\n@a.mp4,boat,,,6\n@b.mp4,boat,2,100,6")

    assert query(archive, "SELECT start_s, end_s FROM labels") == [(None, None), (2.0, 100.0)]
    assert "line 3" in imported.notes[0]


@pytest.mark.parametrize("upload", [False, True, "labels.csv"])
def test_a_new_version_replaces_the_old_and_corrections_stand(archive, films, load, upload):
    rows = "path,concept,start,end\n@a.mp4,boat,0,2\n@b.mp4,boat,0,2\n@c.mp4,{},0,2"
    load(rows.format("boat"), upload=upload)
    archive.labels.add(archive.videos.shots(films / "a.mp4")[0].shot_id, "boat", positive=False)
    archive.concepts.rename("boat", "ship")

    again, fixed = (load(rows.format(name), upload=upload) for name in ("boat", "car"))

    assert (again.added, again.removed, again.overruled) == (0, 0, 1)
    assert (fixed.added, fixed.removed, fixed.overruled) == (1, 1, 1)
    assert verdicts(archive) == {
        ("ship", "a", 0): False,
        ("ship", "b", 0): True,
        ("car", "c", 0): True,
    }


def test_a_moved_file_is_the_same_file_and_an_import_can_be_taken_back(archive, load, tmp_path):
    load("path,concept\n@a.mp4,boat\n@b.mp4,boat")
    (tmp_path / "labels.csv").unlink()

    assert load("path,concept\n@a.mp4,boat\n@c.mp4,boat", "moved.csv").removed == 1
    assert [it.name for it in archive.labels.files()] == [str(tmp_path / "moved.csv")]

    assert archive.labels.remove_file(tmp_path / "moved.csv") == 2
    assert verdicts(archive) == {}
    with pytest.raises(ShotrankError, match="No labels came from"):
        archive.labels.remove_file(tmp_path / "moved.csv")


def test_rounds_of_suggestions_saved_under_one_name_add_up(archive, films, load):
    first, second, _ = (it.shot_id for it in archive.videos.shots(films / "a.mp4"))
    for shot_id, answer in [(first, "yes"), (second, "yes"), (second, "no")]:
        load(f"path,concept,label,shot_id\n@a.mp4,boat,{answer},{shot_id}", "next.csv")

    assert verdicts(archive) == {("boat", "a", 0): True, ("boat", "a", 1): False}


@pytest.mark.parametrize("written", ["Boats/a.mp4", "C:\\clips\\A.MP4", "\\\\nas\\clips\\a.mp4"])
def test_an_upload_is_found_by_its_file_name(collection, films, load, written):
    kept = collection.settings.home / "uploads" / "0123" / "a.mp4"
    kept.parent.mkdir(parents=True)
    collection.ingest(shutil.copy(films / "a.mp4", kept))

    load(f"path,concept\n{written},boat", upload=True, into=collection)

    assert len(verdicts(collection)) == 3
    with pytest.raises(ShotrankError, match=r"line 3: .* but so does"):
        load(f"path,concept\n{written},boat\nCars/a.mp4,car", upload=True, into=collection)


def test_a_path_through_another_folder_is_not_taken_for_a_namesake(load, films):
    assert load(f"path,concept\n/old/disk/{films.name}/a.mp4,boat").added == 1
    with pytest.raises(ShotrankError, match="not ingested"):
        load("path,concept\nelsewhere/a.mp4,boat")


def test_accents_match_however_they_are_composed(collection, films, load, tmp_path):
    shutil.copy(films / "a.mp4", tmp_path / unicodedata.normalize("NFD", "café.mp4"))

    assert load("path,concept\ncafé.mp4,boat", into=collection).labels == 1


def test_an_export_names_content_and_imports_after_the_footage_is_gone(
    collection, open_collection, films, load, tmp_path
):
    for name in "ab":
        collection.ingest(shutil.copy(films / f"{name}.mp4", tmp_path))
    load("path,concept\na.mp4,boat\nb.mp4,car", into=collection)
    collection.videos.remove(tmp_path / "b.mp4")
    (tmp_path / "b.mp4").unlink()
    collection.ingest(shutil.copy(films / "c.mp4", tmp_path / "a.mp4"))

    home = load(exported(collection), "export.csv", into=collection)
    load(exported(collection), "export.csv", into=(other := open_collection("other")))
    other.ingest(films)

    assert (home.added, verdicts(collection)) == (0, {})
    assert {key[:2]: said for key, said in verdicts(other).items()} == {
        ("boat", "a"): True,
        ("boat", "b"): False,
        ("car", "a"): False,
        ("car", "b"): True,
    }


def test_an_export_grows_with_the_labels_and_its_edits_count(archive, films, load, tmp_path):
    load("path,concept\n" + "\n".join(f"@{'abc'[at % 3]}.mp4,c{at}" for at in range(30)))
    shot_id = archive.videos.shots(films / "a.mp4")[0].shot_id
    for positive in (True, False):
        archive.labels.add(shot_id, "c0", positive)
    (path := tmp_path / "export.csv").write_text(exported(archive))
    *rows, last = read_rows(path)

    imported = archive.labels.import_file(write_rows(path, [*rows, last | {"label": "yes"}]))

    assert (imported.labels, imported.added) == (32, 1)
    assert verdicts(archive)["c0", "a", 0]


def test_an_empty_export_imports(archive, load):
    assert load(exported(archive)).labels == 0
