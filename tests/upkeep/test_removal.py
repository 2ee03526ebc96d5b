"""What goes with a video, and what a collection may delete."""

import shutil
import subprocess

import psycopg
import pytest
import sqlalchemy as sa
from fastapi.testclient import TestClient

from shotrank.errors import NotFoundError
from shotrank.store import erasure, tables, uploads
from shotrank.store.sources import Request
from shotrank_workers.web.app import create_app
from tests.footage import CONCEPTS
from tests.sql import query, results


def connect(collection):
    return TestClient(create_app(collection), base_url="http://localhost:8000")


def upload(collection, content, name="a.mp4", **options):
    answer = connect(collection).post(
        "/api/uploads", params={"name": name, **options}, content=content
    )
    collection.jobs.wait(answer.raise_for_status().json()["job_ids"])
    return answer.json()


def own_copies(collection):
    folders = collection.store.upload_folder, collection.store.clip_folder
    return [path.name for folder in folders for path in folder.rglob("*.mp4")]


def blobs(collection):
    return set(collection.store.blobs.names())


def all_rows(collection):
    with collection.store.read() as db:
        return repr([db.execute(sa.select(it)).all() for it in tables.metadata.sorted_tables])


def clean_up_twice(collection, **options):
    for _ in range(2):
        collection.cleanup(**options)


def test_an_upload_is_stored_once_and_goes_with_its_video(any_collection, tiny):
    content, client = tiny("a.mp4").read_bytes(), connect(any_collection)
    assert upload(any_collection, content, id="A-1")["duplicate_of"] is None
    again = upload(any_collection, content, "b.mp4", id="B-1")
    assert again["duplicate_of"] == any_collection.videos.get("B-1").source
    assert own_copies(any_collection) == ["a.mp4"]
    [shot] = any_collection.videos.shots("A-1")
    client.get(f"/api/shots/{shot.shot_id}/clip").raise_for_status()

    client.delete("/api/videos/B-1").raise_for_status()
    assert len(own_copies(any_collection)) == 2
    client.delete("/api/videos/A-1").raise_for_status()
    assert own_copies(any_collection) == []

    assert upload(any_collection, content)["duplicate_of"] is None
    assert any_collection.status().videos == 1


def test_a_failed_upload_goes_when_it_is_dismissed(collection):
    [job_id] = upload(collection, b"no video")["job_ids"]
    collection.cleanup()
    assert own_copies(collection) == ["a.mp4"]

    collection.jobs.dismiss(job_id)

    assert list(collection.store.upload_folder.iterdir()) == []


def test_cleanup_takes_an_abandoned_draft_but_not_one_that_is_arriving(collection):
    with uploads.drafting(collection.store.upload_folder) as arriving:
        (arriving / "a.mp4").write_bytes(b"half")
        shutil.copytree(arriving, f"{arriving}-killed")

        collection.cleanup()

        assert list(collection.store.upload_folder.iterdir()) == [arriving]


@pytest.mark.parametrize("removed_before", [False, True])
def test_erasing_leaves_nothing_and_names_the_learners(trained, clips, removed_before):
    path, home = clips / "snow-0.mp4", trained.settings.home
    trained.ingest(path, id="SECRET-KEY")
    video_id = trained.videos.get(path).video_id
    own = "SELECT batches.blob, codes FROM batches "
    own += "JOIN feature_packs ON batch_id = batches.id WHERE video_id = :id"
    its_blobs, its_codes = map(set, zip(*query(trained, own, id=video_id), strict=True))
    if removed_before:
        trained.videos.remove(video_id)
    others = {
        key: [row for row in rows if video_id not in str(row)]
        for key, rows in results(trained).items()
    }

    removal = trained.videos.remove("SECRET-KEY", erase=True)

    assert [(each.concept, each.version) for each in removal.models] == [(it, 1) for it in CONCEPTS]
    assert removal.vocabularies
    assert its_blobs.isdisjoint(blobs(trained))
    traces = [video_id.encode(), video_id.encode("utf-32-le"), b"snow-0.mp4", b"SECRET-KEY"]
    traces += [codes[:200] for codes in its_codes]
    for file in filter(lambda it: it.is_file(), home.rglob("*")):
        # Closing a descriptor of the database would drop this process's locks on it.
        content = (
            subprocess.check_output(["cat", file]) if ".db" in file.name else file.read_bytes()
        )
        assert not [trace for trace in traces if trace in content], file
    assert path.exists()
    assert results(trained)["shot_scores"] == others["shot_scores"]
    with pytest.raises(NotFoundError):
        trained.videos.remove(video_id, erase=True)


