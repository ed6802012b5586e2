"""Raw ONNX files in fp32, through Session.run, beside ONNX Runtime."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.peer_models import made
from benchmarks.peers import CORES, Array
from benchmarks.race import Contestant, Run, Work, race

Feed = dict[str, Array]


@dataclass(frozen=True)
class Case:
    path: Callable[[], Path]
    feeds: dict[str, Callable[[], Feed]]


def _downloaded(repository: str, file: str) -> Path:
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(repository, file))


def _ids(*shape: int) -> Array:
    return np.random.default_rng(0).integers(1000, 20000, shape)


def _floats(*shape: int) -> Array:
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


def _text(batch: int, length: int) -> Feed:
    ids = _ids(batch, length)
    return {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}


def _phonemes(count: int) -> Feed:
    no_noise = np.array([0, 1, 0], np.float32)
    return {"input": _ids(1, count) % 100, "input_lengths": np.array([count]), "scales": no_noise}


def _prompt(length: int, past: int) -> Feed:
    caches = {f"past_{index}": _floats(1, 12, past, 64) for index in range(12)}
    return {"ids": _ids(1, length), "mask": np.ones((1, past + length), np.int64), **caches}


def _pretrained(head: str, name: str, **options: Any) -> Any:
    import transformers

    return getattr(transformers, head).from_pretrained(name, attn_implementation="eager", **options)


_load_whisper = partial(_pretrained, "WhisperForConditionalGeneration")


def _load_detr(name: str) -> Any:
    """The checkpoint's backbone is timm's. transformers has the same ResNet under other names."""
    import safetensors.torch
    import transformers

    backbone = transformers.ResNetConfig(out_features=["stage4"])
    config = transformers.DetrConfig(backbone_config=backbone, num_labels=91)
    model = _pretrained("DetrForObjectDetection", name, config=config)
    weights = {}
    for key, tensor in safetensors.torch.load_file(_downloaded(name, "model.safetensors")).items():
        parts = r"conv_encoder\.model\.(?:layer(\d)\.(\d+)\.)?(conv|bn|downsample\.)(\d)\.(\w+)"
        if found := re.search(parts, key):
            stage, block, kind, number, field = found.groups()
            part = "shortcut" if kind == "downsample." else f"layer.{int(number) - 1}"
            place = (
                f"encoder.stages.{int(stage) - 1}.layers.{block}.{part}"
                if stage
                else "embedder.embedder"
            )
            module = "convolution" if kind == "conv" or number == "0" else "normalization"
            weights[f"{place}.{module}.{field}"] = tensor
    model.model.backbone.model.load_state_dict(weights)
    return model


def _export(
    name: str,
    load: Callable[[str], Any],
    call: Callable[..., Any],
    example: Feed,
    free_axes: dict[str, dict[int, str]],
    file: str = "model.onnx",
) -> Path:
    def make(path: Path) -> None:
        import torch

        model = load(name)

        class Wrapper(torch.nn.Module):  # type: ignore[misc]
            def __init__(self) -> None:
                super().__init__()
                self.model = model

            def forward(self, *tensors: torch.Tensor) -> Any:
                return call(self.model, *tensors)

        tensors = tuple(torch.from_numpy(array) for array in example.values())
        options = {"input_names": list(example), "dynamic_axes": free_axes, "opset_version": 17}
        torch.onnx.export(Wrapper().eval(), tensors, path, dynamo=False, **options)

    return made(name, file, make)


def _whisper_encoder() -> Path:
    def call(model: Any, features: Any) -> Any:
        return model.model.encoder(features)[0]

    example = {"features": _floats(1, 80, 3000)}
    return _export(
        "openai/whisper-tiny", _load_whisper, call, example, {"features": {0: "batch"}}, "e.onnx"
    )


def _whisper_decoder() -> Path:
    def call(model: Any, ids: Any, states: Any) -> Any:
        options = {"decoder_attention_mask": ids * 0 + 1, "use_cache": False}
        return model(decoder_input_ids=ids, encoder_outputs=(states,), **options).logits

    example = {"ids": _ids(1, 5), "states": _floats(1, 1500, 384)}
    axes = {"ids": {0: "batch", 1: "length"}, "states": {0: "batch"}}
    return _export("openai/whisper-tiny", _load_whisper, call, example, axes, "d.onnx")


def _gpt2() -> Path:
    def call(model: Any, ids: Any, mask: Any, *past: Any) -> Any:
        from transformers import DynamicCache

        cache = DynamicCache()
        for layer in range(len(past) // 2):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        positions = (mask.cumsum(1) - 1)[:, past[0].shape[2] :]
        output = model(ids, attention_mask=mask, position_ids=positions, past_key_values=cache)
        return output.logits, *(x for layer in cache.layers for x in (layer.keys, layer.values))

    example = _prompt(3, 5)
    axes = {name: {0: "batch", 2: "past"} for name in example}
    axes |= {"ids": {0: "batch", 1: "length"}, "mask": {0: "batch", 1: "total"}}
    return _export(
        "distilbert/distilgpt2", partial(_pretrained, "GPT2LMHeadModel"), call, example, axes
    )


def _detr() -> Path:
    def call(model: Any, pixels: Any) -> Any:
        output = model(pixels)
        return output.logits, output.pred_boxes

    example = {"pixels": _floats(1, 3, 256, 320)}
    axes = {"pixels": {0: "batch", 2: "height", 3: "width"}}
    return _export("facebook/detr-resnet-50", _load_detr, call, example, axes)


def _three_nodes() -> Path:
    def make(path: Path) -> None:
        import onnx

        text = (
            "g (float[n, 64] x) => (float[n, 64] y) { a = MatMul(x, w) b = Add(a, x) y = Relu(b) }"
        )
        model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : 17]> {text}')
        model.graph.initializer.append(onnx.numpy_helper.from_array(_floats(64, 64), "w"))
        onnx.save(model, path)

    return made("three-nodes", "model.onnx", make)


_MINILM = "Xenova/all-MiniLM-L6-v2"
_TEXTS: dict[str, Callable[[], Feed]] = {
    "16 tokens": partial(_text, 1, 16),
    "8 x 128 tokens": partial(_text, 8, 128),
}
_VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
CASES = {
    "three nodes": Case(_three_nodes, {"one row": lambda: {"x": _floats(1, 64)}}),
    "MiniLM": Case(partial(_downloaded, _MINILM, "onnx/model.onnx"), _TEXTS),
    "MiniLM quantised": Case(partial(_downloaded, _MINILM, "onnx/model_quantized.onnx"), _TEXTS),
    "Piper": Case(
        partial(_downloaded, "rhasspy/piper-voices", _VOICE),
        {"20 phonemes": partial(_phonemes, 20), "150 phonemes": partial(_phonemes, 150)},
    ),
    "Whisper encoder": Case(_whisper_encoder, {"30 s": lambda: {"features": _floats(1, 80, 3000)}}),
    "Whisper decoder": Case(
        _whisper_decoder,
        {"12 tokens": lambda: {"ids": _ids(1, 12), "states": _floats(1, 1500, 384)}},
    ),
    "DistilGPT2": Case(
        _gpt2,
        {
            "a prompt of 64": partial(_prompt, 64, 0),
            "1 token after 64": partial(_prompt, 1, 64),
            "1 token after 768": partial(_prompt, 1, 768),
        },
    ),
    "DETR": Case(_detr, {"480 x 640": lambda: {"pixels": _floats(1, 3, 480, 640)}}),
}


def relative_error(expected: Sequence[Array], found: Sequence[Array]) -> float:
    """The worst output's distance, over its norm."""
    pairs = zip(expected, found, strict=True)
    return max(float(np.linalg.norm(a - b) / np.linalg.norm(a)) for a, b in pairs)


def _start(runtime: str, name: str) -> Run:
    import onnxruntime

    import ingot

    case = CASES[name]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = CORES
    path = case.path()
    session = (
        ingot.Session(path) if runtime == "ingot" else onnxruntime.InferenceSession(path, options)
    )
    feeds = {title: make() for title, make in case.feeds.items()}
    # Only the last call's outputs travel back to be compared.
    return lambda calls: [
        outputs if is_last else [np.ones(1)]
        for title, is_last in calls
        for outputs in [session.run(None, feeds[title])]
    ]


def run() -> None:
    for name, case in CASES.items():
        count = 2000 if case.path().stat().st_size < 1 << 20 else 7
        contestants = [
            Contestant(r, "fp32", partial(_start, r, name)) for r in ("ONNX Runtime", "ingot")
        ]
        works = [
            Work(f"{name}, {title}", [(title, i == count - 1) for i in range(count)], False, "runs")
            for title in case.feeds
        ]
        race(contestants, works, relative_error, "distance")
