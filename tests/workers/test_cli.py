import csv
import io
import json
import shutil
import signal
import subprocess
import sys

import pytest

from tests.services import command_line, environment, eventually, shotrank
from tests.sql import query


@pytest.fixture
def cli(trained):
    return lambda *words, **options: shotrank(*words, home=trained.settings.home, **options)


def test_the_demo_keeps_out_of_a_real_collection(cli):
    assert "your own footage" in cli("demo", check=False).stderr


def test_top_prints_the_same_ranking_in_each_format(cli, trained):
    expected = [shot.shot_id for shot in trained.top("snow", 5)]

    table, as_json, as_csv = (
        cli("top", "SNOW", "-n", 5, "--format", form).stdout for form in ("table", "json", "csv")
    )

    assert [line.split()[4] for line in table.splitlines()[1:]] == expected
    assert [row["shot_id"] for row in json.loads(as_json)] == expected
    assert [row["shot_id"] for row in csv.DictReader(io.StringIO(as_csv))] == expected


def test_ingest_exits_non_zero_but_finishes_the_batch(tmp_path, clips):
    (bad := tmp_path / "bad\x1b[2J.mp4").write_text("no")
    good = shutil.copy(clips / "snow-0.mp4", tmp_path)

    done = shotrank("ingest", bad, good, home=tmp_path / "home", check=False)

    assert done.returncode == 1
    assert "Failed: " in done.stderr
    assert "1 videos and 1 shots" in done.stderr
    assert "\x1b" not in done.stderr


def test_ctrl_c_gives_jobs_back_at_once(collection, clips):
    variables = environment(home=collection.settings.home)
    with subprocess.Popen(command_line("ingest", clips), env=variables) as process:
        eventually(lambda: query(collection, "SELECT 1 FROM jobs WHERE attempts > 0"))
        process.send_signal(signal.SIGINT)

    assert query(collection, "SELECT 1 FROM jobs WHERE state = 'running' OR strikes > 0") == []


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["top", "rain"], "no concept 'rain'"),
        (["train", "--detectors", "A26"], "Choose from"),
        (["labels", "import", "missing.csv"], "missing.csv"),
        (["models", "promote", "snow", "7"], "no model 7"),
        (["jobs", "retry", "12345"], "has not failed"),
        (["export", "-o", "best.xyz"], "Give --format"),
    ],
)
def test_mistakes_get_a_plain_error(cli, words, message):
    done = cli(*words, check=False)

    assert done.returncode == 1
    assert done.stderr.startswith("Error: ")
    assert message in done.stderr


def test_a_mistyped_home_is_not_made_a_collection(tmp_path):
    home = tmp_path / "mistyped"

    refusal, status = (
        shotrank("models", "list", home=home, check=False),
        shotrank("status", home=home),
    )

    assert refusal.stderr.startswith(f"Error: There is no collection at {home}.")
    assert status.stdout.startswith("0 videos")
    assert not home.exists()
    shotrank("migrate", home=home)
    assert shotrank("models", "list", home=home).stderr == ""


def test_an_unreachable_database_is_reported_without_its_password(tmp_path):
    url = f"postgresql://me:hunter2@/db?host={tmp_path}"

    done = shotrank("status", home=tmp_path, database_url=url, check=False)

    assert done.stderr.startswith("Error: The database is unavailable")
    assert "hunter2" not in done.stderr


def test_models_move_between_collections(cli, trained, clips, tmp_path):
    other = {"home": tmp_path / "other", "concurrency": "0"}
    cli("models", "export", "snow", tmp_path / "snow.npz")
    shotrank("ingest", clips, **other)

    shotrank("models", "import", tmp_path / "snow.npz", **other)

    assert shotrank("top", "snow", **other).stdout == cli("top", "snow").stdout


def test_reading_commands_load_no_heavy_library(trained):
    program = (
        "import sys; from shotrank_workers.cli import app\n"
        "for words in (['top', 'snow'], ['status']): app(words, standalone_mode=False)\n"
        "print(*sys.modules)"
    )
    variables = environment(home=trained.settings.home)

    loaded = subprocess.check_output([sys.executable, "-c", program], env=variables, text=True)

    heavy = {"alembic", "av", "celery", "cv2", "fastapi", "numba", "numpy", "sklearn", "torch"}
    assert heavy.isdisjoint(loaded.splitlines()[-1].split())
