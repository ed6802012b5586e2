"""Writes the first inputs and words of each fuzz target, and the server's models, to a folder."""

import base64
import contextlib
import copy
import hashlib
import io
import json
import re
import struct
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import pytest
import safetensors.torch
import tokenizers
import torch
from onnx import helper, numpy_helper
from PIL import Image
from tokenizers import decoders, normalizers, pre_tokenizers, trainers

import ingot
import served_models
import test_onnxruntime_operators
import test_tokenizers
import text_graphs
import tiny_filter
import tiny_image_models
import tiny_models

ROOT = Path(__file__).parents[2]
LARGEST = 24_000
# Every graph that these give to a Session becomes a seed.
GRAPH_TESTS = "control_flow convolutions fusions onnxruntime_operators quantised_graphs"
GRAPH_TESTS += " random_graphs rare_operators session"
# The string literals of these are a target's words.
ROOMS = {
    "folder": ["models/*", "tasks/*", "hub/manifest.cc", "image/*", "toolchain/config.cc"],
    "compiled": ["ops/*", "compile/*"],
    "tokenizer": ["text/*"],
    "safetensors": ["models/checkpoint.cc"],
    "http": ["serve/*"],
}


def with_feed(model, feed):
    """The inputs' values become their initializers, which is how the target takes them."""
    for name, value in feed.items():
        if isinstance(value, np.ndarray):
            with contextlib.suppress(Exception):
                model.graph.initializer.append(numpy_helper.from_array(value, name))
    used = model.SerializeToString()
    for tensor in list(model.graph.initializer):
        if used.count(tensor.name.encode()) == 1:
            model.graph.initializer.remove(tensor)
    return model.SerializeToString()


def tested_graphs():
    found = {}

    class Recording(ingot.Session):
        def __init__(self, source, *arguments, **options):
            super().__init__(source, *arguments, **options)
            self.source = source

        def run(self, names, feed, *arguments):
            results = super().run(names, feed, *arguments)
            if isinstance(self.source, bytes) and self.source not in found:
                found[self.source] = with_feed(onnx.load_from_string(self.source), feed)
            return results

    ingot.Session = Recording
    files = [str(ROOT / f"tests/python/test_{name}.py") for name in GRAPH_TESTS.split()]
    assert pytest.main(["--quiet", *files]) == 0
    return list(found.values())


def node_tests():
    for case in text_graphs.NODE_TESTS:
        model = onnx.load(case / "model.onnx")
        has_tensors = all(port.type.HasField("tensor_type") for port in model.graph.input)
        values = text_graphs.stored_tensors(case, "input") if has_tensors else []
        if "expanded" not in case.name:
            names = [port.name for port in model.graph.input]
            yield with_feed(model, dict(zip(names, values, strict=False)))


def stored_forms():
    model = text_graphs.parse("g (float[2] x) => (float[2] y) { a = Add(x, w) y = Add(a, s) }")
    model.graph.sparse_initializer.append(
        helper.make_sparse_tensor(
            numpy_helper.from_array(np.float32([1]), "s"),
            numpy_helper.from_array(np.int64([1])),
            [2],
        )
    )
    weights = model.graph.initializer.add(name="w", data_type=1, dims=[2], data_location=1)
    for key, value in {"location": "model.onnx", "offset": "4", "length": "8"}.items():
        weights.external_data.add(key=key, value=value)
    yield model.SerializeToString()


def experts():
    """Those of the tests are too large."""
    for kind, bits in [("MoE", 0), ("QMoE", 4), ("QMoE", 8)]:
        inputs = [text_graphs.noise(1, 3, 32), text_graphs.noise(3, 2)]
        for columns in (64, 32):
            stored = np.ones((2, columns, 4 * bits or 32), "u1" if bits else "f2")
            steps = [np.ones((2, columns, 1), "f4")] if bits else []
            inputs += [stored, *steps, text_graphs.noise(2, columns)]
        options = test_onnxruntime_operators.GATE | {"expert_weight_bits": bits}
        model, feed = test_onnxruntime_operators.build(
            f"com.microsoft.{kind}", inputs, [0, 1], **options
        )
        yield with_feed(onnx.load_from_string(model), feed)


def without_feed(seed):
    """So that compiling does not fold the whole graph away."""
    model = onnx.load_from_string(seed)
    for tensor in list(model.graph.initializer):
        if any(port.name == tensor.name for port in model.graph.input):
            model.graph.initializer.remove(tensor)
    return model.SerializeToString()


