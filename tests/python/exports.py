"""Exports of the small seeded models, by either of PyTorch's exporters."""

import warnings

import torch

import tiny_models


class _States(torch.nn.Module):
    def __init__(self, model, names):
        super().__init__()
        self.model, self.names = model, names

    def forward(self, *tensors):
        inputs = dict(zip(self.names, tensors, strict=True))
        extra = {"use_cache": False} if self.model.config.model_type == "qwen3" else {}
        return self.model(**inputs, **extra).last_hidden_state


def export(model, path, exporter, opset):
    words = tiny_models.tokenizer(tiny_models.has_types(model.config))
    example = words(["a dog in the city", "the", "a harbour"], padding=True, return_tensors="pt")
    if exporter == "dynamo":
        axes = {0: torch.export.Dim("batch"), 1: torch.export.Dim("length", max=150)}
        options = {"dynamo": True, "dynamic_shapes": (tuple(axes for _ in example),)}
    else:
        axes = {0: "batch", 1: "length"}
        options = {"dynamo": False, "dynamic_axes": dict.fromkeys(example, axes)}
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            _States(model, list(example)).eval(),
            tuple(example.values()),
            path,
            input_names=list(example),
            output_names=["last_hidden_state"],
            opset_version=opset,
            verbose=False,
            **options,
        )
