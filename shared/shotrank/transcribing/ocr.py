"""RapidOCR's two networks, apart: one finds lines of text, and the other reads a line."""

from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from shotrank.arrays import Image
from shotrank.errors import UnfitWorkerError
from shotrank.transcribing.extra import require_extra, threads

_GRID_PX = 32
_END_SLACK = 0.15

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
        from rapidocr.ch_ppocr_det import TextDetector

        self._engine: Any = RapidOCR(
            params={
                "Global.log_level": "critical",
                "EngineConfig.onnxruntime.intra_op_num_threads": threads() or -1,
                "EngineConfig.onnxruntime.enable_cpu_mem_arena": True,
                "Det.model_path": _bundled("det"),
                # Small letters are faint once shrunk, and reading weeds out what is no text.
                "Det.thresh": 0.2,
                "Det.box_thresh": 0.35,
                "Rec.model_path": _bundled("rec"),
                "Rec.rec_batch_num": 1,  # A batch is padded to its longest line,
                "Rec.rec_img_shape": [3, 48, 96],  # and every line to this.
            }
        )
        config = self._engine.cfg
        config.Det.engine_cfg = config.EngineConfig.onnxruntime
        self._finder: Any = TextDetector(config.Det)

    def find(self, image: Image) -> list[Corners]:
        # RapidOCR's own scaling of the input would add a quarter to the network's time.
        height, width = (max(round(side / _GRID_PX), 1) * _GRID_PX for side in image.shape[:2])
        batch = cv2.dnn.blobFromImage(image, 1 / 127.5, (width, height), (127.5,) * 3, swapRB=True)
        boxes, _ = self._finder.postprocess_op(self._finder.session(batch), image.shape[:2])
        return [np.array(box, np.float32) for box in boxes]

    def read(self, image: Image, corners: Corners) -> Reading:
        [crop] = self._engine.crop_text_regions(image, [corners])
        result = self._engine.recognize_txt([crop[..., ::-1].copy()])
        return Reading(result.txts[0].strip(), float(result.scores[0]))


load = cache(Ocr)


def scaled(corners: Corners, found_in: Sequence[int], read_in: Sequence[int]) -> Corners:
    """Given the shapes of two images. In a smaller one, a box may clip its first or last letter."""
    corners = corners * np.divide(read_in[1::-1], found_in[1::-1], dtype=np.float32)
    if read_in[0] <= found_in[0]:
        return corners
    along, across = corners[1] - corners[0], corners[3] - corners[0]
    slack = along * _END_SLACK * min(np.hypot(*across) / max(np.hypot(*along), 1), 1)
    return corners + np.array([-slack, slack, slack, -slack], np.float32)


def _bundled(task: str) -> str:
    """Given no path, RapidOCR would download whatever model its release has come to prefer."""
    for model in (files("rapidocr") / "models").iterdir():
        if f"_{task}_" in model.name:
            return str(model)
    raise UnfitWorkerError("This RapidOCR holds no models. Run: pip install rapidocr==3.10.1")
