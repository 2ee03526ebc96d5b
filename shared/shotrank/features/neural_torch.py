"""A pretrained model's towers in torch: what is converted for CPUs, and what a GPU runs."""

import json
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from safetensors import SafetensorError

from shotrank.arrays import Floats
from shotrank.errors import ShotrankError

GPU_BATCH = 16
FRAMES = 3


def load(folder: Path) -> tuple[Any, dict[str, Any]]:
    """The model and its image settings. A pooler that the files lack is taken off."""
    model, settings, missing = _read(folder)
    if not all(name.startswith("pooler.") for name in missing):
        raise ShotrankError(
            f"{folder} lacks weights that its model needs, such as {missing[0]}. "
            "Download it again, or choose another model."
        )
    if missing:
        model.pooler = None
    return model, settings


def missing_weights(folder: Path) -> list[str]:
    return _read(folder)[2]


def _read(folder: Path) -> tuple[Any, dict[str, Any], list[str]]:
    """From safetensors, and without running its own code. Missing weights are left random."""
    transformers.logging.set_verbosity(logging.ERROR)
    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    try:
        model, report = transformers.AutoModel.from_pretrained(
            folder,
            use_safetensors=True,
            trust_remote_code=False,
            dtype=torch.float32,
            attn_implementation="eager",
            output_loading_info=True,
        )
        settings = json.loads((folder / "preprocessor_config.json").read_bytes())
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        raise ShotrankError(f"{folder} is not an image model that can be loaded: {error}") from None
    # A mask token stands in for hidden patches, which only training has.
    return model, settings, sorted(key for key in report["missing_keys"] if "mask_token" not in key)


class ImageTower(torch.nn.Module):
    """From uint8 RGB, shape (n, side_px, side_px, 3), to embeddings."""

    def __init__(self, model: Any, settings: dict[str, Any]) -> None:
        super().__init__()
        self.model = model
        size = settings.get("crop_size") or settings["size"]
        side_px = size if isinstance(size, int) else min(size.values())
        self.shape: tuple[int, ...] = side_px, side_px, 3
        self.mean, self.spread = (
            torch.nn.Buffer(255 * torch.tensor(settings[name]))
            for name in ("image_mean", "image_std")
        )
        self.eval()

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        embed = getattr(self.model, "get_image_features", self.model)
        output = embed(pixel_values=self.pixels(images))
        # A classifier such as ViT's was trained on the class token, with no pooler.
        unpooled = getattr(self.model, "pooler", ...) is None
        embeddings: torch.Tensor = (
            output.last_hidden_state[:, 0] if unpooled else output.pooler_output
        )
        return embeddings.flatten(1)

    def pixels(self, images: torch.Tensor) -> torch.Tensor:
        return ((images.float() - self.mean) / self.spread).permute(0, 3, 1, 2)


class VideoTower(ImageTower):
    """X-CLIP, from films of shape (n, FRAMES, side_px, side_px, 3) to two embeddings each.

    The first is its own, which hardly changes if a film runs backwards. The second is the step
    from the first frame to the last.

    It was trained on more frames. Its dear layers take any number, since frames pass messages
    there in no order. Only the last layer has a place for each, so there they are repeated.
    """

    def __init__(self, model: Any, settings: dict[str, Any]) -> None:
        super().__init__(model, settings)
        self.shape = FRAMES, *self.shape
        places = model.config.vision_config.num_frames
        self.shown = [(2 * place + 1) * FRAMES // (2 * places) for place in range(places)]
        for layer in model.vision_model.encoder.layers:
            layer.num_frames = FRAMES

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        seen = self.model.vision_model(pixel_values=self.pixels(images.flatten(0, 1)))
        frames = self.model.visual_projection(seen.pooler_output).unflatten(0, (-1, FRAMES))
        whole = self.model.mit(frames[:, self.shown]).pooler_output
        units = torch.nn.functional.normalize(frames, dim=-1)
        return torch.stack([whole, units[:, -1] - units[:, 0]], dim=1)


def picture_tower(model: Any, settings: dict[str, Any]) -> ImageTower:
    return (VideoTower if model.config.model_type == "xclip" else ImageTower)(model, settings)


class TextTower(torch.nn.Module):
    """From tokens, padded to the model's whole length, to embeddings."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model
        self.length: int = model.config.text_config.max_position_embeddings
        self.eval()

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        embeddings: torch.Tensor = self.model.get_text_features(input_ids=tokens).pooler_output
        return embeddings


def run_in_batches(tower: ImageTower, device: str) -> Callable[[np.ndarray], Floats]:
    """Every batch is padded to one size, so that the same kernels compute every image."""
    tower.to(device)

    @torch.inference_mode()
    def run(images: np.ndarray) -> Floats:
        padded = np.pad(images, [(0, -len(images) % GPU_BATCH), *[(0, 0)] * len(tower.shape)])
        batches = torch.split(torch.from_numpy(padded), GPU_BATCH)
        embeddings = torch.cat([tower(batch.to(device)) for batch in batches])
        return embeddings[: len(images)].cpu().numpy()

    return run
