"""Kinds of evidence are made and renewed one by one, for the shots that are stored."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from PIL import Image

from shotrank.demo import FRAME_RATE, render_shot
from shotrank.evidence import batches, codes
from shotrank.media import images, segment
from shotrank.media.evidence import KINDS
from shotrank.media.writing import SAMPLE_RATE, PictureTrack, SoundTrack, create_mp4
from tests.sql import query, results, run_until


@pytest.fixture
def kinds(monkeypatch):
    """The declared kinds, for a test to change. Its jobs run in this process."""
    before = list(KINDS)
    yield KINDS
    KINDS[:] = before


def with_sound(path, seed):
    """Two shots of a second each, the second ten times as loud."""
    with create_mp4(path) as mp4:
        pictures = PictureTrack(
            mp4, (320, 180), Fraction(FRAME_RATE), Fraction(1, FRAME_RATE), True
        )
        sound = SoundTrack(mp4)
        tone = np.sin(np.arange(SAMPLE_RATE, dtype=np.float32) / 10)
        for concept, level in (("snow", 0.05), ("sailboat", 0.5)):
            for image in render_shot(concept, seed, 1.0):
                pictures.add(image)
            sound.add(np.stack([tone, tone]) * level)
        pictures.finish()
        sound.finish()
    return path


def evidence(collection, video, *names):
    shot_ids = [shot.shot_id for shot in collection.videos.shots(video)]
    places = batches.all_places(collection.store, shot_ids)
    return batches.load_views(collection.store, places, names)


def blobs(collection):
    return set(collection.store.blobs.names())


def test_renewed_sound_needs_no_picture_and_changes_no_score(trained, kinds, tmp_path, monkeypatch):
    Image.new("RGB", (64, 48), "red").save(photo := tmp_path / "photo.png")
    trained.ingest([earlier := with_sound(tmp_path / "earlier.mp4", 901), photo])
    heard = [each.stored for each in evidence(trained, earlier, "sound")]
    before, stored = results(trained), blobs(trained)
    packs = sorted(query(trained, "SELECT blob, codes FROM feature_packs"))
    keyframes = [each.jpegs for each in evidence(trained, earlier, "keyframe")]
    kinds[-1] = replace(kinds[-1], version=2)
    assert trained.status().outdated_videos == 28  # All but the photo.

    with monkeypatch.context() as patch:
        for module, name in (segment, "Video"), (images, "encode_view"), (images, "decode_view"):
            patch.setattr(module, name, pytest.fail)
        assert not trained.reindex().failed

    assert results(trained) == before
    assert stored < blobs(trained)
    assert sorted(query(trained, "SELECT blob, codes FROM feature_packs")) == packs
    assert [each.jpegs for each in evidence(trained, earlier, "keyframe", "sound")] == keyframes
    # What has no sound is up to date too: empty is not absent.
    assert dict(*evidence(trained, photo, "sound")) == {}
    assert trained.status().outdated_videos == 0
    assert [each.stored for each in evidence(trained, earlier, "sound")] == heard
    quiet, loud = (np.median(it["sound"].max(axis=1)) for it in evidence(trained, earlier, "sound"))
    assert loud - quiet == pytest.approx(20, abs=1)


def test_a_renewed_kind_renews_only_what_reads_it(trained, kinds, clips, monkeypatch):
    def darker(sample):
        return {name: view // 4 for name, view in sample.keyframes().items()}

    def encode(shots, fitted, real=codes.encode):
        read.update(name for encoder, _ in fitted.values() for name in encoder.inputs)
        return real(shots, fitted)

    for video in trained.videos.list()[2:]:
        trained.videos.remove(video.video_id)
    before, read = results(trained), set()
    kinds[0] = replace(kinds[0], version=2, from_pictures=darker)
    monkeypatch.setattr(codes, "encode", encode)

    job_ids = trained.reindex(wait=False).job_ids
    run_until(trained, "adopt_evidence")
    assert results(trained)["ranked_shots"] == before["ranked_shots"]
    assert not trained.jobs.wait(job_ids)

    after = results(trained)
    assert read
    assert read <= set(kinds[0].arrays)
    assert after["video_shots"] == before["video_shots"]
    assert after["ranked_shots"] != before["ranked_shots"]
    trained.reindex(everything=True)
    assert results(trained) == after


def test_inherited_evidence_outlasts_the_clean_up_but_not_erasing(
    open_collection, database_url, kinds, tiny, monkeypatch
):
    monkeypatch.setattr(batches, "BATCH_WINDOWS", 1)
    collection = open_collection(database_url=database_url, retention_days=0)
    collection.ingest(video := with_sound(tiny("a.mp4"), 903))
    first = [each.stored for each in evidence(collection, video, "keyframe", "ch", "flow")]
    for at in (1, 2):
        kinds[at] = replace(kinds[at], version=2)
        assert not collection.reindex().failed
    collection.cleanup()
    collection.cleanup()

    assert [it.stored for it in evidence(collection, video, "keyframe", "ch", "flow")] == first
    assert len(collection.browse.views(collection.videos.shots(video)[0].shot_id)) == 10
    assert len(blobs(collection)) == 2 * 3

    kinds[-1] = replace(kinds[-1], version=2)
    collection.reindex(wait=False)
    run_until(collection, "adopt_evidence")
    collection.videos.remove(video, erase=True)
    assert blobs(collection) == set()
