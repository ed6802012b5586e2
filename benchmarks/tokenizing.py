"""Tokenising beside the `tokenizers` library, one thread each."""

from collections.abc import Callable
from operator import attrgetter
from typing import Any

import tokenizers
from huggingface_hub import hf_hub_download

from benchmarks import errors
from benchmarks.contest import Contest, Contestant, Player, Work
from benchmarks.results import OURS
from benchmarks.timing import timed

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


_ids = attrgetter("ids")


def _start_ingot(name: str) -> Player:
    import ingot

    encode = ingot.Tokenizer(name).encode
    return timed(lambda texts: map(_ids, [encode(text) for text in texts]))


def _start_library(name: str) -> Player:
    """Its fastest call, which tracks no offsets. Its cache of words is warm after one round."""
    encode = reference_tokenizer(name).encode_batch_fast
    return timed(lambda texts: map(_ids, encode(texts)))


def contest(name: str, source: Callable[[], list[str]]) -> Contest:
    one_thread = (("TOKENIZERS_PARALLELISM", "false"),)
    contestants = [
        Contestant("tokenizers", "exact", _start_library, (name,), variables=one_thread),
        Contestant(OURS, "exact", _start_ingot, (name,)),
    ]
    texts = source()
    work = Work(texts, unit="MB", amount=sum(len(text.encode()) for text in texts) / 1e6)
    return Contest(contestants, work, errors.differs)
