"""ONNX files from many exporters, and inputs for them."""

import re
import subprocess
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import exports, models
from benchmarks.peers import Array
from benchmarks.store import conda_environment, made

Feed = dict[str, Array]

# A name with a tag has published weights. Seeded ones get statistics that keep the signal alive.
TIMM_EXPORT = """
import sys, timm, torch
name, path = sys.argv[1:]
torch.manual_seed(0)
pixels = torch.randn(4, 3, 224, 224)
model = timm.create_model(name, pretrained="." in name, exportable=True)
if "." not in name:
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            torch.nn.init.uniform_(module.weight, 0.5, 1)
    torch.optim.swa_utils.update_bn([pixels], model)
torch.onnx.export(model.eval(), (pixels,), path, input_names=["pixels"], opset_version=17,
                  dynamic_axes={"pixels": {0: "batch"}}, dynamo=False)
"""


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


def _pixels(batch: int) -> Feed:
    return {"pixels": _floats(batch, 3, exports.IMAGE_SIDE, exports.IMAGE_SIDE)}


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
    free_axes: exports.Axes,
    file: str = "model.onnx",
) -> Path:
    return made(name, file, lambda path: exports.export(load(name), call, example, free_axes, path))


def _timm(name: str) -> Path:
    def make(path: Path) -> None:
        python = conda_environment("timm") / "bin/python"
        subprocess.run([python, "-c", TIMM_EXPORT, name, path], check=True)

    return made(f"timm/{name}", "model.onnx", make)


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


def _gpt2_in_4_bits() -> Path:
    def make(path: Path) -> None:
        import onnx
        from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer

        quantizer = MatMulNBitsQuantizer(onnx.load(_gpt2()), block_size=32, is_symmetric=True)
        quantizer.process()
        quantizer.model.save_model_to_file(str(path))

    return made("distilbert/distilgpt2", "q4.onnx", make)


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


Feeds = dict[str, Callable[[], Feed]]
_MINILM = partial(_downloaded, models.MINILM_EXPORT)
_TEXTS: Feeds = {"1x16": partial(_text, 1, 16), "8x128": partial(_text, 8, 128)}
_MORE_TEXTS: Feeds = {"1x4": partial(_text, 1, 4), "32x20": partial(_text, 32, 20), **_TEXTS}
_IMAGE: Feeds = {"1": partial(_pixels, 1)}
_IMAGES: Feeds = {**_IMAGE, "8": partial(_pixels, 8)}
_PROMPTS: Feeds = {
    f"{n}-after-{past}": partial(_prompt, n, past) for n, past in [(64, 0), (1, 64), (1, 768)]
}
_VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
# A feed is named for its size: texts by tokens, images, phonemes, seconds or new and past tokens.
CASES = {
    "three-nodes": Case(_three_nodes, {"1": lambda: {"x": _floats(1, 64)}}),
    "minilm": Case(partial(_MINILM, "onnx/model.onnx"), _MORE_TEXTS),
    "minilm-quantised": Case(partial(_MINILM, "onnx/model_quantized.onnx"), _TEXTS),
    "minilm-dynamo": Case(partial(exports.text_model, models.MINILM, "sdpa", dynamo=True), _TEXTS),
    "bert": Case(partial(exports.text_model, models.BERT, "eager"), _TEXTS),
    "odd": Case(partial(exports.text_model, models.ODD, "sdpa"), {"3x77": partial(_text, 3, 77)}),
    "piper": Case(
        partial(_downloaded, "rhasspy/piper-voices", _VOICE),
        {"20": partial(_phonemes, 20), "150": partial(_phonemes, 150)},
    ),
    "whisper-encoder": Case(_whisper_encoder, {"30": lambda: {"features": _floats(1, 80, 3000)}}),
    "whisper-decoder": Case(
        _whisper_decoder, {"12": lambda: {"ids": _ids(1, 12), "states": _floats(1, 1500, 384)}}
    ),
    "gpt2": Case(_gpt2, _PROMPTS),
    "gpt2-4-bit": Case(_gpt2_in_4_bits, _PROMPTS),
    "detr": Case(_detr, {"480x640": lambda: {"pixels": _floats(1, 3, 480, 640)}}),
    "resnet50": Case(partial(exports.image_model, models.RESNET, "eager", any_batch=True), _IMAGE),
    "swin": Case(partial(exports.image_model, models.SWIN, "eager"), _IMAGE),
    "convnext": Case(partial(exports.image_model, models.CONVNEXT, "eager"), _IMAGE),
    "timm-resnet18": Case(partial(_timm, "resnet18.a1_in1k"), _IMAGE),
    "timm-mobilenetv2": Case(partial(_timm, "mobilenetv2_100"), _IMAGES),
    "timm-efficientnet": Case(partial(_timm, "efficientnet_b0"), _IMAGE),
    "timm-regnety": Case(partial(_timm, "regnety_008"), _IMAGES),
}
