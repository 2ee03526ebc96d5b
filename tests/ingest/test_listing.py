"""What a folder's or a prefix's files are, and what is said of those that are left out."""

import os
import threading

import pytest

from shotrank import ShotrankError
from shotrank.sources import listing
from shotrank.sources.arrivals import PrefixArrivals
from shotrank_workers.watch import Feeder, watch
from tests.services import S3, shotrank

NOT_MEANT = {
    "#recycle": "a trash folder",
    "$RECYCLE.BIN": "a trash folder",
    "@Recycle": "a trash folder",
    ".Trash-1000": "a trash folder",
    "~snapshot": "a snapshot folder",
    "@Recently-Snapshot": "a snapshot folder",
    "sub/@eaDir": "a thumbnail folder",
}


@pytest.fixture
def untidy(tiny, tmp_path):
    """A folder with two clips, and the reason for each other thing in it."""
    for name in ("a.mp4", "sub/MOV001.insv", "b.mp4.part", "._a.mp4", "skip/a.mp4"):
        tiny(f"in/{name}")
    for name in NOT_MEANT:
        tiny(f"in/{name}/deep/a.mp4")
    (tmp_path / "in/notes.txt").write_text("No footage.")
    (tmp_path / "in/skip/.shotrank-ignore").write_text("Not these.")
    return NOT_MEANT | {
        "notes.txt": "not a video or photo",
        "b.mp4.part": "an unfinished download",
        "._a.mp4": "a hidden file",
        "skip": "marked with .shotrank-ignore",
    }


def test_content_decides_and_the_rest_is_accounted_for(collection, untidy, tmp_path):
    folder = tmp_path / "in"
    (folder / "broken.mp4").write_text("Named as footage.")
    os.mkfifo(folder / "pipe")

    outcome = collection.ingest(folder)

    assert list(outcome.failed) == [str(folder / "broken.mp4")]
    assert collection.videos.get(folder / "sub/MOV001.insv").status == "done"
    untidy["pipe"] = "not a regular file"
    assert outcome.left_out == {str(folder / name): why for name, why in untidy.items()}


def test_the_command_ends_by_counting(collection, untidy, tmp_path):
    collection.ingest(tmp_path / "in")

    said = shotrank("ingest", tmp_path / "in", home=collection.settings.home).stderr

    assert "Left out 4 (a trash folder)" in said
    assert f"Left out 1 (not a video or photo): {tmp_path}/in/notes.txt" in said


def test_ingested_files_are_not_opened_again(collection, tiny, monkeypatch):
    collection.ingest(folder := tiny("in/a.insv").parent)
    monkeypatch.setattr(listing, "_why_not_footage", pytest.fail)

    assert collection.ingest(folder).job_ids == []


def test_an_unreadable_folder_is_reported(collection, tiny, monkeypatch):
    def scandir(path, real=os.scandir):  # Permissions do not bind root, who may run the tests.
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied")
        return real(path)

    locked = tiny("in/locked/a.mp4").parent
    monkeypatch.setattr(os, "scandir", scandir)

    with pytest.raises(ShotrankError, match=f"Permission denied.*{locked}"):
        collection.ingest(locked.parent)


def test_the_home_is_not_ingested_from_above(collection, tiny, tmp_path):
    collection.ingest(tiny("a.mp4"))
    tiny("home/uploads/x/b.mp4", 1)
    tiny("home/mine.mp4")

    assert collection.ingest(tmp_path).left_out == {
        str(tmp_path / "home"): "the collection's own folder"
    }
    collection.ingest(tmp_path / "home")
    assert collection.status().videos == 1


def test_keys_in_an_s3_url_are_refused_without_being_shown(collection):
    with pytest.raises(ShotrankError, match="keys to s3://footage/in in the AWS_"):
        collection.ingest("s3://AKIA:hun/ter@footage/in")


def test_a_prefix_is_listed_and_watched_as_a_folder_is(
    collection, untidy, tiny, tmp_path, monkeypatch
):
    pytest.importorskip("s3fs")
    with S3() as server:
        for name, value in server.variables.items():
            monkeypatch.setenv(name, value)
        files, url = server.filesystem(), "s3://footage/in"
        for path in filter(os.path.isfile, (tmp_path / "in").rglob("*")):
            files.pipe_file(f"footage/{path.relative_to(tmp_path)}", path.read_bytes())

        assert collection.ingest(url).left_out == {f"{url}/{it}": why for it, why in untidy.items()}
        assert collection.ingest(url).job_ids == []

        feed = Feeder(collection, PrefixArrivals(url))
        feed()
        assert collection.jobs.list() == []
        for text, take_up in ("first", lambda: collection.ingest(url)), ("second", feed):
            files.pipe_file("footage/in/A.en.SRT", f"1\n0:00,0 --> 0:01,0\n{text}".encode())
            take_up()
            collection.jobs.wait([job.id for job in collection.jobs.list()])
            assert [cue.text for cue in collection.transcript(f"{url}/a.mp4").cues] == [text]
        [shot] = collection.videos.shots(f"{url}/a.mp4")
        files.pipe_file("footage/in/a.mp4", tiny("other.mp4", 1).read_bytes())
        with collection.videos.open(shot.shot_id) as (file, _):
            assert file.read() == (tmp_path / "in/a.mp4").read_bytes()
        feed()
        collection.jobs.wait([job.id for job in collection.jobs.list()])
        assert collection.videos.shots(f"{url}/a.mp4")[0].video_id != shot.video_id

        with pytest.raises(ShotrankError, match="no bucket 'fotage'"):
            collection.ingest("s3://fotage/in")
        with pytest.raises(ShotrankError, match="no bucket 'fotage'"):
            watch(collection, ["s3://fotage/in"], threading.Event())
