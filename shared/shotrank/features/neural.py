"""Embeddings of views and of text, from pretrained networks.

A network is never stored. Its encoder's vocabulary is a pin, the arrays that identify its
weights. On a CPU, networks run in 8 bits in ONNX Runtime, and torch is imported only to convert.
"""

import hashlib
import json
import logging
import os
import shutil
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from shotrank.arrays import Arrays, Floats, Image
from shotrank.errors import ShotrankError, UnfitWorkerError
from shotrank.features import hub
from shotrank.features.encoder import Concepts, Encoder
from shotrank.settings import Settings

log = logging.getLogger(__name__)

MAX_TEXT_LENGTH = 1000

_EXTRA = ("torch", "transformers", "onnx", "onnxruntime")
_FILES = ["*.json", "*.safetensors"]  # Neither pickles nor code.
_UNPOOLED = "cls"
"""Ends the digest of a model that has no pooler. Without it, the digest names the network that
0.1.0 made of the same files, whose missing weights were random."""

Tower = Callable[[np.ndarray], Floats]
"""From n images, films or texts of one shape to embeddings (n, size)."""

Shape = tuple[int, ...]


class Weights(NamedTuple):
    """A hub name with its commit, or a folder without one; and a digest of the files."""

    model: str
    revision: str
    digest: str


def is_installed() -> bool:
    return all(map(find_spec, _EXTRA))


def require_extra(*also: str) -> None:
    if not (is_installed() and all(map(find_spec, also))):
        raise UnfitWorkerError(
            "Text and the `neural` detectors need the `neural` extra. "
            "In shotrank's folder, run: pip install '.[neural]'"
        )


def check_text(text: str) -> str:
    """The text with its spacing tidied, if a network can read it."""
    tidy = " ".join(text.split())
    if not (any(map(str.isalnum, tidy)) and tidy.isprintable() and len(tidy) <= MAX_TEXT_LENGTH):
        raise ShotrankError(
            f"{tidy[:40]!r} describes nothing that can be searched for: "
            f"write some words, in at most {MAX_TEXT_LENGTH:,} printable characters."
        )
    return tidy


def pin(model: str, *, for_text: bool, for_video: bool = False) -> Arrays:
    """Fetch and convert a model, given by hub name or absolute folder, and identify it."""
    require_extra()
    folder = _fetch(model, None)
    weights = Weights(model, "" if Path(model).is_absolute() else folder.name, _digest(folder))
    if _network(weights).missing_weights():
        weights = weights._replace(digest=weights.digest + _UNPOOLED)
    network = _network(weights)
    if for_video and not network.sees_films:
        raise ShotrankError(f"{model} cannot watch video. Set `video_model` to an X-CLIP.")
    if network.sees_films and not for_video:
        raise ShotrankError(f"{model} takes films, not images. Name it in `video_model`.")
    if for_text and not network.converted("text.onnx").exists():
        raise ShotrankError(f"{model} cannot read text. Set `text_model` to one such as SigLIP.")
    [embedding] = network.embed_blank()
    if not (np.isfinite(embedding).all() and embedding.any()):
        raise ShotrankError(f"{model} gives embeddings that are not numbers. Choose another model.")
    return {"weights": np.array(weights), "size": np.array([embedding.shape[-1]])}


def is_made_up(pinned: Arrays) -> bool:
    """Whether it is known to have been pinned with random weights in place of missing ones."""
    network = _network(_weights(pinned))
    with suppress(ShotrankError):  # A network that is converted works without its original.
        return network.is_made_up
    return False