def test_erasing_finds_copies_uploads_and_what_reindex_left(any_collection, tiny):
    any_collection.ingest(tiny("kept.mp4", 1))
    kept = blobs(any_collection)
    upload(any_collection, tiny("gone.mp4").read_bytes(), "gone.mp4")
    any_collection.ingest(copy := tiny("gone too.mp4"))
    video_id = any_collection.videos.get(copy).video_id
    with any_collection.store.write() as db:
        db.execute(sa.update(tables.videos).filter_by(id=video_id).values(views_version=0))
    any_collection.reindex()

    answer = connect(any_collection).delete(f"/api/videos/{video_id}?erase=true")

    assert answer.json()["leftovers"] == own_copies(any_collection) == []
    assert blobs(any_collection) == kept
    assert video_id not in all_rows(any_collection)
    assert "gone" not in all_rows(any_collection)
    assert any_collection.enqueue([Request(str(copy))], only_new=True) == []
    assert any_collection.ingest(copy).job_ids


def test_erasing_moves_a_cutoff_that_names_the_video(trained):
    *_, before, last = trained.top("snow", 100)
    cutoff = {"cutoff_points": round(before.score * 1e9), "cutoff_shot_id": last.shot_id}
    with trained.store.write() as db:
        db.execute(sa.update(tables.concepts).filter_by(name="snow").values(cutoff))
        erasure.forget(db, last.shot_id.partition("_")[0])

    [(shot_id,)] = query(trained, "SELECT cutoff_shot_id FROM concepts WHERE name = 'snow'")
    assert shot_id == before.shot_id


def test_clips_of_an_earlier_version_are_not_served(collection):
    collection.store.clip_folder.mkdir()
    for name in (".shotrank-ignore", "stale.mp4"):
        (collection.store.clip_folder / name).touch()

    connect(collection)

    assert own_copies(collection) == []


def test_a_source_that_failed_can_be_erased(collection):
    upload(collection, b"no video", "private.mp4")

    collection.videos.remove(collection.videos.list()[0].source, erase=True)

    assert "private" not in all_rows(collection)
    assert own_copies(collection) == []


@pytest.fixture
def twins(open_collection, database_url, request, tiny, tmp_path):
    """Production with an upload, and its backup restored beside it on the same storage."""
    shared = {"storage_url": str(tmp_path / "blobs"), "upload_folder": tmp_path / "uploads"}
    shared["retention_days"] = 0
    production = open_collection("production", database_url=database_url, **shared)
    upload(production, tiny("a.mp4").read_bytes(), id="A")
    production.close()
    if database_url:
        server = request.getfixturevalue("postgres")
        with psycopg.connect(server.url(), autocommit=True) as db:
            name = database_url.rpartition("/")[2]
            db.execute(f"CREATE DATABASE {name}_copy TEMPLATE {name}")
        return production, open_collection("copy", database_url=f"{database_url}_copy", **shared)
    shutil.copytree(tmp_path / "production", tmp_path / "copy")
    return production, open_collection("copy", **shared)


def test_a_restored_backup_deletes_only_what_it_wrote(twins, tiny):
    production, copy = twins
    production.ingest(tiny("newer.mp4", 1))
    owned = blobs(production)
    copy.ingest(own := tiny("own.mp4", 2))
    clean_up_twice(production)
    assert blobs(copy) > owned

    copy.videos.remove(own)
    assert len(copy.videos.remove("A", erase=True).leftovers) == 2
    clean_up_twice(copy)
    assert blobs(production) == owned
    assert own_copies(production) == ["a.mp4"]

    clean_up_twice(copy, take_over=True)
    assert blobs(copy) == set()


def test_a_backup_inherits_from_an_original_that_is_gone(twins, request):
    production, copy = twins
    production.close()
    if url := production.settings.database_url:
        with psycopg.connect(request.getfixturevalue("postgres").url(), autocommit=True) as db:
            db.execute(f"DROP DATABASE {url.rpartition('/')[2]}")
    else:
        shutil.rmtree(production.settings.home)

    copy.videos.remove("A")
    clean_up_twice(copy)

    assert (blobs(copy), own_copies(copy)) == (set(), [])


@pytest.mark.parametrize("carry", [shutil.move, shutil.copytree])
def test_a_home_that_was_moved_or_copied_whole_cleans_up(open_collection, tiny, tmp_path, carry):
    upload(first := open_collection("first"), tiny("a.mp4").read_bytes(), id="A")
    first.close()
    carry(tmp_path / "first", tmp_path / "second")
    second = open_collection("second", retention_days=0)

    second.videos.remove("A")
    clean_up_twice(second)

    assert (blobs(second), own_copies(second)) == (set(), [])
    assert own_copies(first) == ["a.mp4"] * (carry is shutil.copytree)
