"""The tasks that give scores. For the peers, each has the least decoding that finds them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from benchmarks import data
from benchmarks.peers import Array
from benchmarks.race import Work
from benchmarks.text_tasks import FP32_PEERS, Task, compare

ROBERTA_MASK = 50264
LONGEST_ANSWER = 15


def _softmax(logits: Array) -> Array:
    weights = np.exp(logits - logits.max(-1, keepdims=True))
    scores: Array = weights / weights.sum(-1, keepdims=True)
    return scores


def _difference(a: Array, b: Array) -> float:
    return float(np.abs(np.asarray(a) - b).max(initial=0)) if len(a) == len(b) else 1


def _run(task: Task, title: str, inputs: Sequence[Any]) -> None:
    work = Work(f"{task.name}, {task.model}: {title}", inputs)
    compare(task, [work], FP32_PEERS, _difference, "worst score", ["int16"])


def _rerank(model: Any, pairs: Sequence[tuple[str, str]]) -> list[Array]:
    ranked = model.rerank(pairs[0][0], [document for _, document in pairs], raw_scores=True)
    by_index = sorted(ranked, key=lambda document: document["index"])
    return [_relevance(np.array([document["score"]]), None) for document in by_index]


def _relevance(logit: Array, encoding: Any) -> Array:
    score: Array = 1 / (1 + np.exp(-logit))
    return score


def rerank() -> None:
    name, head = "cross-encoder/ms-marco-MiniLM-L6-v2", "AutoModelForSequenceClassification"
    pairs = [(data.queries()[0], passage) for passage in data.passages()[::2]]
    _run(Task(name, "text-ranking", head, _rerank, _relevance), "passages", pairs)


def _classify(model: Any, texts: Sequence[str]) -> list[list[float]]:
    return [[labels[0]["score"]] for labels in model.classify(texts)]


def _top_score(logits: Array, encoding: Any) -> Array:
    return np.array([_softmax(logits).max()])


def classify() -> None:
    name = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    head = "AutoModelForSequenceClassification"
    task = Task(name, "text-classification", head, _classify, _top_score)
    _run(task, "sentences", data.sentences()[::8])


def _zero_shot(model: Any, pairs: Sequence[tuple[str, str]]) -> list[list[float]]:
    texts, options = [text for text, _ in pairs], {"hypothesis_template": "{}", "multi_label": True}
    return [[best["score"]] for [best] in model.classify(texts, labels=[pairs[0][1]], **options)]


def _entailment(logits: Array, encoding: Any) -> Array:
    """This model's labels are contradiction, entailment and neutral."""
    return _softmax(logits[:2])[1:]


def zero_shot() -> None:
    name, head = "cross-encoder/nli-MiniLM2-L6-H768", "AutoModelForSequenceClassification"
    pairs = [(text, "This example is travel.") for text in data.sentences()[::10]]
    _run(Task(name, "zero-shot-classification", head, _zero_shot, _entailment), "sentences", pairs)


def _entities(model: Any, texts: Sequence[str]) -> list[list[float]]:
    found = model.entities(texts, aggregation="simple")
    return [[max((entity["score"] for entity in each), default=0)] for each in found]


def _surest_entity(logits: Array, encoding: Any) -> Array:
    """This model's labels are O, then B and I of each type."""
    scores = _softmax(logits[1:-1])
    labels = scores.argmax(-1)
    types = (labels + 1) // 2
    groups = np.cumsum((labels % 2 == 1) | (types != np.r_[-1, types[:-1]]))
    means = [scores.max(-1)[groups == group].mean() for group in set(groups[labels > 0])]
    return np.array([max(means, default=0)])


def entities() -> None:
    name, head = "dslim/bert-base-NER", "AutoModelForTokenClassification"
    task = Task(name, "token-classification", head, _entities, _surest_entity)
    _run(task, "sentences", data.sentences()[::14])


def _answer(model: Any, pairs: Sequence[tuple[str, str]]) -> list[list[int]]:
    return [[found["start"]] for found in model.answer(*zip(*pairs, strict=True))]


def _answer_start(logits: Array, encoding: Any) -> Array:
    first = encoding.sequence_ids.index(1)
    starts, ends = logits[first:-1].T
    spans = np.tril(np.triu(np.exp(starts[:, None] + ends)), LONGEST_ANSWER - 1)
    token = first + int(spans.argmax()) // len(starts)
    return np.array([encoding.word_to_chars(encoding.word_ids[token], 1)[0]])


def _differs(a: Array, b: Array) -> float:
    return float(a[0] != b[0])


def answer() -> None:
    name = "distilbert/distilbert-base-cased-distilled-squad"
    passages = data.passages()
    rows = [(row["question"], passages[row["passage"]]) for row in data.records("questions")]
    # Longer passages would need windows, which the peers do not have.
    pairs = [
        pair
        for pair in rows or zip(data.queries(), passages * 5, strict=False)
        if len(pair[1]) < 1200
    ]
    task = Task(name, "question-answering", "AutoModelForQuestionAnswering", _answer, _answer_start)
    work = Work(f"{task.name}, {name}: passages", pairs[::27])
    compare(task, [work], FP32_PEERS, _differs, "any differs", ["int16"])


def _fill_mask(model: Any, texts: Sequence[str]) -> list[list[float]]:
    return [[masks[0][0]["score"]] for masks in model.fill_mask(texts)]


def _top_word(logits: Array, encoding: Any) -> Array:
    return _top_score(logits[encoding.ids.index(ROBERTA_MASK)], encoding)


def fill_mask() -> None:
    task = Task(
        "FacebookAI/roberta-base", "fill-mask", "AutoModelForMaskedLM", _fill_mask, _top_word
    )
    _run(task, "sentences", [text.replace(" ", " <mask> ", 1) for text in data.sentences()[::20]])
