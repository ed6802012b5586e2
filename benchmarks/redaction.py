"""The privacy filter: its 8-bit graph beside ONNX Runtime, and its checkpoint beside transformers.

INGOT_PRIVACY_FILTER may name a folder with the 8-bit graph, in place of the hub's.
"""

import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download, snapshot_download
from tokenizers import Tokenizer

from benchmarks import costs, data, errors, peers, processes, sessions
from benchmarks.contest import Contest, Contestant, Player, Work
from benchmarks.results import OURS
from benchmarks.store import digest, made
from benchmarks.timing import timed

NAME = "openai/privacy-filter"
GRAPH = "onnx/model_quantized.onnx"
# ONNX Runtime holds a full score matrix, so it is not given a longer text.
LONGEST_FOR_PEER = 2048
PEER_START = """
import sys, numpy, onnxruntime, tokenizers
ids = numpy.array([tokenizers.Tokenizer.from_file(sys.argv[2]).encode(sys.argv[3]).ids])
feed = {"input_ids": ids, "attention_mask": ids * 0 + 1}
print(onnxruntime.InferenceSession(sys.argv[1]).run(None, feed)[0].argmax(-1))
"""


def model_folder() -> str:
    patterns = ["*.json", f"{GRAPH}*"]
    return os.environ.get("INGOT_PRIVACY_FILTER") or snapshot_download(
        NAME, allow_patterns=patterns
    )


def _start_ingot(model: str, runtime: str, compute: str) -> Player:
    import ingot

    return timed(ingot.load(model, runtime=runtime, compute=compute).redact)


def _ours(model: str, runtime: str, compute: str) -> Contestant:
    """Compiles it first."""
    _start_ingot(model, runtime, compute)
    return Contestant(OURS, compute, _start_ingot, (model, runtime, compute))


def _labels(logits: peers.Array, encoding: Any) -> peers.Array:
    labels: peers.Array = logits.argmax(-1)
    return labels


def _start_onnxruntime(folder: str, bulk: bool, tokens_per_batch: int) -> Player:
    tokenizer = Tokenizer.from_file(f"{folder}/tokenizer.json")
    inputs, infer = peers.onnxruntime(Path(folder, GRAPH), "int8", bulk)
    pipeline = peers.Pipeline(tokenizer, inputs, infer, tokens_per_batch, bulk)
    return timed(partial(pipeline, finish=_labels))


def _start_transformers() -> Player:
    import torch
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(NAME)
    model = transformers.AutoModelForTokenClassification.from_pretrained(NAME, dtype=torch.float32)

    def run(texts: Sequence[str]) -> list[Any]:
        ordered, labels = sorted(texts, key=len), []
        with torch.inference_mode():
            for first in range(0, len(texts), 64):
                batch = tokenizer(ordered[first : first + 64], padding=True, return_tensors="pt")
                labels.extend(model(**batch).logits.argmax(-1).tolist())
        return labels

    return timed(run)


def _tokenizer() -> Any:
    return Tokenizer.from_file(hf_hub_download(NAME, "tokenizer.json"))


def _short_texts() -> list[str]:
    return [row["text"] for row in data.records("personal-data")] or data.sentences()


def _document(tokens: int) -> str:
    tokenizer, mixed = _tokenizer(), zip(data.passages(), _short_texts(), strict=False)
    ids = tokenizer.encode("\n".join(text for pair in mixed for text in pair)).ids
    text: str = tokenizer.decode((ids * (tokens // len(ids) + 1))[:tokens])
    return text


def _contest(contestants: list[Contestant], count: int, tokens: int, bulk: bool) -> Contest:
    """On `count` short texts, or a document of `tokens`."""
    texts = [_document(tokens)] if tokens else _short_texts()[:count]
    lengths = [len(encoding) for encoding in _tokenizer().encode_batch_fast(texts)]
    work = Work(texts, bulk, "tokens", sum(lengths))
    return Contest(contestants, work, cost=costs.of_texts(NAME, lengths, bulk))


def graph(count: int = 0, tokens: int = 0, bulk: bool = True) -> Contest:
    folder = model_folder()
    # Many short texts are tried both in large shared batches, and on one stream per core.
    rivals = [Contestant("ONNX Runtime", "8-bit", _start_onnxruntime, (folder, False, 4096))]
    if count and bulk:
        streams = (folder, True, 2048)
        rivals.append(Contestant("ONNX Runtime, streams", "8-bit", _start_onnxruntime, streams))
    ours = [_ours(folder, "auto", compute) for compute in ("int16", "int8")]
    return _contest(rivals + ours if tokens <= LONGEST_FOR_PEER else ours, count, tokens, bulk)


def checkpoint(count: int = 0, tokens: int = 0) -> Contest:
    peer = Contestant("transformers", "fp32", _start_transformers)
    return _contest([peer, _ours(NAME, "pt", "int16")], count, tokens, bulk=True)


def command_line(tokens: int, compiling: bool = False) -> Contest:
    """Whole processes."""
    folder, text = model_folder(), _document(tokens)
    file = made(NAME, f"{digest(text)}.txt", lambda path: path.write_text(text, "utf-8"))
    _ours(folder, "auto", "int16")
    command = ["ingot", "redact", "-q", "--model", folder, str(file)]
    fresh_cache = ["env", f"INGOT_CACHE={processes.FOLDER}"] if compiling else []
    contestants = [processes.contestant(OURS, "int16", fresh_cache + command)]
    if tokens <= LONGEST_FOR_PEER:
        peer = [sys.executable, "-c", PEER_START, f"{folder}/{GRAPH}", f"{folder}/tokenizer.json"]
        contestants.insert(0, processes.contestant("ONNX Runtime", "8-bit", [*peer, text]))
    work = Work(range(1), unit="tokens", amount=tokens)
    return replace(_contest(contestants, 0, tokens, bulk=True), work=work)


def plugin(tokens: int) -> Contest:
    path = Path(model_folder(), GRAPH)
    ids = np.array([_tokenizer().encode(_document(2 * tokens)).ids[:tokens]])
    feed = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
    contestants = [sessions.peer(path, "8-bit"), *sessions.plugins(path)]
    work = Work([feed], unit="tokens", amount=tokens)
    cost = costs.of_texts(NAME, [tokens], bulk=True)
    return Contest(contestants, work, errors.relative_error, cost=cost)
