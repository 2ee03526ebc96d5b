"""The peer of the `neural` set and of the ingest chain: its networks as transformers runs them."""

from functools import cache
from itertools import islice

import av

from shotrank.settings import Settings


@cache
def embedder(setting: str, dtype: str):
    """A function from a batch of images, 224 pixels square, to their embeddings."""
    import torch
    from transformers import AutoImageProcessor, AutoModel

    torch.set_num_threads(1)
    hub_name = getattr(Settings.load(), setting)
    model = AutoModel.from_pretrained(hub_name, dtype=getattr(torch, dtype)).eval()
    processor = AutoImageProcessor.from_pretrained(hub_name)
    embed = getattr(model, "get_image_features", model)

    @torch.inference_mode()
    def run(images):
        pixels = processor(images, return_tensors="pt", do_resize=False).pixel_values
        return embed(pixel_values=pixels.to(model.dtype)).pooler_output.float().numpy()

    return run


def embed_each_second(path):
    """Decode on one core, with one SigLIP-base embedding a second. The first call loads it."""
    with av.open(path) as container:
        stream = container.streams.video[0]
        stream.codec_context.thread_count = 1
        seconds = islice(container.decode(stream), 0, None, round(float(stream.average_rate)))
        images = [frame.to_ndarray(format="rgb24", width=224, height=224) for frame in seconds]
    return embedder("text_model", "float32")(images)
