import numpy as np
import pytest

from shotrank.evidence.texts import describe_text
from shotrank.features import neural
from shotrank.features.describe import quantise
from shotrank.learning.scoring import Scorer
from shotrank.learning.text import STOCK, THRESHOLD, captions, describe, model_from_text

SIZE = 512


@pytest.mark.parametrize("text", ["a dog", "The dog.", "a photo of a dog", "Pictures of the dog"])
def test_a_lead_in_changes_nothing(text):
    assert captions(text) == captions("dog")


@pytest.mark.parametrize("text", ["a", "the", "a photo", "photo of", "theatre", "ant", "{0} %s"])
def test_no_text_is_lost_as_a_lead_in(text):
    assert all(f" {text.removeprefix('a ')} " in caption for caption in captions(text))


@pytest.mark.parametrize("level", [0.0, 0.25], ids=["as in SigLIP", "as in CLIP"])
def test_the_level_of_a_networks_cosines_decides_nothing(level):
    rng = np.random.default_rng(0)

    def unit(vectors):
        return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)

    texts, other, dog = np.eye(SIZE)[:3]
    pictures = 1.5 * level * texts + np.sqrt(1 - (1.5 * level) ** 2) * other
    stock = unit(texts + 0.45 * unit(rng.normal(size=(len(STOCK), SIZE))))
    own = np.stack([unit(texts + 0.45 * dog)] * 2)
    has_dog = np.arange(200) < 100
    rest = 0.6 * unit(rng.normal(size=(200, SIZE)))
    codes = quantise(pictures + rest + 0.45 * has_dog[:, None] * dog)

    model = model_from_text(describe("words", "a dog", own, stock))

    assert np.array_equal(Scorer([model]).score({"words": codes})[:, 0] >= THRESHOLD, has_dog)


def test_a_network_that_reads_all_texts_alike_finds_nothing():
    stock = np.tile(np.eye(8)[0], (len(STOCK), 1))

    model = model_from_text(describe("words", "a dog", stock[:2], stock))

    assert 0 < Scorer([model]).score({"words": np.ones((1, 8), np.int8)}).item() < 0.01


def test_a_machine_reads_the_everyday_texts_once(networks, monkeypatch):
    pinned = neural.pin(networks["text_model"], for_text=True)
    first, read = describe_text(pinned, "snow"), []
    neural._network.cache_clear()
    embed = neural.Network.embed_text
    monkeypatch.setattr(
        neural.Network, "embed_text", lambda self, text: read.append(text) or embed(self, text)
    )

    again = describe_text(pinned, "snow")

    assert read == captions("snow")
    assert np.array_equal(first.vector, again.vector)
    assert first.offset == again.offset
