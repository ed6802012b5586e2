"""How each interface is asked for each task, and the least decoding that gives a peer's answer."""

import base64
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Any

import numpy as np

from benchmarks import data, errors
from benchmarks.peers import Array

QUERY = data.queries()[0]
LABEL = "travel"
ROBERTA_MASK = 50264
LONGEST_ANSWER = 15
BEST_LABELS = 5


def _same(value: Any) -> Any:
    return value


@dataclass(frozen=True)
class Task:
    # Python: a model and the inputs, to a result for each.
    call: Callable[[Any, Sequence[Any]], Any]
    # The command line: its options, and the result in a JSON line. Without one, it writes .npy.
    options: tuple[str, ...]
    in_line: Callable[[Any], Any] | None
    # HTTP: an input's route and body, and the result in the reply.
    request: Callable[[Any], tuple[str, Any]]
    in_reply: Callable[[Any], Any]
    # What is compared: from ingot's result, and from a peer's output for an input and its encoding.
    ours: Callable[[Any], Any]
    theirs: Callable[[Array, Any], Any]
    error: Callable[[Any, Any], float] = errors.score_error
    for_peers: Callable[[Any], Any] = _same


def _posting(**parameters: Any) -> Callable[[Any], tuple[str, Any]]:
    return lambda text: ("/", {"inputs": text, "parameters": parameters})


def _softmax(logits: Array) -> Array:
    weights = np.exp(logits - logits.max(-1, keepdims=True))
    scores: Array = weights / weights.sum(-1, keepdims=True)
    return scores


def _sigmoid(logit: Any) -> Any:
    return 1 / (1 + np.exp(-logit))


def _mean_direction(states: Array, encoding: Any) -> Any:
    total = states.sum(0)
    return total / np.sqrt(total @ total)


def _surest_entity(logits: Array, encoding: Any) -> Any:
    """The model's labels are O, then B and I of each type."""
    scores = _softmax(logits[1:-1])
    labels = scores.argmax(-1)
    types = (labels + 1) // 2
    groups = np.cumsum((labels % 2 == 1) | (types != np.r_[-1, types[:-1]]))
    means = [scores.max(-1)[groups == group].mean() for group in set(groups[labels > 0])]
    return max(means, default=0)


def _answer_start(logits: Array, encoding: Any) -> Any:
    first = encoding.sequence_ids.index(1)
    starts, ends = logits[first:-1].T
    spans = np.tril(np.triu(np.exp(starts[:, None] + ends)), LONGEST_ANSWER - 1)
    token = first + int(spans.argmax()) // len(starts)
    return encoding.word_to_chars(encoding.word_ids[token], 1)[0]


def _rerank(model: Any, documents: Sequence[str]) -> Any:
    return sorted(model.rerank(QUERY, documents, raw_scores=True), key=itemgetter("index"))


TASKS = {
    "feature-extraction": Task(
        call=lambda model, texts: model.embed(texts, normalize=True),
        options=("--param=normalize=true",),
        in_line=None,
        request=lambda text: (
            "/embeddings",
            {"model": "m", "input": text, "encoding_format": "base64"},
        ),
        in_reply=lambda reply: np.frombuffer(base64.b64decode(reply["data"][0]["embedding"]), "f4"),
        ours=_same,
        theirs=_mean_direction,
        error=errors.cosine_distance,
    ),
    "text-ranking": Task(
        call=_rerank,
        options=(f"--input=query={QUERY}", "--param=raw_scores=true"),
        in_line=_same,
        request=lambda text: ("/rerank", {"query": QUERY, "texts": [text], "raw_scores": True}),
        in_reply=itemgetter(0),
        ours=lambda document: _sigmoid(document["score"]),
        theirs=lambda logits, _: _sigmoid(logits[0]),
        for_peers=lambda text: (QUERY, text),
    ),
    "text-classification": Task(
        call=lambda model, texts: model.classify(texts),
        options=(),
        in_line=itemgetter("labels"),
        request=_posting(),
        in_reply=itemgetter(0),
        ours=lambda labels: labels[0]["score"],
        theirs=lambda logits, _: _softmax(logits).max(),
    ),
    "zero-shot-classification": Task(
        call=lambda model, texts: model.classify(texts, labels=[LABEL], multi_label=True),
        options=(f"--param=labels={LABEL}", "--param=multi_label=true"),
        in_line=itemgetter("labels"),
        request=_posting(candidate_labels=[LABEL], multi_label=True),
        in_reply=_same,
        ours=lambda labels: labels[0]["score"],
        # The model's labels are contradiction, entailment and neutral.
        theirs=lambda logits, _: _softmax(logits[:2])[1],
        for_peers=lambda text: (text, f"This example is {LABEL}."),
    ),
    "token-classification": Task(
        call=lambda model, texts: model.entities(texts, aggregation="simple"),
        options=("--param=aggregation=simple",),
        in_line=itemgetter("entities"),
        request=_posting(aggregation_strategy="simple"),
        in_reply=_same,
        ours=lambda entities: max((entity["score"] for entity in entities), default=0),
        theirs=_surest_entity,
    ),
    "question-answering": Task(
        call=lambda model, pairs: model.answer(*zip(*pairs, strict=True)),
        options=(),
        in_line=itemgetter("answer"),
        request=lambda pair: ("/", {"inputs": {"question": pair[0], "context": pair[1]}}),
        in_reply=_same,
        ours=itemgetter("start"),
        theirs=_answer_start,
        error=errors.differs,
    ),
    "fill-mask": Task(
        call=lambda model, texts: model.fill_mask(texts),
        options=(),
        in_line=itemgetter("masks"),
        request=_posting(),
        in_reply=lambda tokens: [tokens],
        ours=lambda masks: masks[0][0]["score"],
        theirs=lambda logits, encoding: _softmax(logits[encoding.ids.index(ROBERTA_MASK)]).max(),
    ),
    "image-classification": Task(
        call=lambda model, files: model.classify(files, top_k=BEST_LABELS),
        options=(f"--param=top_k={BEST_LABELS}",),
        in_line=itemgetter("labels"),
        request=lambda file: ("/", file),
        in_reply=_same,
        ours=lambda labels: [label["score"] for label in labels],
        theirs=lambda logits, _: np.sort(_softmax(logits))[: -BEST_LABELS - 1 : -1],
    ),
    "image-feature-extraction": Task(
        call=lambda model, files: model.embed(files),
        options=(),
        in_line=None,
        request=lambda file: ("/", file),
        in_reply=lambda vectors: np.array(vectors[0]),
        ours=_same,
        theirs=lambda vector, _: vector.copy(),
        error=errors.cosine_distance,
    ),
}
