"""RapidOCR's two networks, apart: one finds lines of text, and the other reads a line."""

from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shotrank.arrays import Image
from shotrank.errors import UnfitWorkerError
from shotrank.transcribing.extra import require_extra, threads

type Corners = NDArray[np.float32]
"""Shape (4, 2): a line's corners as x and y, clockwise from the top left."""


class Reading(NamedTuple):
    """`score` is the mean probability of the characters."""

    text: str
    score: float


class Ocr:
    """Images are RGB."""

    def __init__(self) -> None:
        require_extra()
        from rapidocr import RapidOCR

        self._engine: Any = RapidOCR(
            params={
                "Global.log_level": "critical",
                "Global.use_vertical_padding": False,
                "EngineConfig.onnxruntime.intra_op_num_threads": threads() or -1,
                "EngineConfig.onnxruntime.enable_cpu_mem_arena": True,
                "Det.model_path": _bundled("det"),
                "Det.limit_type": "min",
                "Det.limit_side_len": 32,  # Callers choose the size.
                "Rec.model_path": _bundled("rec"),
                "Rec.rec_batch_num": 1,  # A batch is padded to its longest line,
                "Rec.rec_img_shape": [3, 48, 96],  # and every line to this.
            }
        )

    def find(self, image: Image) -> list[Corners]:
        from rapidocr.main import RapidOCRError

        try:
            _, found = self._engine.detect_and_crop(image[..., ::-1].copy(), {})
        except RapidOCRError:  # It found none.
            return []
        return list(found.boxes.astype(np.float32))

    def read(self, image: Image, corners: Corners) -> Reading:
        [crop] = self._engine.crop_text_regions(image, [corners])
        result = self._engine.recognize_txt([crop[..., ::-1].copy()])
        return Reading(result.txts[0].strip(), float(result.scores[0]))


load = cache(Ocr)


def _bundled(task: str) -> str:
    """Given no path, RapidOCR would download whatever model its release has come to prefer."""
    for model in (files("rapidocr") / "models").iterdir():
        if f"_{task}_" in model.name:
            return str(model)
    raise UnfitWorkerError("This RapidOCR holds no models. Run: pip install rapidocr==3.10.1")
