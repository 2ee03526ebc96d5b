"""The demo, and the three walk-throughs as their pages have them."""

import json
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import av
import pytest

from shotrank.demo import EVENTS_S
from tests.footage import read_rows
from tests.formats.editors import pictures, read_timeline, seconds_of
from tests.manual.reader import Reader, local_servers, run_demo

NEAR_S = 0.55
_TIME = r"(\d+(?:\.\d+)?)"


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clone")
    (folder / "demo.log").write_text(run_demo(folder))
    return folder


def assert_the_events(output):
    """A table of moments has those that were rendered into the long take, and no others."""
    rows = re.findall(rf"^(\w+) +[01]\.\d+ +{_TIME} +{_TIME}\b", output, re.MULTILINE)
    assert sorted((name, (float(start), float(end))) for name, start, end in rows) == [
        (name, pytest.approx(EVENTS_S[name], abs=NEAR_S)) for name in sorted(EVENTS_S)
    ]


def positives_s(clone, reel, concept):
    return [
        pytest.approx((float(row["start"]), float(row["end"])), abs=NEAR_S)
        for row in read_rows(clone / "shotrank-demo/demo/labels.csv")
        if (row["path"], row["concept"], row["label"]) == (f"reels/{reel}", concept, "positive")
    ]


def length_s(path):
    with av.open(path) as video:
        assert video.streams.audio
        return video.duration / av.time_base


def test_the_demo_finds_a_sight_and_a_sound_and_ends_with_a_query_that_works(clone):
    output, home = (clone / "demo.log").read_text(), clone / "shotrank-demo"

    with closing(sqlite3.connect(home / "shotrank.db")) as db:
        rows = db.execute(output.splitlines()[-1]).fetchall()
        [[detectors]] = db.execute("SELECT detectors FROM concept_models WHERE concept = 'bell'")

    assert [row[0] for row in rows] == [1, 2, 3, 4, 5]
    assert float(output.partition("Mean AP ")[2].split()[0]) > 0.9
    assert_the_events(output)
    assert any(name.startswith("sound-") for name in json.loads(detectors))
    assert (home / "contact-sheet.jpg").stat().st_size > 10_000


def test_an_archive_gives_a_reel_of_the_ball_and_three_cleared_sailboats(clone):
    with Reader("archive-to-reel.md", clone) as reader:
        assert_the_events(reader.through("shotrank moments"))

    home = clone / "shotrank-demo"
    catalogue = {Path(row["file"]).name: row for row in read_rows(home / "demo/catalogue.csv")}
    best = [line.split() for line in (home / "best.txt").read_text().splitlines()[1:]]
    boats = [(Path(row[5]).name, float(row[2]), float(row[3])) for row in best]
    assert len({reel for reel, *_ in boats}) == 3
    for reel, start_s, end_s in boats:
        assert catalogue[reel]["rights"] == "cleared"
        assert int(catalogue[reel]["date"]) >= 1983
        assert (start_s, end_s) in positives_s(clone, reel, "sailboat")

    picks = [("hills.mp4", *EVENTS_S["bounce"]), *boats]
    picked_s = sum(end_s - start_s for _, start_s, end_s in picks)
    assert length_s(home / "selects.mp4") == pytest.approx(picked_s, abs=2 * NEAR_S)
    assert [
        (Path.from_uri(clip.media_reference.target_url).name, seconds_of(clip)[0])
        for clip in pictures(read_timeline(home / "selects.xml"))
    ] == [(name, pytest.approx(max(start_s - 1, 0), abs=NEAR_S)) for name, start_s, _ in picks]


def test_a_camera_gives_one_signed_alert_for_each_event(clone):
    with Reader("camera-to-alert.md", clone) as reader:
        alerts = re.findall(rf"(\w+) from {_TIME} s", reader.through("shotrank watch"))
        assert_the_events(reader.through("shotrank moments"))

    assert [(name, float(start)) for name, start in alerts] == [
        (name, pytest.approx(start_s, abs=NEAR_S)) for name, (start_s, _) in EVENTS_S.items()
    ]
    assert length_s(clone / "shotrank-demo/bounce.mp4") == pytest.approx(5, abs=2 * NEAR_S)


def test_tasks_on_a_queue_become_rows_of_sql_under_their_keys(clone, postgres, redis_server):
    with Reader("queue-to-sql.md", clone, **local_servers(postgres, redis_server)) as reader:
        rows = re.findall(rf"(upload-\d) +\| +{_TIME} \| +{_TIME}", reader.through("FROM moments"))

    assert [(key, (float(start), float(end))) for key, start, end in rows] == [
        ("upload-1", pytest.approx(EVENTS_S["bounce"], abs=NEAR_S)),
        *(("upload-2", times_s) for times_s in positives_s(clone, "reel-8.mp4", "bounce")),
    ]
