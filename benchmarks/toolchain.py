"""`ingot build` beside PyTorch's and ONNX Runtime's tools, and `ingot export` beside IREE's."""

import sys
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from benchmarks import data, errors, peer_models, peers, processes
from benchmarks.contest import Contest, Work
from benchmarks.models import MINILM
from benchmarks.processes import FOLDER
from benchmarks.raw_graphs import CASES
from benchmarks.results import OURS
from benchmarks.store import made
from benchmarks.tasks import TASKS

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


def _embeddings(graph: Path) -> Any:
    """Those that ONNX Runtime gets for 100 sentences, end to end."""
    tokenizer = Tokenizer.from_file(str(peer_models.tokenizer(MINILM)))
    pipeline = peers.Pipeline(tokenizer, *peers.onnxruntime(graph, "fp32", bulk=True))
    vectors = [pipeline([text], TASKS[MINILM.task].theirs)[0] for text in data.sentences()[:100]]
    return np.concatenate(vectors)


def _built(folder: Path) -> Any:
    return _embeddings(next(folder.rglob("model.onnx")))


def building() -> Contest:
    """From MiniLM's checkpoint to dynamic int8. Only ingot checks its result."""
    build = ["ingot", "build", MINILM.name, "-q", "--precision=dynamic", f"--output={FOLDER}/built"]
    cache = made(MINILM.name, "build-cache", Path.mkdir)
    peer = [sys.executable, "-c", PEER, MINILM.name, FOLDER]
    contestants = [
        processes.contestant("PyTorch, ONNX Runtime", "int8", peer, _built),
        processes.contestant(OURS, "int8", [*build, f"--cache-dir={FOLDER}/cache"], _built),
        processes.contestant(OURS, "cached", [*build, f"--cache-dir={cache}"], _built),
    ]
    expected = [_embeddings(CASES["minilm"].path())]
    return Contest(contestants, Work(range(1), unit="runs"), errors.cosine_distance, expected)


def importing(case: str) -> Contest:
    """From ONNX to MLIR."""
    arguments = [CASES[case].path(), "--opset-version", "17", "-o", f"{FOLDER}/model.mlir"]
    peer = [sys.executable, "-m", "iree.compiler.tools.import_onnx"]
    contestants = [
        processes.contestant("iree-import-onnx", "exact", [*peer, *arguments]),
        processes.contestant(OURS, "exact", ["ingot", "export", "-q", *arguments]),
    ]
    return Contest(contestants, Work(range(1), unit="runs"))
