"""Load a Whisper model, converting an ordinary checkpoint once on each machine."""

import os
import shutil
import warnings
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from shotrank.errors import ShotrankError, UnfitWorkerError
from shotrank.features import hub
from shotrank.transcribing.extra import require_extra, threads

if TYPE_CHECKING:
    from faster_whisper import WhisperModel

# Or else each layer's attention gets fresh pages, which is a quarter of the encoder's time.
# CTranslate2 reads this as it is imported.
ALLOCATOR_CACHE = "CT2_CPU_ALLOCATOR_CACHE_MB"
os.environ.setdefault(ALLOCATOR_CACHE, "256")

_CONVERTED = "model.bin"
_WEIGHTS = ("model.safetensors", "model-*.safetensors")  # Neither pickles nor code.
_KEPT = ("tokenizer.json", "preprocessor_config.json")
_FILES = ("*.json", "vocabulary.txt", _CONVERTED, *_WEIGHTS)


@lru_cache(maxsize=1)
def load(model: str) -> WhisperModel:
    """Given by hub name or absolute folder. It runs in 8 bits."""
    require_extra()
    from faster_whisper import WhisperModel

    try:
        return WhisperModel(
            str(converted(model)), "cpu", compute_type="int8", cpu_threads=threads()
        )
    except RuntimeError as error:
        raise ShotrankError(f"{model} does not load as a Whisper model: {error}") from None


def converted(model: str) -> Path:
    """A folder that holds the model in CTranslate2's form."""
    from huggingface_hub import cached_assets_path

    if Path(model).is_absolute() and not Path(model).is_dir():
        raise UnfitWorkerError(f"This machine lacks the folder of `speech_model`, {model}.")
    original = hub.fetch(model, None, _FILES, "`speech_model`")
    is_converted = (original / _CONVERTED).exists()
    has_weights = is_converted or any(any(original.glob(pattern)) for pattern in _WEIGHTS)
    if not (has_weights and (original / "tokenizer.json").exists()):
        raise ShotrankError(
            f"{model} is no Whisper model that can be loaded: it needs tokenizer.json, and "
            "either .safetensors weights or CTranslate2's model.bin. See `speech_model`."
        )
    if is_converted:
        return original
    home = cached_assets_path("shotrank", "whisper", "int8")
    # A hub's snapshot is named by its commit.
    name = hub.digest(original, _FILES) if Path(model).is_absolute() else original.name
    return hub.cached(home, home / name / _CONVERTED, partial(_convert, model, original)).parent


def _convert(model: str, original: Path, folder: Path) -> None:
    require_extra("torch", "transformers")
    import transformers
    from ctranslate2.converters import TransformersConverter

    # They would break the log's lines.
    transformers.logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    try:
        if (kind := transformers.AutoConfig.from_pretrained(original).model_type) != "whisper":
            raise ValueError(f"it is a {kind}")
        with warnings.catch_warnings(action="ignore"):
            TransformersConverter(str(original)).convert(folder, quantization="int8", force=True)
    except ValueError as error:
        raise ShotrankError(f"{model} is no Whisper model: {error}. See `speech_model`.") from None
    for name in _KEPT:
        if (original / name).exists():
            shutil.copyfile(original / name, folder / name)
