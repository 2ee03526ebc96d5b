from pathlib import Path

import numpy as np
import pytest

from shotrank.errors import ShotrankError, SourceUnavailableError
from shotrank.features import neural, neural_video
from shotrank.features.catalogue import ARROW, VIDEO, detector_set, encoder_of
from shotrank.features.check import check_encoder
from shotrank.features.describe import describe
from shotrank.features.film import close_up
from shotrank.settings import Settings
from tests.neural.test_networks import IMAGES, cosines

FILMS = np.reshape(IMAGES, (-1, 3, 32, 32, 3))
ENCODER = encoder_of(VIDEO)


@pytest.fixture(scope="module")
def video_model(save_network):
    return str(save_network(video=True))


@pytest.fixture(scope="module")
def pinned(video_model):
    return {"video_model": ENCODER.fit([], [], Settings(video_model=video_model))}


def shot(film):
    return dict(zip(ENCODER.inputs, film, strict=True))


def test_a_film_closes_in_on_a_small_subject_in_the_dark():
    film = np.random.default_rng(0).integers(8, 12, (3, 240, 320, 3), np.uint8)
    assert close_up(list(film)).shape == film.shape
    for at, frame in enumerate(film):
        frame[20:60, 250 + 12 * at : 262 + 12 * at] = 40

    seen = close_up(list(film))

    assert seen.shape == (3, 120, 120, 3)
    assert [(frame[..., 0] > 130).sum() for frame in seen] == [40 * 12] * 3


@pytest.mark.parametrize("shape", [(1, 1), (2, 300), (300, 7), (17, 9)])
def test_any_frames_make_a_film(shape):
    frames = np.random.default_rng(0).integers(0, 256, (3, *shape, 3), np.uint8)

    assert close_up(list(frames)).size
    assert not close_up(list(0 * frames)).any()


@pytest.mark.parametrize("name", [VIDEO, ARROW])
def test_its_encoders_keep_the_contract(video_model, name):
    settings = Settings(video_model=video_model)
    check_encoder(encoder_of(name), detector_set("neural").encoders, settings)


def test_eight_bits_agree_with_the_batched_torch_tower(video_model, pinned):
    from shotrank.features.neural_torch import load, picture_tower, run_in_batches

    exact = run_in_batches(picture_tower(*load(Path(video_model))), "cpu")(FILMS)

    assert cosines(neural.embed_films(pinned["video_model"], FILMS), exact).min() > 0.98


def test_the_arrow_turns_with_time_and_a_photo_abstains(pinned):
    shots = [shot(FILMS[0]), shot(FILMS[0, ::-1]), {"keyframe": IMAGES[0]}]

    codes = describe(shots, [VIDEO, ARROW], pinned)

    forwards, backwards, _ = codes[ARROW][:, :-1].astype(float)
    assert cosines(forwards, backwards) < -0.99
    assert [rows.any(axis=1).tolist() for rows in codes.values()] == [[True, True, False]] * 2


def test_a_network_in_the_wrong_setting_is_refused(networks, video_model):
    with pytest.raises(ShotrankError, match="cannot watch video"):
        ENCODER.fit([], [], Settings(video_model=networks["text_model"]))
    with pytest.raises(ShotrankError, match="Name it in `video_model`"):
        neural.pin(video_model, for_text=True)


def test_without_a_hub_only_a_network_that_was_named_is_missed(monkeypatch):
    def offline(*_, **__):
        raise SourceUnavailableError("No route")

    monkeypatch.setattr(neural_video, "pin", offline)
    absent = ENCODER.fit([], [], Settings())

    assert "could not be downloaded" in neural_video.why_left_out(absent, Settings())[0]
    assert ENCODER.is_stale(absent, Settings(), for_training=True)
    assert not ENCODER.is_stale(absent, Settings(), for_training=False)
    with pytest.raises(SourceUnavailableError):
        ENCODER.fit([], [], Settings(video_model=neural_video.DEFAULT_MODEL))


def test_training_says_that_it_was_left_out_until_it_is_named(
    embedded, open_collection, networks, video_model, clips
):
    embedded.labels.import_file(clips / "labels.csv")

    def train(**settings):
        collection = open_collection("unlabelled", **networks, **settings)
        done = collection.train("snow", detectors="neural", selection="none", force=True)
        return {VIDEO, ARROW} & {*done.models[0].detectors}, done.notes

    used, [note] = train()

    assert not used
    assert "video network was left out" in note
    assert train(video_model=video_model) == ({VIDEO, ARROW}, ())
    assert train(video_model="none") == (set(), ())
