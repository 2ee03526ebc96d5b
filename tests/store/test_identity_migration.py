"""Rows as 0.1.0 wrote them, for what it showed and forgot."""

import os
import time

import pytest
import sqlalchemy as sa
from alembic import command, config

from shotrank.sources.names import stamp
from shotrank.store.sources import source_key
from tests.sql import query


@pytest.fixture
def first_schema(tmp_path, database_url):
    """Runs statements on a database of 0.1.0, and gives the settings that open it."""
    url = database_url or f"sqlite:///{tmp_path}/old.db"
    engine = sa.create_engine(url.replace("postgresql:", "postgresql+psycopg:"))
    with engine.begin() as db:
        alembic = config.Config(attributes={"connection": db})
        alembic.set_main_option("script_location", "shotrank_migrations:")
        command.upgrade(alembic, "0001")
        db.execute(sa.text("UPDATE collection SET id = 'c0ffeec0ffee'"))

    def insert(table, **row):
        marks = ", ".join(f":{name}" for name in row)
        with engine.begin() as db:
            db.execute(sa.text(f"INSERT INTO {table} ({', '.join(row)}) VALUES ({marks})"), row)

    yield insert, {"database_url": url}
    engine.dispose()


def add_source(insert, location, name, **row):
    keys = {"key": source_key(location), "name_key": source_key(name)}
    insert(
        "sources", location=os.fsencode(location), name=name, follow_redirects=True, **keys, **row
    )


def add_blob(storage, digit):
    path = storage / "c0ffeec0ffee" / "00" / (digit * 30)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"views")
    return path


def test_stored_names_and_errors_lose_their_secrets(first_schema, open_collection):
    insert, settings = first_schema
    url, shown = "http://me:p@hun/ter@host/a.mp4?pw=hunter", "http://hun/ter@host/a.mp4?pw=hunter"
    add_source(insert, url, shown, external_id="K")
    job = {"kind": "ingest", "stage": "segment", "state": "failed", "queue": "ingest"}
    job |= dict.fromkeys(["priority", "attempts", "strikes", "created_at", "due_at"], 1)
    insert("jobs", source_id=1, payload="{}", error=f"{shown}: Invalid port: 'hun'", **job)
    insert("labels", video_id="0" * 24, source=shown, positive=False, exhaustive=False)

    collection = open_collection(**settings)

    [video] = collection.videos.list()
    assert video.source == "http://host/a.mp4?pw="
    assert "hun" not in repr([video, query(collection, "SELECT * FROM labels")])
    collection.videos.remove("K")
    assert collection.videos.list() == []


def test_a_video_that_was_removed_before_the_upgrade_is_erased(
    first_schema, open_collection, tmp_path
):
    insert, settings = first_schema
    for path in (first := tmp_path / "a.mp4", tmp_path / "copy.mp4"):
        path.write_bytes(b"footage")
        add_source(insert, str(path), str(path), stamp=stamp(str(path)))
    blob = add_blob(tmp_path / "home" / "blobs", "1")
    collection = open_collection(**settings)

    collection.videos.remove(first, erase=True)

    assert query(collection, "SELECT * FROM sources") == []
    assert not blob.exists()


@pytest.mark.parametrize("is_backup", [False, True])
def test_an_upgraded_backup_spares_its_original(first_schema, open_collection, tmp_path, is_backup):
    insert, settings = first_schema
    insert("schedules", name="cleanup", ran_at=time.time() + (-60 if is_backup else 60))
    blob = add_blob(tmp_path / "storage", "1")
    collection = open_collection(
        storage_url=str(tmp_path / "storage"), retention_days=0, **settings
    )

    for _ in range(2):
        collection.cleanup()

    assert blob.exists() == is_backup