@dataclass(frozen=True)
class NetworkEncoder(Encoder):
    """The sum of the views' embeddings. `learns` names the setting that chooses the network."""

    dtype_kinds = "Ui"

    size: int = 0
    reads_text: bool = False

    def fit(self, shots: Sequence[Arrays], concepts: Concepts, settings: Settings) -> Arrays:
        return pin(self._chosen(settings), for_text=self.reads_text)

    def encode(self, shots: Sequence[Arrays], vocabulary: Arrays) -> Floats:
        network = _network(_weights(vocabulary))
        sums = np.zeros((len(shots), self.size_with(vocabulary)), np.float32)
        if network.is_gone:  # Its detector abstains, as on a shot that lacks the view.
            return sums
        views = sorted(self.inputs)  # The order of a sum decides its last bit.
        places = [(row, view) for row, shot in enumerate(shots) for view in views if view in shot]
        if places:
            images = [shots[row][view] for row, view in places]
            np.add.at(sums, [row for row, _ in places], network.embed_images(images))
        return sums

    def require(self) -> None:
        require_extra()

    def is_stale(self, vocabulary: Arrays, settings: Settings, *, for_training: bool) -> bool:
        is_another = _weights(vocabulary).model != self._chosen(settings)
        return is_another or (for_training and is_made_up(vocabulary))

    def _chosen(self, settings: Settings) -> str:
        return hub.located(getattr(settings, str(self.learns)))


def embed_films(pinned: Arrays, films: Sequence[Image]) -> Floats:
    return _network(_weights(pinned)).embed_films(films)


def embed_text(pinned: Arrays, text: str) -> Floats:
    """A unit vector whose product with a shot's embedding grows as the text fits the shot."""
    return _network(_weights(pinned)).embed_text(text.lower())


def embed_stock(pinned: Arrays, texts: tuple[str, ...]) -> Floats:
    """`embed_text` of many texts that never change, which each machine does only once."""
    return _network(_weights(pinned)).embed_stock(texts)


class Network:
    """Converted once on each machine. Each tower is loaded when it is first used."""

    def __init__(self, weights: Weights) -> None:
        require_extra()
        from huggingface_hub import cached_assets_path

        self._weights = weights
        self._home = cached_assets_path("shotrank", "networks", "int8")
        self._folder = self._home / weights.digest

    def converted(self, name: str) -> Path:
        """A file of the converted network. The cache that holds it may be deleted at any time."""
        return hub.cached(self._home, self._folder / name, self._convert)

    def missing_weights(self) -> list[str]:
        """The answer is kept on disk, since finding it takes the import of torch."""
        note = hub.cached(self._home, self._home / f"{self._weights.digest}.json", self._inspect)
        missing: list[str] = json.loads(note.read_text())
        return missing

    @cached_property
    def is_made_up(self) -> bool:
        return not self._weights.digest.endswith(_UNPOOLED) and bool(self.missing_weights())

    @cached_property
    def is_gone(self) -> bool:
        """Whether it had random weights, and this machine lacks the conversion that holds them."""
        gone = not (self._folder / "image.onnx").exists() and self.is_made_up
        if gone:
            log.warning(
                "%s was first used with random weights in place of missing ones, so new shots "
                "are scored without it. Run `shotrank train --force`.",
                self._weights.model,
            )
        return gone

    @property
    def sees_films(self) -> bool:
        return len(self._image_tower[1]) > 3

    def embed_images(self, images: Sequence[Image]) -> Floats:
        return _unit(_once_each(self._image_tower[0], self._squeezed(images)))

    def embed_films(self, films: Sequence[Image]) -> Floats:
        """Shape (n_films, 2, size), as `VideoTower` gives them."""
        return _once_each(self._image_tower[0], np.stack([self._squeezed(it) for it in films]))

    def embed_blank(self) -> Floats:
        tower, shape = self._image_tower
        return tower(np.zeros((1, *shape), np.uint8))

    def embed_text(self, text: str) -> Floats:
        tower, tokenizer = self._text_tower
        return _unit(tower(np.array([tokenizer.encode(text).ids], np.int64))[0])

    def embed_stock(self, texts: tuple[str, ...]) -> Floats:
        name = f"{self._weights.digest}-{hashlib.sha256(repr(texts).encode()).hexdigest()[:12]}.npy"
        if not (self._home / name).exists():
            self.embed_text("")  # A conversion takes the lock too, so it must come first.

        def write(folder: Path) -> None:
            np.save(folder / name, [self.embed_text(text) for text in texts])

        embeddings: Floats = np.load(hub.cached(self._home, self._home / name, write))
        return embeddings

    def _squeezed(self, images: Iterable[Image]) -> Image:
        """Each whole image in the network's square, so that nothing is cropped."""
        from shotrank.media.images import resize

        side_px = self._image_tower[1][-2]
        return np.stack([resize(image, side_px, side_px) for image in images])

    @cached_property
    def _image_tower(self) -> tuple[Tower, Shape]:
        if _has_gpu() and not self.is_made_up:
            from shotrank.features.neural_torch import load, picture_tower, run_in_batches

            tower = picture_tower(*load(self._original()))
            return run_in_batches(tower, "cuda"), tower.shape
        return _open(self.converted("image.onnx"))

    @cached_property
    def _text_tower(self) -> tuple[Tower, Any]:
        from tokenizers import Tokenizer

        tokenizer = Tokenizer.from_file(str(self.converted("tokenizer.json")))
        return _open(self.converted("text.onnx"))[0], tokenizer

    def _convert(self, folder: Path) -> None:
        require_extra("onnxscript")  # Networks that are converted already run without it.
        from shotrank.features.neural_onnx import convert

        convert(self._original(), folder)

    def _inspect(self, folder: Path) -> None:
        from shotrank.features.neural_torch import missing_weights

        missing = missing_weights(self._original())
        (folder / f"{self._weights.digest}.json").write_text(json.dumps(missing))

    def _original(self) -> Path:
        model, revision, digest = self._weights
        if Path(model).is_absolute() and not Path(model).is_dir():
            raise UnfitWorkerError(f"This machine lacks the network's folder, {model}.")
        folder = _fetch(model, revision)
        if _digest(folder) != digest.removesuffix(_UNPOOLED):
            raise ShotrankError(
                f"{model} has changed since this collection first used it. "
                "Restore it, or run `shotrank train --new-vocabularies --force`."
            )
        return folder


