"""Convert a pretrained model to ONNX graphs whose linear layers multiply in 8 bits."""

import logging
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
import transformers
from onnx import helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from shotrank.errors import ShotrankError
from shotrank.features.neural_torch import TextTower, VideoTower, load, picture_tower

_RUNTIME = "com.microsoft"
_LARGEST_WEIGHT = 64
"""Processors without VNNI add two products in 16 bits, which larger weights would overflow."""


def convert(original: Path, folder: Path) -> None:
    """Write image.onnx and, for an image model that reads text, text.onnx and tokenizer.json."""
    model, settings = load(original)
    image = picture_tower(model, settings)
    blank = torch.zeros((1, *image.shape), dtype=torch.uint8)
    try:
        with torch.no_grad():
            image(blank)
    except (AttributeError, TypeError, ValueError, RuntimeError) as error:
        raise ShotrankError(f"{original} gives no pooled embedding of an image: {error}") from None
    _export(image, blank, folder / "image.onnx")
    if hasattr(model, "get_text_features") and not isinstance(image, VideoTower):
        text = TextTower(model)
        _export(text, torch.zeros((1, text.length), dtype=torch.int64), folder / "text.onnx")
        loaded = transformers.PreTrainedTokenizerFast.from_pretrained(original)
        tokenizer = loaded.backend_tokenizer
        tokenizer.enable_truncation(text.length)
        tokenizer.enable_padding(length=text.length, pad_id=loaded.pad_token_id)
        tokenizer.save(str(folder / "tokenizer.json"))


def _export(tower: torch.nn.Module, example: torch.Tensor, path: Path) -> None:
    for name in ("torch.onnx", "onnxscript"):  # They report what they have no need of.
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            tower, (example,), input_names=["input"], opset_version=20, verbose=False
        )
    assert program
    model = program.model_proto
    _split_constants(model.graph)
    _quantise(model.graph)
    model.opset_import.append(helper.make_opsetid(_RUNTIME, 1))
    # Weights in a file of their own load in a third of the time, for which a first search waits.
    is_text = isinstance(tower, TextTower)
    onnx.save(model, path, save_as_external_data=is_text, location=f"{path.name}.data")


def _split_constants(graph: onnx.GraphProto) -> None:
    """The exporter leaves packed queries, keys and values to be split when the graph runs."""
    constants = {constant.name: constant for constant in graph.initializer}
    for node in list(graph.node):
        if node.op_type in ("Split", "Transpose") and set(node.input) <= constants.keys():
            inputs = {name: numpy_helper.to_array(constants[name]) for name in node.input}
            outputs = ReferenceEvaluator(node).run(None, inputs)
            for name, value in zip(node.output, outputs, strict=True):
                constants[name] = numpy_helper.from_array(np.asarray(value), name)
                graph.initializer.append(constants[name])
            graph.node.remove(node)


def _quantise(graph: onnx.GraphProto) -> None:
    """Round weights column by column, and have inputs rounded token by token.

    A few tokens of a transformer are far larger than the rest. The runtime's one scale for a
    whole input would leave the others few levels, so each token is divided by its own range.
    """
    constants = {constant.name: constant for constant in graph.initializer}
    added = {"last_axis": np.array([-1]), "least_range": np.array(1e-6, np.float32)}
    nodes: list[onnx.NodeProto] = []
    made: set[str] = set()

    def add(operator: str, inputs: list[str], output: str, domain: str | None = None) -> str:
        if output not in made:  # Queries, keys and values share their input.
            made.add(output)
            nodes.append(helper.make_node(operator, inputs, [output], domain=domain))
        return output

    for node in graph.node:
        if node.op_type != "MatMul" or node.input[1] not in constants:
            nodes.append(node)
            continue
        (tokens, name), [output] = node.input, node.output
        weights = numpy_helper.to_array(constants[name])
        added[f"{name}/steps"] = steps = np.maximum(
            np.abs(weights).max(axis=0) / _LARGEST_WEIGHT, 1e-20
        )
        added[f"{name}/int8"] = np.rint(weights / steps).astype(np.int8)

        high = add("ReduceMax", [tokens, "last_axis"], f"{tokens}/high")
        low = add("ReduceMin", [tokens, "last_axis"], f"{tokens}/low")
        span = add("Sub", [high, low], f"{tokens}/span")
        scale = add("Max", [span, "least_range"], f"{tokens}/scale")
        factors = [add("Div", [tokens, scale], f"{tokens}/even"), f"{name}/int8", f"{name}/steps"]
        add(
            "Mul",
            [add("DynamicQuantizeMatMul", factors, f"{output}/even", _RUNTIME), scale],
            output,
        )

    used = {name for node in nodes for name in node.input}
    kept = [constant for name, constant in constants.items() if name in used]
    kept += [numpy_helper.from_array(value, name) for name, value in added.items()]
    del graph.node[:], graph.initializer[:]
    graph.node.extend(nodes)
    graph.initializer.extend(kept)
