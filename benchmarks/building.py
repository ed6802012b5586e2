"""`ingot build` beside PyTorch's exporter with ONNX Runtime's tools, and the catalog's runs."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from benchmarks import data, peers, startup

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
# Each model's labelled data, and its precisions beside fp32.
CATALOG = {
    MINILM: ("similarity", ["fp16", "dynamic", "int8", "w8a16", "int4"]),
    "distilbert/distilbert-base-uncased-finetuned-sst-2-english": ("sentiment", ["dynamic"]),
    "dslim/bert-base-NER": ("entities", ["dynamic"]),
}
SOURCES = {"similarity": "STS-B dev", "sentiment": "SST-2 dev", "entities": "Universal NER EWT dev"}

# The faster of PyTorch's two exporters, with no network and no check of the result.
PEER = """
import logging, os, sys, warnings
os.environ |= {"HF_HUB_OFFLINE": "1", "HF_HUB_DISABLE_PROGRESS_BARS": "1"}
warnings.simplefilter("ignore")
logging.disable(logging.WARNING)
import torch, transformers
from onnxruntime.quantization import quantize_dynamic
from onnxruntime.transformers.optimizer import optimize_model
model = transformers.AutoModel.from_pretrained(sys.argv[1], attn_implementation="eager").eval()
names = ["input_ids", "attention_mask", "token_type_ids"]
class Encoder(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.model = model
    def forward(self, *inputs):
        return self.model(**dict(zip(names, inputs))).last_hidden_state
os.chdir(sys.argv[2])
torch.onnx.export(
    Encoder().eval(), tuple(torch.ones(1, 8, dtype=torch.int64) for _ in names), "export.onnx",
    input_names=names, output_names=["last_hidden_state"], opset_version=17, dynamo=False,
    dynamic_axes={name: {0: "batch", 1: "length"} for name in names})
optimize_model("export.onnx", "bert", model.config.num_attention_heads,
               model.config.hidden_size).save_model_to_file("optimized.onnx")
quantize_dynamic("optimized.onnx", "model.onnx", extra_options={"DefaultTensorType": 1})
"""


def _report(*arguments: object) -> Any:
    return json.loads(
        subprocess.check_output(["ingot", *map(str, arguments), "-q", "--format=json"])
    )


def _error(exact: str, built: str) -> float:
    """The mean of 1 - cosine between the embeddings that ONNX Runtime gets from two files."""
    import onnxruntime

    tokenizer = Tokenizer.from_file(hf_hub_download(MINILM, "tokenizer.json"))
    tokenizer.no_padding()
    sessions = [onnxruntime.InferenceSession(path) for path in (exact, built)]
    cosines = []
    for text in tokenizer.encode_batch(data.sentences()[:100]):
        feed = {key: np.array([getattr(text, field)]) for key, field in peers.FIELDS.items()}
        a, b = (session.run(None, feed)[0][0].mean(0) for session in sessions)
        cosines.append(a @ b / np.linalg.norm(a) / np.linalg.norm(b))
    return 1 - float(np.mean(cosines))


def run() -> None:
    """Whole processes, with the checkpoint already on disk; the median of three."""
    for file in ("config.json", "model.safetensors"):
        hf_hub_download(MINILM, file)
    peer, ours = "torch.onnx.export, ONNX Runtime", "ingot build"
    runs: dict[str, list[tuple[float, float]]] = {peer: [], ours: [], "ingot build, repeated": []}
    errors = {}
    for _ in range(3):
        with tempfile.TemporaryDirectory() as folder:
            build = ["ingot", "build", MINILM, "-q", "--precision", "dynamic"]
            build += ["-o", f"{folder}/ours", "--cache-dir", f"{folder}/cache"]
            commands = [[sys.executable, "-c", PEER, MINILM, folder], build, build]
            for each, command in zip(runs.values(), commands, strict=True):
                each.append(startup.seconds_and_megabytes(command))
            for tool, file in [(peer, "model.onnx"), (ours, "ours/model.onnx")]:
                errors[tool] = f"{_error(f'{folder}/export.onnx', f'{folder}/{file}'):12.4f}"
    medians = {tool: statistics.median_low(each) for tool, each in runs.items()}
    print(f"\n{MINILM} to dynamic int8")
    print(f"{'':34}{'seconds':>9}{'peak MB':>9}{'x faster':>10}{'1 - cosine':>12}")
    for tool, (seconds, peak) in medians.items():
        ratio = medians[peer][0] / seconds
        print(f"{tool:34}{seconds:9.3f}{peak:9.0f}{ratio:10.1f}{errors.get(tool, '')}")


def _validate(name: str, rows: Path, precision: str) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        flags = ["--calibration-data", rows] if precision in ("int8", "w8a16") else []
        _report("build", name, "-o", folder, "--no-cache", "--precision", precision, *flags)
        [result] = _report("eval", folder, "--data", rows)["models"]
    metric, value = next(iter(result["metrics"].items()))
    print(
        f"{name:60}{precision:9}{result['bytes'] / 1e6:7.1f} MB  {metric} {value:.4f}", flush=True
    )
    return metric, {"precision": precision, "bytes": result["bytes"], "value": round(value, 4)}


def catalog() -> None:
    """Builds and scores each model with the defaults, and writes what `ingot catalog` prints."""
    if not (folder := os.environ.get("INGOT_DATA")):
        print("\nThe catalog needs the labelled data that INGOT_DATA names.")
        return
    entries = []
    for name, (file, precisions) in CATALOG.items():
        path = Path(folder, f"{file}.jsonl")
        metrics, builds = zip(
            *(_validate(name, path, each) for each in ["fp32", *precisions]), strict=True
        )
        described = _report("inspect", name)
        entry = {key: described[key] for key in ("model", "task", "family")}
        entries.append(entry | {"metric": metrics[0], "data": SOURCES[file], "precisions": builds})
    header = Path(__file__).parents[1] / "src/toolchain/catalog_entries.h"
    start, end = header.read_text().split('R"(')[0], header.read_text().split(')"')[-1]
    header.write_text(f'{start}R"({json.dumps(entries, indent=1)})"{end}')
