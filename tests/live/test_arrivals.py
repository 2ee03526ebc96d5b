"""Real files, polled on a clock that the test moves."""

import os
import sys

import pytest

from shotrank.sources import arrivals
from shotrank.sources.arrivals import DOUBTFUL_S, FULL_PASS_S, FolderArrivals

SETTLE_S = 5


class Watched:
    def __init__(self, root):
        self.root, self.now = root, 0.0
        root.mkdir()
        self.arrivals = FolderArrivals(str(root), SETTLE_S, clock=lambda: self.now)

    def write(self, name, data=b"footage"):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            file.write(data)
        return path

    def poll(self, after_s=SETTLE_S):
        self.now += after_s
        ready = self.arrivals.ready()
        self.arrivals.taken(ready)
        return [os.path.relpath(path, self.root) for path in ready]

    def settle(self):
        return self.poll() + self.poll()


@pytest.fixture
def folder(tmp_path):
    return Watched(tmp_path / "in")


def test_file_is_taken_once_after_it_has_rested(folder):
    folder.write("there before.mp4")
    assert folder.poll() == folder.poll(SETTLE_S - 1) == []
    assert folder.poll(1) == ["there before.mp4"]

    folder.write("a/b/new.MOV")
    assert folder.settle() == ["a/b/new.MOV"]
    assert folder.poll(FULL_PASS_S + 1) == folder.poll() == []


def test_file_is_offered_until_it_is_taken(folder):
    path = folder.write("a.mp4")
    folder.poll()
    folder.now += SETTLE_S
    assert folder.arrivals.ready() == folder.arrivals.ready() == [str(path)]


def test_slow_copy_with_an_old_mtime_is_awaited(folder):
    for _ in range(5):
        os.utime(folder.write("a.mp4"), (0, 0))
        assert folder.poll() == []
    assert folder.poll() == ["a.mp4"]


def test_copy_that_stalls_and_goes_on_is_taken_again(folder):
    folder.poll()
    folder.write("a.ts")
    assert folder.settle() == ["a.ts"]
    folder.write("a.ts")
    assert folder.settle() == ["a.ts"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows who is writing a file")
def test_file_is_left_while_its_writer_holds_it_open(folder):
    with folder.write("a.mp4").open("ab"), folder.write("read.mp4").open("rb"):
        assert folder.settle() == ["read.mp4"]
    assert folder.poll() == ["a.mp4"]


@pytest.mark.parametrize(
    "name", ["a.mp4.part", ".a.mp4.Xq3z", "a.mp4.crdownload", "a.temp.mp4", "a.f137.mp4", "~a.mp4"]
)
def test_file_is_taken_under_its_final_name(name, folder):
    path = folder.write(name)
    assert folder.settle() == []
    path.rename(folder.root / "a.mp4")
    assert folder.settle() == ["a.mp4"]


def test_doubtful_files_are_taken_in_the_end(folder):
    folder.write("the_best_part.mp4")
    folder.write("empty.mp4", b"")
    assert folder.settle() == []
    assert folder.poll(DOUBTFUL_S) == ["empty.mp4", "the_best_part.mp4"]


def test_replaced_and_overwritten_files_are_taken_again(folder):
    old = folder.write("a.mp4")
    folder.settle()
    folder.write("a.new", b"other footage").rename(old)
    assert folder.settle() == ["a.mp4"]

    folder.poll(FULL_PASS_S + 1)
    folder.write("a.mp4")
    assert folder.poll(FULL_PASS_S + 1) + folder.poll() == ["a.mp4"]


def test_folder_may_go_away_and_come_back(folder, tmp_path):
    folder.write("sub/a.mp4")
    folder.poll()
    folder.root.rename(tmp_path / "away")
    assert folder.settle() == []
    (tmp_path / "away").rename(folder.root)
    assert folder.settle() == ["sub/a.mp4"]


def test_only_what_ingest_would_find_is_taken(folder):
    for name in ("a.mp4", "#recycle/a.mp4", ".hidden/b.mp4", "skip/c.mp4", "skip/.shotrank-ignore"):
        folder.write(name)
    (folder.root / "loop").symlink_to(folder.root)
    (folder.root / "self").symlink_to(folder.root / "self")
    (folder.root / "dangling.mp4").symlink_to(folder.root / "nothing")
    os.mkfifo(folder.root / "pipe.mp4")
    assert folder.settle() == ["a.mp4"]
    assert folder.arrivals.left_out[str(folder.root / "#recycle")] == "a trash folder"


def test_quiet_poll_lists_no_folder(folder, monkeypatch):
    for number in range(20):
        folder.write(f"{number % 4}/{number}.mp4")
    folder.settle()
    listed, list_folder = [], arrivals.read_folder
    monkeypatch.setattr(
        arrivals, "read_folder", lambda path, fence: listed.append(path) or list_folder(path, fence)
    )

    folder.poll()
    assert listed == []
    folder.write("2/new/a.mp4")
    assert folder.settle() == ["2/new/a.mp4"]
    assert set(listed) == {str(folder.root / "2"), str(folder.root / "2/new")}
