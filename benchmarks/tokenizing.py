"""Tokenising beside the `tokenizers` library, one thread each."""

import os
import time
from collections.abc import Callable
from typing import Any

import tokenizers
from huggingface_hub import hf_hub_download

import ingot
from benchmarks import data

MODELS = [
    "sentence-transformers/all-MiniLM-L6-v2",
    "google-bert/bert-base-cased",
    "FacebookAI/roberta-base",
    "FacebookAI/xlm-roberta-base",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    "sentence-transformers/all-mpnet-base-v2",
    "answerdotai/ModernBERT-base",
    "openai/privacy-filter",
]
# One of each pipeline.
MEASURED = [MODELS[i] for i in (0, 2, 3, 6, 7)]


def reference_tokenizer(name: str) -> Any:
    tokenizer = tokenizers.Tokenizer.from_file(hf_hub_download(name, "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


def _megabytes_per_second(encode: Callable[[list[str]], object], texts: list[str]) -> float:
    def once() -> float:
        start = time.perf_counter()
        encode(texts)
        return time.perf_counter() - start

    return sum(len(text.encode()) for text in texts) / min(once() for _ in range(3)) / 1e6


def _compare(name: str) -> list[tuple[str, float, float]]:
    ours, theirs = ingot.Tokenizer(name), reference_tokenizer(name)
    work = {"English": data.passages(), "other languages": data.other_languages()}
    return [
        (
            f"{name.split('/')[1]}, {kind}",
            _megabytes_per_second(lambda batch: [ours.encode(text) for text in batch], texts),
            # Its fastest call, which tracks no offsets. Its cache of words is warm after one pass.
            _megabytes_per_second(theirs.encode_batch_fast, texts),
        )
        for kind, texts in work.items()
    ]


def measure() -> list[tuple[str, float, float]]:
    """For each model and kind of text: its name, ingot's MB/s and the library's."""
    os.environ["TOKENIZERS_PARALLELISM"] = "false"
    return [row for name in MEASURED for row in _compare(name)]
