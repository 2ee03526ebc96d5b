"""The released shotrank, from git history, and the collections that it builds."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import psycopg
import pytest
import sqlalchemy as sa
from filelock import FileLock
from PIL import Image

from shotrank.demo import render_shot
from tests.footage import CONCEPTS, make_clip, write_rows
from tests.live.broadcast import Programme, WebServer
from tests.services import MissingProgramError, environment, find_program

RELEASE = "cf37b3f"
HERE = Path(__file__).parent


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr


@pytest.fixture(scope="session")
def release(pytestconfig, tmp_path_factory):
    """The folder that it is installed in, which is kept for the sake of its compiled kernels."""
    cache = pytestconfig.cache.mkdir("release")
    with FileLock(cache / "lock"):
        if not (cache / RELEASE).exists():
            scratch = tmp_path_factory.mktemp("release")
            archive = [find_program("git"), "archive", "-o", scratch / "shotrank.tar", RELEASE]
            if subprocess.run(archive, cwd=pytestconfig.rootpath, capture_output=True).returncode:
                raise MissingProgramError(f"commit {RELEASE} is not in this checkout's history")
            shutil.unpack_archive(scratch / "shotrank.tar", scratch / "source")
            install = "-m pip install --no-deps --no-build-isolation --no-index --upgrade --target"
            run(sys.executable, *install.split(), cache / "unfinished", scratch / "source")
            (cache / "unfinished").rename(cache / RELEASE)
    return cache / RELEASE


@pytest.fixture(scope="session")
def extras(tmp_path_factory, clips):
    """Footage beside `clips`, and labels on time ranges."""
    folder = tmp_path_factory.mktemp("extras")
    mixed = make_clip(folder / "mixed.mp4", *CONCEPTS, seed=900)
    for seed, name in enumerate(["download", "begun", "queued", "later"], start=901):
        make_clip(folder / f"{name}.mp4", "snow", seed=seed)
    shutil.copy(clips / "snow-1.mp4", folder / "copy.mp4")
    (folder / "broken.mp4").write_text("not a video")
    Image.fromarray(next(iter(render_shot("snow", 905, 1.0)))).save(folder / "photo.jpg")
    ranges = [
        {"path": mixed, "concept": concept, "start": at, "end": at + 1}
        for at, concept in enumerate(CONCEPTS)
    ]
    write_rows(folder / "ranges.csv", ranges)
    return folder


@pytest.fixture(scope="session", params=["sqlite", "postgresql"])
def built(request, release, clips, extras, tmp_path_factory):
    """What the release left: its collection, which no test opens, its exports and its facts."""
    out = tmp_path_factory.mktemp("built")
    server = request.getfixturevalue("postgres") if request.param == "postgresql" else None
    settings = {"home": out / "home", "database_url": server and server.new_database()}
    with WebServer() as web:
        web.routes["/get"] = (extras / "download.mp4").read_bytes()
        urls = web.url("/get?name=a.mp4&token=secret"), web.add_playlist(Programme([1.2, 1.3]))
        script = [sys.executable, HERE / "build_collection.py", clips, extras, *urls, out]
        variables = {"PYTHONPATH": str(release), "OMP_NUM_THREADS": "1"}
        run(*script, env=environment(**settings) | variables, cwd=out)
    facts = json.loads((out / "facts.json").read_text())
    assert Path(facts["package"]).is_relative_to(release)
    return SimpleNamespace(out=out, server=server, stream_url=urls[1], **settings, **facts)


@pytest.fixture
def old(built, tmp_path):
    """The settings of a copy of that collection, as yet unopened by today's code."""
    settings = {"home": shutil.copytree(built.home, tmp_path / "home"), "database_url": None}
    if built.server:
        original = sa.make_url(built.database_url).database
        settings["database_url"] = built.server.url(copy := f"{original}_copy")
        with psycopg.connect(built.server.url(), autocommit=True) as db:
            db.execute(f"DROP DATABASE IF EXISTS {copy} WITH (FORCE)")
            db.execute(f"CREATE DATABASE {copy} TEMPLATE {original}")
    return settings
