"""Tiny networks with random weights, which exercise everything but the meaning."""

import json
import shutil

import pytest

from shotrank import Collection
from shotrank.features import neural
from tests.conftest import DEMAND_EVERYTHING

WORDS = ["<pad>", "<unk>", "a", "photo", "video", "of", "snow", "boat", "ball"]
LAYERS = {"num_hidden_layers": 1, "num_attention_heads": 2}


@pytest.fixture(scope="session")
def extra():
    if not neural.is_installed() and not DEMAND_EVERYTHING:
        pytest.skip("the neural extra is not installed")


@pytest.fixture(scope="session")
def save_network(extra, tmp_path_factory):
    """Saves a SigLIP, a DINOv2, an X-CLIP, or a ViT with no pooler, and returns its folder."""
    import tokenizers
    import torch
    import transformers

    def save(reads_text=True, size=48, seed=0, classifier=False, video=False):
        folder = tmp_path_factory.mktemp("network")
        torch.manual_seed(seed)
        shape = LAYERS | {"hidden_size": size, "intermediate_size": 2 * size}
        vision = shape | {"image_size": 32, "patch_size": 8}
        if reads_text:
            text = shape | {"vocab_size": len(WORDS), "max_position_embeddings": 8}
            config = transformers.SiglipConfig(text_config=text, vision_config=vision)
            if video:
                last = {f"mit_{name}": value for name, value in shape.items()}
                config = transformers.XCLIPConfig(
                    text_config=text, vision_config=vision | last, projection_dim=size
                )
            words = tokenizers.models.WordLevel({w: at for at, w in enumerate(WORDS)}, "<unk>")
            tokenizer = tokenizers.Tokenizer(words)
            tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
            wrapped = transformers.PreTrainedTokenizerFast(
                tokenizer_object=tokenizer, pad_token="<pad>"
            )
            wrapped.save_pretrained(folder)
        else:
            config = (transformers.ViTConfig if classifier else transformers.Dinov2Config)(**vision)
        kind = (
            transformers.AutoModelForImageClassification if classifier else transformers.AutoModel
        )
        kind.from_config(config).save_pretrained(folder)
        image = {
            "size": {"height": 32, "width": 32},
            "image_mean": [0.5] * 3,
            "image_std": [0.5] * 3,
        }
        (folder / "preprocessor_config.json").write_text(json.dumps(image))
        return folder

    return save


@pytest.fixture(scope="session")
def networks(save_network):
    """The settings that choose two tiny networks."""
    return {"text_model": str(save_network()), "image_model": str(save_network(False, 32))}


@pytest.fixture(scope="session")
def ingested_home(tmp_path_factory, clips):
    with Collection(tmp_path_factory.mktemp("ingested"), concurrency=0) as original:
        original.ingest(clips)
    return original.settings.home


@pytest.fixture
def unlabelled(ingested_home, open_collection, tmp_path):
    """A collection of `clips`, without labels."""
    shutil.copytree(ingested_home, tmp_path / "unlabelled")
    return open_collection("unlabelled")


@pytest.fixture
def embedded(unlabelled, open_collection, networks):
    """The same, with the tiny networks."""
    return open_collection("unlabelled", **networks)


@pytest.fixture
def without_extra(monkeypatch):
    monkeypatch.setattr(neural, "_EXTRA", ("a_package_that_is_not_installed",))
