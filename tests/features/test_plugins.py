"""Another package, really installed, adds a feature."""

import shutil
import subprocess
import sys
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import pytest

from shotrank.errors import OutdatedError, UnfitWorkerError
from shotrank.features import catalogue
from shotrank.features.check import check_encoder
from shotrank.features.encoder import DetectorSet
from tests.footage import make_clip
from tests.services import Service, eventually
from tests.sql import query

PACKAGE = Path(__file__).with_name("shotrank-edges")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A folder with the package in it. It is built from a copy, since building leaves files."""
    folder = tmp_path_factory.mktemp("plugin")
    install = [sys.executable, "-m", "uv", "pip", "install", "--python", sys.executable]
    offline = ["--offline", "--no-cache", "--no-deps", "--no-build-isolation"]
    source = shutil.copytree(PACKAGE, folder / "source")
    subprocess.run([*install, *offline, "--target", folder / "site", source], check=True)
    return folder / "site"


def forget():
    for lookup in (catalogue.detector_set, catalogue.encoder_of, catalogue.learner_of):
        lookup.cache_clear()


@pytest.fixture
def edges(site, monkeypatch):
    """The package's module, installed for this process."""
    monkeypatch.syspath_prepend(site)
    yield import_module("shotrank_edges")
    del sys.modules["shotrank_edges"]
    forget()


def test_its_encoder_keeps_the_contract_and_is_the_manuals_example(edges):
    check_encoder(edges.EDGES, edges.DETECTORS.encoders)

    manual = (Path(__file__).parents[2] / "docs" / "encoders.md").read_text()
    assert Path(edges.__file__).read_text() in manual


def test_it_trains_through_celery_and_a_worker_without_it_is_unfit(
    site, edges, trained, open_collection, redis_server, tmp_path
):
    collection = open_collection("trained", broker_url=redis_server.url)
    settings = {"home": collection.settings.home, "broker_url": redis_server.url}
    settings |= dict.fromkeys(["retrain_cron", "reselect_cron", "cleanup_cron"], "off")
    command = tmp_path / "log", "worker", "--concurrency", 1
    job_id = collection.train(
        "snow", detectors="edges", selection="none", force=True, wait=False
    ).job_id

    with Service(*command, **settings):
        eventually(lambda: collection.status().unfit_workers)
        assert "Unknown detector set 'edges'" in str(collection.status().unfit_workers)
        assert collection.jobs.list("failed") == []
        with Service(*command, variables={"PYTHONPATH": str(site)}, **settings):
            collection.jobs.finish(job_id)

    assert "edges.grid" in collection.models.show("snow").detectors
    assert all("snow-" in Path(shot.source).name for shot in collection.top("snow", 5))


def test_its_model_moves_as_a_file_and_is_replaced_once_the_package_is_gone(
    site, edges, trained, open_collection, clips, tmp_path
):
    trained.train("snow", detectors="edges", selection="none", force=True)
    trained.models.export("snow", file := tmp_path / "snow.npz")
    (other := open_collection("other")).models.import_file(file)
    other.ingest(clips / "snow-0.mp4")
    [shot] = other.top("snow")
    assert {it.shot_id: it.score for it in trained.top("snow", 27)}[shot.shot_id] == shot.score

    sys.path.remove(str(site))
    forget()

    with pytest.raises(UnfitWorkerError, match="install the package that adds it"):
        other.models.import_file(file)
    trained.train("snow", detectors="default", force=True)
    assert "edges.grid" not in trained.models.show("snow").detectors


def test_a_raised_version_shares_nothing_stored_and_training_replaces_its_models(
    edges, trained, open_collection, tmp_path
):
    trained.train("snow", detectors="edges", selection="none", force=True)
    outdated = trained.models.show("snow").version
    edges.DETECTORS = DetectorSet((replace(edges.EDGES, version=2),))
    forget()
    upgraded, late = open_collection("trained"), make_clip(tmp_path / "late.mp4", "snow", seed=960)

    [cause] = upgraded.ingest(late).failed.values()
    assert "'edges.grid' is at version 2, and version 1 is gone" in cause
    upgraded.train("snow")
    upgraded.jobs.wait([job.id for job in upgraded.jobs.list()])

    assert upgraded.models.show("snow").detectors == ["edges.grid~2"]
    assert len(query(upgraded, "SELECT 1 FROM vocabularies WHERE name = 'edges.usual~2'")) == 1
    assert str(late) in {shot.source for shot in upgraded.top("snow", 28)}
    with pytest.raises(OutdatedError):
        upgraded.models.promote("snow", outdated)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda module: delattr(module, "DETECTORS"), "AttributeError"),
        (lambda module: setattr(module, "DETECTORS", []), "a list, not a DetectorSet"),
        (lambda module: vars(module.EDGES).update(name="keyframe-hsv"), "is not 'edges.' and"),
        (lambda module: vars(module.EDGES).update(learns="model"), "is not 'edges.' and"),
    ],
)
def test_a_broken_package_is_named_and_harms_nothing_else(edges, damage, cause):
    damage(edges)
    forget()

    with pytest.raises(UnfitWorkerError, match=f"shotrank_edges:DETECTORS.*is broken.*{cause}"):
        catalogue.detector_set("Edges")
    with pytest.raises(UnfitWorkerError, match=r"Unknown detector set 'egdes'.*, edges\."):
        catalogue.detector_set("egdes")
    assert catalogue.encoder_of("keyframe-hsv").size == 192
