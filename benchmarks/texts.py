"""A text task, from text to result, beside the peers on the same model."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from benchmarks import costs, data, interfaces, peer_models, peers, serving
from benchmarks.contest import Contest, Contestant, Player, Variables, Work
from benchmarks.models import Model
from benchmarks.tasks import TASKS
from benchmarks.timing import timed

SENTENCE_TRANSFORMERS = "sentence-transformers"
# About how long an fp32 peer takes for a round.
BULK_SECONDS, SINGLE_SECONDS = 1.2, 0.3

# A runtime and a precision.
Rival = tuple[str, str]


def _start_runtime(model: Model, rival: Rival, bulk: bool, path: Path, tokenizer: Path) -> Player:
    task = TASKS[model.task]
    names, infer = peers.RUNTIMES[rival[0]](path, rival[1], bulk)
    pipeline = peers.Pipeline(Tokenizer.from_file(str(tokenizer)), names, infer)

    def finish(output: peers.Array, encoding: Any) -> Any:
        return task.theirs(output[-1:] if model.is_causal else output, encoding)

    return timed(lambda inputs: pipeline([task.for_peers(one) for one in inputs], finish))


def _start_sentence_transformers(model: Model, precision: str, batch_size: int) -> Player:
    import torch.utils.mkldnn
    from sentence_transformers import SentenceTransformer

    dtype = {"fp32": "float32", "bf16": "bfloat16"}[precision]
    encoder = SentenceTransformer(model.source(), device="cpu", model_kwargs={"dtype": dtype})
    encoder.max_seq_length = model.most_tokens
    # In fp32 PyTorch multiplies with MKL, which is slower than oneDNN on packed weights.
    for name, module in list(encoder.named_modules()):
        if precision == "fp32" and isinstance(module, torch.nn.Linear):
            encoder.set_submodule(name, torch.utils.mkldnn.to_mkldnn(module))
    return timed(partial(encoder.encode, batch_size=batch_size, normalize_embeddings=True))


def _peer(model: Model, rival: Rival, bulk: bool, mean_tokens: float) -> Contestant:
    runtime, precision = rival
    if runtime == serving.INFINITY:
        return serving.infinity(precision)
    if runtime == SENTENCE_TRANSFORMERS:
        batch_size = max(1, round(peers.TOKENS_PER_BATCH / mean_tokens)) if bulk else 1
        return Contestant(*rival, _start_sentence_transformers, (model, precision, batch_size))
    files = peer_models.FOR_TEXT[runtime](model, precision, bulk), peer_models.tokenizer(model)
    return Contestant(*rival, _start_runtime, (model, rival, bulk, *files))


def documents(model: Model, tokens: int) -> list[str]:
    """Each has that many tokens, with the special ones."""
    tokenizer = Tokenizer.from_file(str(peer_models.tokenizer(model)))
    tokenizer.no_truncation()
    text = "\n".join(data.passages())
    offsets = tokenizer.encode(text, add_special_tokens=False).offsets
    ends = [end for _, end in offsets[:: tokens - tokenizer.num_special_tokens_to_add(False)]]
    return [text[start:end] for start, end in pairwise(ends)]


def contest(
    model: Model,
    source: Callable[[], Sequence[Any]],
    rivals: Sequence[Rival],
    entries: Sequence[interfaces.Entry],
    bulk: bool = True,
    whole: bool = False,
    variables: Variables = (),
) -> Contest:
    """Takes as many inputs as fill a round, evenly spread, unless `whole` asks for all."""
    task, inputs = TASKS[model.task], source()
    tokenizer = Tokenizer.from_file(str(peer_models.tokenizer(model)))
    lengths = [len(one) for one in tokenizer.encode_batch_fast(list(map(task.for_peers, inputs)))]
    cost_of = partial(costs.of_texts, model.source(), bulk=bulk, is_causal=model.is_causal)
    if not whole:
        count = len(inputs) * cost_of(lengths).fitting(BULK_SECONDS if bulk else SINGLE_SECONDS)
        streams = peers.CORES if bulk else 1
        count = min(len(inputs), streams * max(1, round(count / streams)))
        picks = [index * len(inputs) // count for index in range(count)]
        inputs, lengths = [inputs[index] for index in picks], [lengths[index] for index in picks]

    here = [rival for rival in rivals if peers.runs_here(rival[1])]
    contestants = [_peer(model, rival, bulk, float(np.mean(lengths))) for rival in here]
    contestants += interfaces.contestants(model, entries)
    return Contest(
        [replace(contestant, variables=variables) for contestant in contestants],
        Work(inputs, bulk),
        task.error,
        cost=cost_of(lengths),
        profile=partial(interfaces.profile, model, entries[0][1]),
    )
