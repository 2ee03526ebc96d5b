import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from shotrank import ShotrankError
from shotrank.store import words_index
from shotrank.store.database import REVISION
from shotrank.store.tables import metadata
from tests.services import shotrank

CONTRACT = {
    "video_status": "video_id source status error width height duration_s frame_rate "
    "start_timecode ingested_at recorded_at",
    "video_metadata": "video_id key value",
    "video_sources": "video_id source external_id",
    "video_shots": "shot_id video_id source start_s end_s first_frame last_frame started_at",
    "video_text": "video_id source kind start_s end_s text",
    "shot_labels": "concept shot_id positive",
    "shot_scores": "concept shot_id score",
    "ranked_shots": "concept rank score shot_id source start_s end_s model_version "
    "peak_start_s peak_end_s present",
    "moments": "concept score shot_id video_id source start_s end_s model_version",
    "concept_models": "concept model_version active detectors holdout_ap trained_at "
    "threshold holdout_precision holdout_recall",
}


@pytest.mark.filterwarnings("ignore:.*expression-based index")  # PostgreSQL's are compared.
def test_migrated_schema_equals_declared_schema(any_collection):
    with any_collection.store.read() as db:
        declared = {"include_name": lambda name, *_: not str(name).startswith(words_index.NAME)}
        assert compare_metadata(MigrationContext.configure(db, opts=declared), metadata) == []


def test_revision_is_the_newest_migration():
    config = Config()
    config.set_main_option("script_location", "shotrank_migrations:")

    assert ScriptDirectory.from_config(config).get_current_head() == REVISION


def test_views_have_the_documented_columns(any_collection):
    with any_collection.store.read() as db:
        found = {view: db.execute(sa.text(f"SELECT * FROM {view}")).keys() for view in CONTRACT}

    assert {view: " ".join(columns) for view, columns in found.items()} == CONTRACT


def test_processes_that_start_together_migrate_once(tmp_path, database_url):
    def start(_):
        return shotrank("status", home=tmp_path, database_url=database_url).stdout

    with ThreadPoolExecutor(3) as threads:
        assert all(output.startswith("0 videos") for output in threads.map(start, range(3)))


def test_views_are_readable_without_shotrank(trained):
    plain = sqlite3.connect(trained.settings.home / "shotrank.db")
    rows = plain.execute("SELECT rank, shot_id FROM ranked_shots WHERE concept = 'snow'").fetchall()
    plain.close()

    assert sorted(rows) == [(shot.rank, shot.shot_id) for shot in trained.top("snow", 100)]


def test_database_of_a_newer_version_is_left_alone(collection, open_collection):
    with collection.store.write() as db:
        db.execute(sa.text("UPDATE alembic_version SET version_num = '9999'"))

    with pytest.raises(ShotrankError, match="newer shotrank"):
        open_collection()
