import json
import shutil
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest

from shotrank.errors import ShotrankError, UnfitWorkerError
from shotrank.features import neural
from shotrank.features.catalogue import LANGUAGE, VISION, detector_set, encoder_of
from shotrank.features.check import check_encoder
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


@pytest.mark.parametrize("name", [LANGUAGE, VISION])
def test_a_networks_encoder_keeps_the_contract(networks, name):
    check_encoder(encoder_of(name), detector_set("neural").encoders, Settings(**networks))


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


def test_a_picture_that_comes_again_is_embedded_once():
    seen = []

    def tower(images):
        seen.extend(images)
        return images.sum(axis=(1, 2))

    images = np.array([IMAGES[at] for at in (2, 0, 2, 1, 0)])

    assert np.array_equal(neural._once_each(tower, images), images.sum(axis=(1, 2)))
    assert len(seen) == 3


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


@pytest.fixture
def new_machine(monkeypatch, tmp_path):
    """Call it to go on with an empty cache of converted networks."""

    def move():
        cache = tempfile.mkdtemp(dir=tmp_path)
        monkeypatch.setattr("huggingface_hub.cached_assets_path", lambda *_: Path(cache))
        neural._network.cache_clear()
        return Path(cache)

    yield move
    neural._network.cache_clear()


def embed(network):
    return describe([{"keyframe": IMAGES[0]}], [VISION], {"image_model": network})[VISION][0]


def test_a_classifier_without_a_pooler_embeds_alike_on_every_machine(save_network, new_machine):
    network = neural.pin(str(save_network(False, 32, classifier=True)), for_text=False)
    here = embed(network)

    new_machine()

    assert here.any()
    assert np.array_equal(embed(network), here)
    assert not neural.is_made_up(network)


def test_a_pooler_that_was_made_up_is_kept_where_it_is_and_never_made_again(
    save_network, pinned, new_machine, caplog
):
    folder = save_network(False, 32, classifier=True)
    digest = neural._digest(folder)
    old = {"weights": np.array([str(folder), "", digest]), "size": np.array([32])}
    expected = embed(pinned["image_model"])
    stand_in = neural._network(neural._weights(pinned["image_model"])).converted("image.onnx")

    shutil.copytree(stand_in.parent, new_machine() / digest)
    assert np.array_equal(embed(old), expected)
    assert neural.is_made_up(old)

    new_machine()
    assert not embed(old).any()
    assert "shotrank train --force" in caplog.text


def test_other_missing_or_damaged_weights_are_refused(networks, tmp_path):
    from safetensors.numpy import load_file, save_file

    folder = shutil.copytree(networks["image_model"], tmp_path / "partial")
    weights = load_file(path := folder / "model.safetensors")
    del weights["layernorm.weight"]
    save_file(weights, path)
    with pytest.raises(ShotrankError, match=r"lacks weights .* layernorm\.weight"):
        neural.pin(str(folder), for_text=False)

    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(ShotrankError, match="not an image model that can be loaded"):
        neural.pin(str(folder), for_text=False)


def test_a_machine_without_the_networks_folder_is_unfit(extra, tmp_path):
    with pytest.raises(UnfitWorkerError, match="lacks the network's folder"):
        neural.embed_text({"weights": np.array([str(tmp_path / "away"), "", "1" * 24])}, "snow")


@pytest.mark.parametrize(
    ("code", "message"),
    [("GatedRepo", "is gated. Accept its terms"), ("RepoNotFound", "neither a folder nor a model")],
)
def test_the_hubs_refusals_are_told_apart(extra, tmp_path, code, message):
    class Hub(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(401)
            self.send_header("X-Error-Code", code)
            self.end_headers()

        do_HEAD = do_GET  # noqa: N815

    # The hub's client reads its address once, on import.
    pin = "from shotrank.features.neural import pin; pin('owner/model', for_text=False)"
    with HTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, args=(0.02,), daemon=True).start()
        local = {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HOME": str(tmp_path)}
        done = subprocess.run(
            [sys.executable, "-c", pin], env=local, capture_output=True, text=True
        )
        hub.shutdown()

    assert message in done.stderr.splitlines()[-1]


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
