"""Plain ONNX exports of PyTorch models."""

import inspect
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.models import Model
from benchmarks.store import made

IMAGE_SIDE = 224

Axes = dict[str, dict[int, str]]


def export(
    model: Any,
    call: Callable[..., Any],
    example: dict[str, Any],
    free_axes: Axes,
    path: Path,
    dynamo: bool = False,
) -> None:
    """Exports `call(model, *inputs)`. `example` has an array for each input."""
    import torch

    class Wrapper(torch.nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def forward(self, *tensors: torch.Tensor) -> Any:
            return call(self.model, *tensors)

    options: dict[str, Any] = {"dynamic_axes": free_axes, "opset_version": 17}
    if dynamo:
        options = {"dynamic_shapes": (tuple(free_axes.get(name) for name in example),)}
    tensors = tuple(torch.from_numpy(array) for array in example.values())
    options |= {"input_names": list(example), "dynamo": dynamo, "verbose": False}
    with torch.no_grad():
        torch.onnx.export(Wrapper().eval(), tensors, str(path), **options)


def write_text_model(model: Model, attention: str, path: Path, dynamo: bool = False) -> None:
    import torch
    import transformers

    module = model.in_torch(attention)
    tokenizer = transformers.AutoTokenizer.from_pretrained(model.source())
    encoded = tokenizer(["One text.", "And a longer one."], padding=True, return_tensors="np")
    known = inspect.signature(module.forward).parameters
    example = {name: array for name, array in encoded.items() if name in known}

    def call(module: Any, *tensors: torch.Tensor) -> torch.Tensor:
        output = module(**dict(zip(example, tensors, strict=True)))
        if "start_logits" in output:
            return torch.stack([output.start_logits, output.end_logits], -1)
        return output[0]

    axes = {name: {0: "batch", 1: "length"} for name in example}
    export(module, call, example, axes, path, dynamo)


def text_model(model: Model, attention: str, dynamo: bool = False) -> Path:
    file = f"{model.head}-{attention}{'-dynamo' * dynamo}.onnx"
    return made(model.name, file, partial(write_text_model, model, attention, dynamo=dynamo))


def image_model(model: Model, attention: str, any_batch: bool = False) -> Path:
    """From `pixels` to logits or an embedding."""

    def make(path: Path) -> None:
        output = "logits" if model.task == "image-classification" else "pooler_output"
        example = {"pixels": np.zeros((1 + any_batch, 3, IMAGE_SIDE, IMAGE_SIDE), np.float32)}
        axes = {"pixels": {0: "batch"}} if any_batch else {}
        export(model.in_torch(attention), lambda module, x: module(x)[output], example, axes, path)

    return made(model.name, f"{attention}{'-batches' * any_batch}.onnx", make)
