import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from shotrank.errors import ShotrankError
from shotrank.features import neural
from shotrank.features.catalogue import LANGUAGE, VISION
from shotrank.features.describe import describe
from shotrank.settings import Settings
from tests.conftest import DEMAND_EVERYTHING

RNG = np.random.default_rng(0)
IMAGES = [RNG.integers(0, 60 * (1 + at % 4), (32, 32, 3), np.uint8) for at in range(18)]


def cosines(some, others):
    lengths = np.linalg.norm(some, axis=-1) * np.linalg.norm(others, axis=-1)
    return (some * others).sum(axis=-1) / lengths


@pytest.fixture(scope="module")
def pinned(networks):
    return {name: neural.pin(model, for_text=False) for name, model in networks.items()}


def test_codes_do_not_depend_on_the_batch(pinned):
    shots = [{"keyframe": image} for image in IMAGES[:5]]

    together = describe(shots, [LANGUAGE, VISION], pinned)
    alone = describe(shots[3:4], [LANGUAGE, VISION], pinned)

    assert {name: rows.shape for name, rows in together.items()} == {
        LANGUAGE: (5, 48),
        VISION: (5, 32),
    }
    for name in together:
        assert np.array_equal(together[name][3], alone[name][0])


def test_a_shot_is_the_mean_of_its_keyframes(pinned):
    shot = dict(zip(["keyframe", "early", "late"], IMAGES, strict=False))
    stills = [{"keyframe": image} for image in shot.values()]

    whole, *each = describe([shot, *stills], [LANGUAGE], pinned)[LANGUAGE].astype(float)

    assert cosines(whole, sum(row / np.linalg.norm(row) for row in each)) > 0.9995
    assert not np.array_equal(whole, each[0])


@pytest.mark.parametrize(("setting", "name"), [("text_model", LANGUAGE), ("image_model", VISION)])
def test_eight_bits_agree_with_the_batched_torch_tower(networks, pinned, setting, name):
    from shotrank.features.neural_torch import ImageTower, load, run_in_batches

    tower = ImageTower(*load(Path(networks[setting])))
    exact = run_in_batches(tower, "cpu")(np.array(IMAGES))

    codes = describe([{"keyframe": image} for image in IMAGES], [name], pinned)[name]

    assert cosines(codes.astype(float), exact).min() > 0.995


def test_weights_are_identified_by_their_content(networks, pinned, save_network):
    again = neural.pin(networks["text_model"], for_text=True)
    other = neural.pin(str(save_network(size=64, seed=1)), for_text=True)

    assert again["weights"].tolist() == pinned["text_model"]["weights"].tolist()
    assert other["weights"][2] != again["weights"][2]


def test_changed_weights_are_never_used_under_the_old_name(networks, pinned):
    stale = {"weights": np.array([networks["text_model"], "", "0" * 24])}

    with pytest.raises(ShotrankError, match="has changed since"):
        neural.embed_text(stale, "snow")


def test_pickled_weights_are_refused(networks, tmp_path):
    folder = shutil.copytree(networks["image_model"], tmp_path / "pickled")
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")

    with pytest.raises(ShotrankError, match=r"no \.safetensors"):
        neural.pin(str(folder), for_text=False)


def test_a_models_own_code_is_not_run(networks, tmp_path):
    folder = shutil.copytree(networks["image_model"], tmp_path / "custom")
    classes = {"AutoConfig": "own.Config", "AutoModel": "own.Model"}
    (folder / "config.json").write_text(json.dumps({"model_type": "own", "auto_map": classes}))
    (folder / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")

    with pytest.raises(ShotrankError, match="not an image model that can be loaded"):
        neural.pin(str(folder), for_text=False)
    assert not (tmp_path / "ran").exists()


def test_a_text_model_must_read_text(networks):
    with pytest.raises(ShotrankError, match="cannot read text"):
        neural.pin(networks["image_model"], for_text=True)


def test_a_malformed_name_is_explained(extra):
    with pytest.raises(ShotrankError, match="neither a folder nor a model on the hub"):
        neural.pin("./no/such/folder", for_text=False)


@pytest.fixture(scope="module")
def real(extra):
    """The default networks, which are downloaded and converted on first use."""
    try:
        return {
            name: neural.pin(getattr(Settings(), name), for_text=False)
            for name in ("text_model", "image_model")
        }
    except ShotrankError as error:
        if DEMAND_EVERYTHING:
            raise
        pytest.skip(str(error))


def test_the_default_networks_understand_pictures_and_words(real):
    from shotrank.demo import render_shot

    scenes = [("sailboat", 1), ("snow", 2), ("sailboat", 3)]
    shots = [{"keyframe": next(iter(render_shot(*scene, 1.0)))} for scene in scenes]
    codes = describe(shots, [LANGUAGE, VISION], real)
    boat, snow, other_boat = codes[VISION].astype(float)

    fits = cosines(codes[LANGUAGE].astype(float), neural.embed_text(real["text_model"], "a boat"))

    assert fits.argmin() == 1
    assert cosines(boat, other_boat) > cosines(boat, snow)
