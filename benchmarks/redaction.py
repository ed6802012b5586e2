"""The privacy filter: its 8-bit graph beside ONNX Runtime, and its checkpoint beside transformers.

INGOT_PRIVACY_FILTER may name a folder with the 8-bit graph, in place of the hub's.
"""

import os
import sys
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from huggingface_hub import snapshot_download
from tokenizers import Tokenizer

from benchmarks import data, peers, startup
from benchmarks.race import Contestant, Run, Work, race

NAME = "openai/privacy-filter"
GRAPH = "onnx/model_quantized.onnx"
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


def _start_ingot(model: str, runtime: str, compute: str) -> Run:
    import ingot

    run: Run = ingot.load(model, runtime=runtime, compute=compute).redact
    return run


def _labels(logits: peers.Array, encoding: Any) -> peers.Array:
    labels: peers.Array = logits.argmax(-1)
    return labels


def _start_onnxruntime(folder: str, bulk: bool, tokens_per_batch: int) -> Run:
    tokenizer = Tokenizer.from_file(f"{folder}/tokenizer.json")
    inputs, infer = peers.onnxruntime(Path(folder, GRAPH), "int8", bulk)
    return partial(peers.Pipeline(tokenizer, inputs, infer, tokens_per_batch, bulk), finish=_labels)


def _start_transformers() -> Run:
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

    return run


class Texts:
    def __init__(self, folder: str) -> None:
        self._tokenizer = Tokenizer.from_file(f"{folder}/tokenizer.json")
        self.short = [row["text"] for row in data.records("personal-data")] or data.sentences()
        mixed = zip(data.passages(), self.short, strict=False)
        self._ids = self._tokenizer.encode("\n".join(text for pair in mixed for text in pair)).ids

    def document(self, tokens: int) -> str:
        text: str = self._tokenizer.decode((self._ids * (tokens // len(self._ids) + 1))[:tokens])
        return text

    def work(self, title: str, texts: list[str], bulk: bool = True) -> Work:
        tokens = sum(len(encoding) for encoding in self._tokenizer.encode_batch(texts))
        return Work(f"{NAME}: {title}", texts, bulk, "tokens", tokens)


def graph() -> None:
    folder = model_folder()
    texts = Texts(folder)
    ours = [
        Contestant("ingot", compute, partial(_start_ingot, folder, "auto", compute))
        for compute in ("int16", "int8")
    ]
    # Many short texts are tried both on one stream per core, and in large shared batches.
    streams, shared = (
        Contestant(name, "8-bit", partial(_start_onnxruntime, folder, bulk, tokens))
        for name, bulk, tokens in [("ONNX Runtime x2", True, 2048), ("ONNX Runtime", False, 4096)]
    )
    many = texts.work("many short texts", texts.short[:400])
    single = [texts.work("one sentence", texts.short[:20], bulk=False)]
    single += [texts.work(f"{size} tokens", [texts.document(size)]) for size in (512, 2048)]
    long = [texts.work(f"{size} tokens", [texts.document(size)]) for size in (10_000, 64_000)]
    rates = (
        race([streams, shared, *ours], [many]) | race([shared, *ours], single) | race(ours, long)
    )

    best = max(rate for (_, contestant), rate in rates.items() if contestant.runtime != "ingot")
    print(f"\nAgainst ONNX Runtime's best rate on any of these, {best:.0f} tokens/s")
    for (title, contestant), rate in rates.items():
        if contestant.runtime == "ingot":
            print(f"{title.split(': ')[1]:22}{contestant.precision:>10}{rate / best:9.2f}")


def _run_program(folder: str, text: str, work: Path) -> tuple[float, float]:
    (work / "text.txt").write_text(text, encoding="utf-8")
    command = ["env", f"INGOT_CACHE={work}", "ingot", "redact", "-q", "--model", folder]
    return startup.seconds_and_megabytes([*command, str(work / "text.txt")])


def million() -> None:
    """Whole processes of `ingot redact`, of which the first also compiles."""
    folder = model_folder()
    texts = Texts(folder)
    peer = [sys.executable, "-c", PEER_START, f"{folder}/{GRAPH}", f"{folder}/tokenizer.json"]
    print(f"\n{NAME}: whole processes\n{'':38}{'seconds':>9}{'tokens/s':>10}{'peak MB':>9}")
    with tempfile.TemporaryDirectory() as work:
        for title, tokens in [("compiling", 1_000_000), ("cached", 10_000), ("cached", 20)]:
            seconds, peak = _run_program(folder, texts.document(tokens), Path(work))
            name = f"ingot, {tokens} tokens, {title}"
            print(f"{name:38}{seconds:9.2f}{tokens / seconds:10.0f}{peak:9.0f}", flush=True)
    seconds, peak = min(
        startup.seconds_and_megabytes([*peer, texts.document(20)]) for _ in range(2)
    )
    print(f"{'ONNX Runtime, 20 tokens':38}{seconds:9.2f}{20 / seconds:10.0f}{peak:9.0f}")


def checkpoint() -> None:
    texts = Texts(snapshot_download(NAME, allow_patterns=["tokenizer.json"]))
    contestants = [
        Contestant("transformers", "fp32", _start_transformers),
        Contestant("ingot", "int16", partial(_start_ingot, NAME, "pt", "int16")),
    ]
    works = [texts.work("checkpoint, many short texts", texts.short[:128])]
    race(contestants, [*works, texts.work("checkpoint, 2048 tokens", [texts.document(2048)])])