def described(folder):
    """As WriteModel() takes it."""
    files = {path.name: json.loads(path.read_text()) for path in folder.glob("*config.json")}
    weights = safetensors.torch.load_file(folder / "model.safetensors")
    return files | {"model.safetensors": {name: list(x.shape) for name, x in weights.items()}}


def checkpoints():
    sizes = {"hidden_size": 8, "num_attention_heads": 2, "num_hidden_layers": 1}
    for family in tiny_models.FAMILIES:
        for head in tiny_models.heads_of(family):
            with tempfile.TemporaryDirectory() as folder:
                model = tiny_models.build(family, head, vocab_size=11, **sizes)
                model.save_pretrained(folder)
                yield described(Path(folder)) | {"tokenizer_config.json": {"model_max_length": 12}}
    for family in tiny_image_models.FAMILIES:
        with tempfile.TemporaryDirectory() as folder:
            tiny_image_models.save(family, "ForImageClassification", folder)
            files = described(Path(folder))
            if max(map(np.prod, files["model.safetensors"].values())) <= 1 << 14:
                yield files


def folders():
    models = list(checkpoints())
    yield from models
    graph = {"onnx/model.onnx": "", "tokenizer_config.json": {"model_max_length": 12}}
    head = {"output": "logits", "activation": "sigmoid", "labels": ["a", "b"], "threshold": 0.1}
    schema = {"models": {"onnx": {"path": "onnx/model.onnx"}}, "outputs": [{"name": "logits"}]}
    entries = [
        {"model": "onnx/model.onnx", "decode": [head], "tokenizer_kwargs": {"max_length": 9}},
        {"files": ["schema.json", "contract.py"], "tokenizer_dir": "."},
        {"inline_schema": schema, "recommended_allow_patterns": ["*.txt"]},
    ]
    for entry in entries:
        manifest = {"pipeline_task": "text-classification", "runtimes": {"onnx": entry}}
        labels = {"id2label": {"0": "a", "1": "b"}}
        yield graph | {
            "artifact_manifest.json": manifest,
            "schema.json": schema,
            "config.json": labels,
        }
    kinds = ["Transformer", "Pooling", "Dense", "Normalize"]
    modules = [{"type": f"sentence_transformers.models.{kind}", "path": kind} for kind in kinds]
    modules[0]["path"] = ""
    yield graph | {
        "modules.json": modules,
        "Pooling/config.json": {"pooling_mode": ["mean", "cls"], "include_prompt": False},
        "Dense/config.json": {"activation_function": "torch.nn.Tanh"},
        "Dense/model.safetensors": {"linear.weight": [3, 8], "linear.bias": [3]},
        "sentence_bert_config.json": {"max_seq_length": 9, "do_lower_case": True},
        "config_sentence_transformers.json": {"prompts": {"query": "a "}, "truncate_dim": 2},
    }
    sharded = copy.deepcopy(models[0])
    sharded["part.safetensors"] = sharded.pop("model.safetensors")
    yield sharded | {"model.safetensors.index.json": {"weight_map": {"a": "part.safetensors"}}}
    moves = "background_stay background_to_start inside_to_continue inside_to_end end_to_background"
    biases = tiny_filter.calibration(dict.fromkeys([*moves.split(), "end_to_start"], 0.5))
    tagger = next(m for m in reversed(models) if "sliding_window" in m["config.json"])
    labels = {"id2label": dict(enumerate(["O", "B-a", "I-a", "E-a", "S-a"]))}
    yield tagger | {
        "config.json": tagger["config.json"] | labels,
        "viterbi_calibration.json": json.loads(biases),
    }


def build_configs():
    tensor = {"name": "x", "dtype": "int64", "shape": [1, "n"], "value_range": [0, 9]}
    quant = {"mode": "static", "calibration_data": "a.txt", "max_drop": "1%", "samples": 4}
    for config in [
        {"format_version": 1, "precision": "int4", "quant": {"block_size": 32}, "compile": {}},
        {"export": {"input_tensors": [tensor], "dynamic_axes": {"x": {"0": "n"}}}, "optim": None},
        {"quant": quant, "eval": {"dataset": {"path": "a.csv", "columns": {"text": "a"}}}},
    ]:
        yield {"build.json": config}


