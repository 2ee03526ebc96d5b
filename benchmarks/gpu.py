"""The networks' path on a GPU: its speed, and whether a picture's neighbours change its embedding.

    python -m benchmarks.gpu [MODEL...]

Only each model's configuration is read. Its weights are random, which costs the same.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
import torch
import transformers

from benchmarks.measure import print_table
from shotrank.features.neural_torch import picture_tower, run_in_batches

MODELS = ["google/siglip-base-patch16-224", "facebook/dinov2-small", "microsoft/xclip-base-patch32"]
INPUTS = 512


def measure(name):
    torch.manual_seed(0)
    config = transformers.AutoConfig.from_pretrained(name)
    model = transformers.AutoModel.from_config(config, attn_implementation="eager")
    settings = transformers.utils.cached_file(name, "preprocessor_config.json")
    tower = picture_tower(model, json.loads(Path(settings).read_bytes()))
    inputs = np.random.default_rng(0).integers(256, size=(INPUTS, *tower.shape), dtype=np.uint8)
    on_cpu = run_in_batches(tower, "cpu")(inputs[:1]).ravel()
    run = run_in_batches(tower, "cuda")
    alone = np.concatenate([run(inputs[at : at + 1]) for at in range(20)])
    start_s = time.perf_counter()
    together = run(inputs)
    each_ms = 1000 * (time.perf_counter() - start_s) / INPUTS
    cosine = on_cpu @ alone[0].ravel() / np.linalg.norm(on_cpu) / np.linalg.norm(alone[0])
    return Path(name).name, each_ms, np.array_equal(alone, together[:20]), f"{cosine:.6f}"


if __name__ == "__main__":
    print(torch.cuda.get_device_name())
    header = ["Network", "ms a picture or film", "The same alone", "Cosine with float32 on a CPU"]
    print_table(header, map(measure, sys.argv[1:] or MODELS))