_network = lru_cache(maxsize=6)(Network)


def _weights(pinned: Arrays) -> Weights:
    weights = Weights(*pinned["weights"].tolist())
    if not weights.digest.isalnum():  # It names a folder, and may come from a model file.
        raise ValueError(f"{weights.digest!r} is not a digest")
    return weights


def _fetch(model: str, revision: str | None) -> Path:
    folder = hub.fetch(model, revision, _FILES, "`text_model` and `image_model`")
    if not any(folder.glob("*.safetensors")):
        raise ShotrankError(f"{model} has no .safetensors weights, and no other kind is loaded.")
    return folder


def _digest(folder: Path) -> str:
    return hub.digest(folder, _FILES)


def _open(path: Path) -> tuple[Tower, Shape]:
    """A converted tower, and the shape of one input."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(os.environ.get("OMP_NUM_THREADS") or 0)
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])

    def run(batch: np.ndarray) -> Floats:
        # One input fills the matrix products, and alone it cannot affect another's rounding.
        return np.concatenate([session.run(None, {"input": one[None]})[0] for one in batch])

    return run, tuple(session.get_inputs()[0].shape[1:])


def _once_each(tower: Tower, inputs: Image) -> Floats:
    """Only the very same pixels share an embedding: the faintest noise moves a network's."""
    firsts: dict[bytes, int] = {}
    sources = [firsts.setdefault(one.tobytes(), at) for at, one in enumerate(inputs)]
    distinct, rows = np.unique(sources, return_inverse=True)
    return tower(inputs[distinct])[rows]


@cache
def _has_gpu() -> bool:
    if not shutil.which("nvidia-smi"):  # Spares other machines the import of torch.
        return False
    import torch

    return torch.cuda.is_available()


def _unit(vectors: Floats) -> Floats:
    scaled: Floats = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
    return scaled
