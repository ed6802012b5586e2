"""The arithmetic and the reading that some work needs, as the model defines it.

Only matrix products and convolutions count, in their plain form. An engine that skips unused rows
or saves multiplications can therefore pass the machine's peak.
"""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.peers import CORES, Array
from benchmarks.store import digest, made

BYTES = {"fp32": 4, "int16": 2, "int8": 1}
GATED_FAMILIES = {"modernbert", "nomic_bert", "qwen3", "openai_privacy_filter"}


@dataclass(frozen=True)
class Cost:
    operations: float
    # How many a call reads.
    weights: int
    calls: int = 1
    # If the model's file sets it.
    precision: str = ""

    def times(self, count: int, bulk: bool) -> "Cost":
        return Cost(count * self.operations, self.weights, 1 if bulk else count, self.precision)

    def fitting(self, seconds: float) -> float:
        """Roughly how often an fp32 peer does this work in that time."""
        arithmetic, reading = self.operations / 200e9, self.calls * 4 * self.weights / 20e9
        return seconds * CORES / max(arithmetic, reading)


def of_texts(source: str, lengths: Sequence[int], bulk: bool, is_causal: bool = False) -> Cost:
    """Of the layers of a transformer, on texts with those numbers of tokens."""
    from transformers import AutoConfig

    config = AutoConfig.from_pretrained(source).to_dict()
    width = config.get("hidden_size") or config["dim"]
    layers = config.get("num_hidden_layers") or config["n_layers"]
    heads = config.get("num_attention_heads") or config["n_heads"]
    head_size = config.get("head_dim") or width // heads
    inner = config.get("intermediate_size") or config["hidden_dim"]
    inner *= config.get("num_experts_per_tok", 1)
    columns = 2 * head_size * (heads + config.get("num_key_value_heads", heads))
    columns += inner * (3 if config["model_type"] in GATED_FAMILIES else 2)
    weights = layers * width * columns

    tokens = np.array(lengths, float)
    window = config.get("local_attention") or 2 * (config.get("sliding_window") or math.inf)
    full_layers = (config.get("layer_types") or []).count("full_attention")
    seen = full_layers * tokens + (layers - full_layers) * np.minimum(tokens, window)
    attention = 2 * heads * head_size * seen / (2 if is_causal else 1)
    return Cost(float(2 * tokens @ (weights + attention)), weights, 1 if bulk else len(lengths))


def _traced_nodes(graph: Path, feed: dict[str, Array], folder: Path) -> list[dict[str, Any]]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    # The shapes of packed weights are not traced.
    options.add_session_config_entry("session.disable_prepacking", "1")
    options.enable_profiling, options.profile_file_prefix = True, str(folder / "trace")
    session = onnxruntime.InferenceSession(graph, options)
    session.run(None, feed)
    trace = Path(session.end_profiling())
    events = json.loads(trace.read_text())
    trace.unlink()
    return [event["args"] for event in events if event["name"].endswith("_kernel_time")]


def _count(nodes: list[dict[str, Any]]) -> Cost:
    operations, weights, precision = 0, 0, ""
    for node in nodes:
        kind = node["op_name"]
        if kind not in ("MatMul", "MatMulInteger", "Gemm", "Conv", "ConvTranspose"):
            continue
        ports = [*node["input_type_shape"][:2], node["output_type_shape"][0]]
        x, w, y = (shape for port in ports for shape in port.values())
        depth = math.prod(w[1:]) if kind.startswith("Conv") else x[-1]
        operations += 2 * math.prod(x if kind == "ConvTranspose" else y) * depth
        weights += math.prod(w)
        precision = "int8" if kind == "MatMulInteger" else precision
    return Cost(operations, weights, precision=precision)


def of_graph(graph: Path, feed: dict[str, Array]) -> Cost:
    """Of one run, from the shapes that ONNX Runtime traces."""

    def make(path: Path) -> None:
        path.write_text(json.dumps(vars(_count(_traced_nodes(graph, feed, path.parent)))))

    key = digest([graph, [array.shape for array in feed.values()]])
    return Cost(**json.loads(made("costs", f"{key}.json", make).read_text()))
