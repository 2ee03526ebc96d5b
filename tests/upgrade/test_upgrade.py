"""Today's code on what 0.1.0 stored. Each new migration is tested here with no change."""

import sqlite3
import sys
from contextlib import closing
from datetime import date

import av
import psycopg
import pytest

from shotrank import Collection
from shotrank.evidence.scoring import load_model
from shotrank.flows import Refill
from shotrank.jobs.runner import Runner
from tests.services import environment
from tests.sql import query
from tests.upgrade.conftest import HERE, run

RELEASED_COLUMNS = {
    "video_status": "source, video_id, status, error, width, height, duration_s, frame_rate, "
    "start_timecode",
    "video_sources": "source, video_id, external_id",
    "video_shots": "source, shot_id, video_id, start_s, end_s, first_frame, last_frame, started_at",
    "shot_scores": "concept, shot_id, score",
    "ranked_shots": "source, concept, rank, score, shot_id, start_s, end_s, model_version",
    "concept_models": "concept, model_version, active, detectors, holdout_ap, trained_at",
    "stream_gaps": "source, started_at, ended_at, cause",
}


def released_rows(home, database_url):
    """Read without shotrank, which would migrate. How much of a URL's query is shown may change."""
    db = psycopg.connect(database_url) if database_url else sqlite3.connect(home / "shotrank.db")
    with closing(db):
        return {
            view: sorted(
                (first.partition("?")[0], *map(repr, rest))
                for first, *rest in db.execute(f"SELECT {columns} FROM {view}")
            )
            for view, columns in RELEASED_COLUMNS.items()
        }


def assert_same_rows(before, after, extras):
    """But for the row that `video_status` has gained for the copy of a video."""
    others = [row for row in after["video_status"] if row[0] != str(extras / "copy.mp4")]
    assert after | {"video_status": others} == before


def ranking(collection, concept):
    return [[shot.shot_id, shot.score] for shot in collection.top(concept, 100)]


@pytest.fixture
def upgraded(old):
    with Collection(**old) as collection:
        yield collection


def test_views_show_the_same_rows(old, extras):
    before = released_rows(**old)
    assert all(rows for view, rows in before.items() if view != "stream_gaps")

    Collection(**old).close()

    assert_same_rows(before, released_rows(**old), extras)


def test_stored_videos_get_the_dates_that_the_database_knew(upgraded):
    videos = [video for video in upgraded.videos.list() if video.video_id]

    assert all(2020 < video.ingested_at.year <= date.today().year for video in videos)
    for video in videos:
        assert video.recorded_at == upgraded.videos.shots(video.video_id)[0].started_at


def test_stored_files_are_as_old_as_their_ingest(upgraded):
    shown = "SELECT videos.id, held_since FROM videos JOIN sources ON sources.id = source_id"
    ages = query(upgraded, f"{shown} WHERE video_id IS NOT NULL")

    assert ages
    for video_id, held_since in ages:
        ingested_at = upgraded.videos.get(video_id).ingested_at
        assert held_since == pytest.approx(ingested_at.timestamp(), abs=1)


def test_a_migration_that_is_killed_changes_nothing_and_runs_again(old, extras):
    before = released_rows(**old)

    run(sys.executable, HERE / "kill_migrations.py", env=environment(**old))

    assert released_rows(**old) == before
    Collection(**old).close()
    assert_same_rows(before, released_rows(**old), extras)


def test_each_shot_keeps_the_verdict_that_training_used(upgraded, built):
    rows = query(upgraded, "SELECT concept, shot_id, positive FROM shot_labels")

    assert sorted(rows) == sorted(map(tuple, built.verdicts))


def test_released_models_decide_by_their_own_thresholds(upgraded):
    [(model_id,)] = query(upgraded, "SELECT active_model_id FROM concepts WHERE name = 'snow'")
    threshold = load_model(upgraded.store, model_id).threshold

    present = [shot for shot in upgraded.top("snow", 100) if shot.score >= threshold]

    assert present == [shot for shot in upgraded.top("snow", 100) if shot.present] != []
    assert {(it.shot_id, it.start_s, it.end_s) for it in upgraded.moments("snow")} == {
        (it.shot_id, it.peak_start_s, it.peak_end_s) for it in present
    }


def test_pictures_recordings_and_the_search_index_open(upgraded, built, extras):
    example, similar = built.similar
    live = upgraded.videos.shots(built.stream_url)[0]

    assert upgraded.prepare_search(for_text=False) is None
    assert [match.shot_id for match in upgraded.similar(example)] == similar
    assert upgraded.videos.view(upgraded.videos.shots(extras / "photo.jpg")[0].shot_id)
    for shot in (live, upgraded.videos.shots("A-1")[0]):
        with upgraded.videos.open(shot.shot_id) as (file, _), av.open(file) as video:
            assert next(video.decode(video=0)).width


def test_videos_gain_new_evidence_beside_the_stored_and_photos_need_none(upgraded, extras):
    shot_id = upgraded.videos.shots(extras / "mixed.mp4")[1].shot_id
    views = {name: upgraded.videos.view(shot_id, name) for name in upgraded.browse.views(shot_id)}
    scores = upgraded.videos.scores(shot_id)
    [(n_films,)] = query(upgraded, "SELECT count(*) FROM videos WHERE duration_s > 0")
    assert upgraded.status().outdated_videos == n_films - 1  # A live one cannot be decoded again.

    for job_id in upgraded.reindex(wait=False).job_ids:
        all(Runner(upgraded.store).run_stage(job_id, stage) for stage in Refill.stages)

    assert upgraded.browse.views(shot_id) == [*views, "subject"]
    assert {name: upgraded.videos.view(shot_id, name) for name in views} == views
    assert upgraded.videos.scores(shot_id) == scores
    assert upgraded.status().outdated_videos == 1  # The server of the download has gone.


def test_queued_jobs_finish_and_work_goes_on(upgraded, built, extras):
    upgraded.models.rollback("snow")
    assert upgraded.jobs.wait(built.job_ids) == []

    active = query(upgraded, "SELECT concept, model_version FROM concept_models WHERE active")
    assert dict(active) == {"bounce": 2, "sailboat": 1, "snow": 1}
    assert all(entry in ranking(upgraded, "snow") for entry in built.first_ranking)

    assert not upgraded.ingest(extras / "later.mp4").failed
    [model] = upgraded.train("snow", force=True).models
    upgraded.cleanup()

    assert list(upgraded.settings.home.glob("uploads/*/removed.jpg"))  # As the release promised.
    assert (model.version, model.state) == (3, "active")
    assert len(ranking(upgraded, "snow")) == len(built.first_ranking) + 3


def test_exported_models_and_labels_import(upgraded, built, open_collection, clips):
    fresh = open_collection("fresh")
    fresh.ingest(clips / "snow-2.mp4")

    fresh.models.import_file(built.out / "snow.npz")
    upgraded.labels.import_file(built.out / "labels.csv")

    [(shot_id, score)] = ranking(fresh, "snow")
    assert score == pytest.approx(dict(ranking(upgraded, "snow"))[shot_id], abs=0.01)


def test_importing_again_changes_nothing_despite_corrections_and_a_rename(upgraded, built, clips):
    for file in (clips / "labels.csv", built.out / "renamed.csv"):
        imported = upgraded.labels.import_file(file)
        assert (imported.added, imported.removed) == (0, 0)

    assert "sleet" not in [concept.name for concept in upgraded.concepts.list()]
