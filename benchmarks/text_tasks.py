"""A text task through ingot's Python API, beside the peers on an export of the same model."""

import multiprocessing
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import data, peer_models, peers
from benchmarks.peers import Array
from benchmarks.race import Contestant, Run, Work, race

EVERY_PEER = [
    ("ONNX Runtime", "fp32"),
    ("OpenVINO", "fp32"),
    ("OpenVINO", "bf16"),
    ("ONNX Runtime", "int8"),
    ("OpenVINO", "int8"),
]
FP32_PEERS = EVERY_PEER[:2]


@dataclass(frozen=True)
class Task:
    model: str
    name: str
    head: str
    # Both give an array for each input, in the same form.
    ours: Callable[[Any, Sequence[Any]], Any]
    theirs: Callable[[Array, Any], Array]
    most_tokens: int = 512


def _start_ingot(task: Task, compute: str) -> Run:
    import ingot

    return partial(task.ours, ingot.load(task.model, task.name, compute=compute))


def _prepare(task: Task, runtime: str, precision: str, bulk: bool) -> tuple[Path, str]:
    import transformers

    import ingot

    ingot.load(task.model, task.name, compute="int8" if precision == "int8" else "int16")
    make = peer_models.for_openvino if runtime == "OpenVINO" else peer_models.for_onnxruntime
    tokenizer = transformers.AutoTokenizer.from_pretrained(task.model).backend_tokenizer
    tokenizer.no_padding()
    tokenizer.enable_truncation(task.most_tokens)
    return make(task.model, task.head, precision, bulk), tokenizer.to_str()


def _start_peer(
    task: Task, runtime: str, precision: str, bulk: bool, path: Path, tokenizer: str
) -> Run:
    from tokenizers import Tokenizer

    inputs, infer = peers.RUNTIMES[runtime](path, precision, bulk)
    return partial(peers.Pipeline(Tokenizer.from_str(tokenizer), inputs, infer), finish=task.theirs)


def compare(
    task: Task,
    works: list[Work],
    rivals: list[tuple[str, str]],
    error: Callable[[Array, Array], float],
    error_name: str,
    computes: list[str],
) -> None:
    if "avx512_bf16" not in Path("/proc/cpuinfo").read_text():
        rivals = [rival for rival in rivals if rival[1] != "bf16"]
    for bulk in sorted({work.bulk for work in works}, reverse=True):
        # Exporting and compiling happen elsewhere, so that they count in nobody's memory.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as workshop:
            files = [workshop.submit(_prepare, task, *rival, bulk).result() for rival in rivals]
        contestants = [
            Contestant(*rival, partial(_start_peer, task, *rival, bulk, *file))
            for rival, file in zip(rivals, files, strict=True)
        ] + [
            Contestant("ingot", compute, partial(_start_ingot, task, compute))
            for compute in computes
        ]
        race(contestants, [work for work in works if work.bulk == bulk], error, error_name)


def _embed(model: Any, texts: Sequence[str]) -> Any:
    return model.embed(texts, normalize=True)


def _pool(states: Array, encoding: Any) -> Array:
    total: Array = states.sum(0)
    return total / np.sqrt(total @ total)  # type: ignore[no-any-return]


def cosine_distance(a: Array, b: Array) -> float:
    a, b = a.astype(np.float64), b.astype(np.float64)
    return float(1 - a @ b / np.sqrt((a @ a) * (b @ b)))


def embedding(model: str, most_tokens: int, every: int) -> None:
    """A larger model gets only one text in `every`."""
    works = [
        Work(f"{model}: passages", data.passages()[::every]),
        Work(f"{model}: sentences", data.sentences()[::every]),
        Work(f"{model}: one short query", data.queries()[:: 2 * every], bulk=False),
    ]
    task = Task(model, "feature-extraction", "AutoModel", _embed, _pool, most_tokens)
    compare(task, works, EVERY_PEER, cosine_distance, "worst 1-cos", ["int16", "int8"])