def tokenizer_files():
    text = "The dog's 12 dogs, <s> é\u0301 ﬁ 这家 🙂\n  İt ba."
    # A map that turns "a" into "b", as a double array.
    units = [0] * 256
    units[0], units[97 ^ 1], units[97] = 1 << 10, 97 | 0x100 | 1 << 10, 1 << 31
    charsmap = base64.b64encode(struct.pack("<257I", 1024, *units) + b"b\0").decode()
    made = [tokenizers.Tokenizer.from_str(tiny_filter.tokenizer().backend_tokenizer.to_str())]
    models = tokenizers.models
    for model, trainer in [
        (models.WordPiece(unk_token="<unk>"), trainers.WordPieceTrainer),
        (models.BPE(unk_token="<unk>", byte_fallback=True), trainers.BpeTrainer),
        (models.Unigram(), lambda **more: trainers.UnigramTrainer(unk_token="<unk>", **more)),
    ]:
        made.append(tokenizers.Tokenizer(model))
        made[-1].pre_tokenizer = pre_tokenizers.Metaspace()
        specials = ["<unk>", "<s>", "<0x0A>"]
        training = trainer(vocab_size=45, special_tokens=specials, show_progress=False)
        made[-1].train_from_iterator([text[:-9]], training)
    fallback = [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Strip(" ", 1, 0)]
    components = [
        *test_tokenizers.COMPONENTS,
        ("normalizer", normalizers.Precompiled(base64.b64decode(charsmap))),
        ("post_processor", tokenizers.processors.RobertaProcessing(("<s>", 1), ("<unk>", 0))),
        ("decoder", decoders.Sequence([*fallback, decoders.Fuse()])),
        *[("decoder", kind()) for kind in (decoders.Metaspace, decoders.WordPiece)],
    ]
    config = {
        "added_tokens_decoder": {"70": {"content": "dog", "lstrip": True}},
        "cls_token": "<s>",
    }
    for number, (stage, component) in enumerate(components * 2):
        tokenizer = copy.deepcopy(made[(number + number // len(components)) % len(made)])
        setattr(tokenizer, stage, component)
        yield {"tokenizer.json": json.loads(tokenizer.to_str()), "config": config, "text": text}
    yield {"vocab.txt": "\n".join(tiny_models.vocabulary()), "config": config, "text": text}


def safetensors_files():
    for dtype in [torch.float64, torch.float32, torch.float16, torch.bfloat16, torch.int64]:
        tensors = {"a": torch.ones(2, 3), "b": torch.ones(()), "c": torch.ones(0, 4)}
        yield safetensors.torch.save({k: x.to(dtype) for k, x in tensors.items()}, {"format": "pt"})


def data_files():
    def saved(save, *arrays):
        file = io.BytesIO()
        save(file, *arrays)
        return file.getvalue()

    arrays = [
        np.ones((2, 3), "f4").T,
        np.array([["a", "é🙂"], ["", "b"]]).T,
        np.int64(1),
        np.ones(0),
    ]
    yield from (saved(np.save, array) for array in [*arrays, np.array([True])])
    yield from (saved(save, *arrays) for save in (np.savez, np.savez_compressed))
    picture = tiny_image_models.photograph().resize((9, 7))
    exif = Image.Exif()
    exif[0x112] = 6
    for kind, modes in {"JPEG": "RGB L CMYK", "PNG": "RGBA P I;16", "WEBP": "RGB RGBA"}.items():
        for mode in modes.split():
            image = picture.convert("L" if mode == "I;16" else mode).convert(mode)
            yield tiny_image_models.encoded(image, kind, exif=exif, progressive=mode == "L")
    tables = [
        '\ufeffsep=;\r\nid;Text\r\n1;"a ""b""\n c"\r\n;\r\n2; é\r\n',
        'text,n\r"a\tb",2\rc',
        '{"text": "a\\u00e9", "n": [1, {"b": null}]}\n\n{"text": 2}\n',
        '[{"text": "a", "n": [1]},\n "b", 3]',
        "A title\n\ntext,n\na,1\n",
    ]
    yield from (bytes([choice]) + text.encode() for choice in range(0, 48, 3) for text in tables)


def requests(image):
    cut = {"truncate": True, "truncation_direction": "left"}
    ranking = {"query": "a", "documents": ["the dog", {"text": "é"}], "top_n": 1}
    tensors = [
        {"name": "x", "datatype": "FP32", "shape": [1, 2], "data": [[1, 2]]},
        {"name": "big", "datatype": "INT64", "shape": [1], "data": [5]},
        {"name": "words", "datatype": "BYTES", "shape": [1], "data": ["a"]},
        {"name": "flags", "datatype": "BOOL", "shape": [2], "data": [True, False]},
        {"name": "half", "datatype": "FP16", "shape": [1], "data": [0.5]},
    ]
    binary = copy.deepcopy(tensors)
    for tensor, size in [(binary[0], 8), (binary[2], 5)]:
        tensor["parameters"] = {"binary_data_size": size}
        del tensor["data"]
    text = {"name": "text", "datatype": "BYTES", "shape": [1], "data": ["a"]}
    question = {"question": "a", "context": "the dog"}
    posts = [
        (
            "embed/v1/embeddings",
            {"input": ["a", "b"], "encoding_format": "base64", "dimensions": 4},
        ),
        ("embed/v1/embeddings", {"input": [[5, 6]], "model": "embed"}),
        ("embed/embed", {"inputs": ["a", [5]], "normalize": False, "prompt_name": "query"} | cut),
        ("embed/embed_all", {"inputs": "a"}),
        ("embed/similarity", {"inputs": {"source_sentence": "a", "sentences": ["b"]}}),
        ("embed/tokenize", {"inputs": ["é dog"], "add_special_tokens": True}),
        ("embed/decode", {"ids": [[5, 6]], "skip_special_tokens": True}),
        ("embed", {"inputs": "a", "parameters": {"normalize": True}}),
        ("rank/rerank", {"query": "a", "texts": ["b"], "return_text": True} | cut),
        ("rank/v1/rerank", ranking | {"return_documents": True, "rank_fields": ["text"]}),
        ("rank/v2/rerank", ranking | {"max_tokens_per_doc": 2}),
        ("mood/predict", {"inputs": [["a", "b"]], "raw_scores": True}),
        ("mood/invocations", {"inputs": "a"}),
        ("mood", {"inputs": [{"text": "a", "text_pair": "b"}], "parameters": {"top_k": 2}}),
        ("nli", {"inputs": "a", "parameters": {"candidate_labels": ["b"], "multi_label": True}}),
        ("names", {"inputs": "🙂 dog", "parameters": {"aggregation_strategy": "max", "stride": 2}}),
        ("names/predict", {"text": "🙂 dog", "metadata": {"a": [1]}, "offsets": "utf16"}),
        ("mood/predict_async", {"text": "a"}),
        ("answer", {"inputs": question, "parameters": {"max_answer_len": 2, "doc_stride": 2}}),
        ("mask", {"inputs": "a [MASK]", "parameters": {"top_k": 2}}),
        ("image", {"inputs": base64.b64encode(image).decode(), "parameters": {"top_k": 2}}),
    ]
    for path, body in posts:
        yield f"POST /models/{path}\0{json.dumps(body)}".encode()
    for model, body, rest in [
        ("tensors", {"inputs": tensors, "outputs": [{"name": "same"}], "id": "a"}, b""),
        ("embed", {"inputs": [text]}, b""),
        (
            "tensors",
            {"inputs": binary, "parameters": {"binary_data_output": True}},
            b"12345678\1\0\0\0a",
        ),
    ]:
        yield f"POST /v2/models/{model}/infer\0{json.dumps(body)}\0".encode() + rest
    yield b"POST /models/image\r\ncontent-type: image/png\0\0" + image
    gets = "models/embed/info v2/models/tensors status request_status?request_id=a%20 list_results"
    for path in [*gets.split(), "metrics", "openapi.json", "v1/models"]:
        yield f"GET /{path}\r\norigin: http://localhost\r\nauthorization: Bearer a\0".encode()


def main(folder):
    served_models.Models(folder / "models")
    graphs = [*tested_graphs(), *experts()]
    models = list(folders())
    seeds = {
        "onnx": [*graphs, *node_tests(), *stored_forms()],
        "folder": [*models, *build_configs()],
        "compiled": [*models[::3], *models[-8:], *map(without_feed, graphs)],
        "tokenizer": tokenizer_files(),
        "safetensors": safetensors_files(),
        "data": data_files(),
        "http": requests(tiny_image_models.encoded(Image.new("RGB", (2, 2)), "PNG")),
    }
    for target, inputs in seeds.items():
        (folder / target).mkdir()
        for seed in inputs:
            content = seed if isinstance(seed, bytes) else json.dumps(seed).encode()
            if len(content) <= LARGEST:
                (folder / target / hashlib.sha1(content).hexdigest()).write_bytes(content)
        sources = [file for room in ROOMS.get(target, []) for file in ROOT.glob(f"src/{room}")]
        text = "".join(file.read_text() for file in sources)
        words = {*re.findall(r'"(?:/\w+)*/?([\w.-]+)"', text)}
        (folder / f"{target}.words").write_text("\n".join(sorted(words)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
