"""Published models, from their names alone, beside sentence-transformers and transformers."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import transformers
from sentence_transformers import CrossEncoder, SentenceTransformer

import ingot
from benchmarks import data
from comparisons import assert_ranked, by_label, distances

ROOT = Path(__file__).parents[2]
SCORES = {"fp32": 2e-4, "auto": 0.005, "int8": 0.05}
DISTANCES = {"fp32": 1e-10, "auto": 1e-5, "int8": 2e-3}

pytestmark = pytest.mark.filterwarnings("ignore::ingot.TruncationWarning")


def some(items, count):
    return items[:: max(len(items) // count, 1)][:count]


def texts_of(name, count):
    return some([row["text"] for row in data.records(name)] or data.sentences(), count)


@pytest.fixture
def report(record_property):
    """Keeps a worst error, which pytest shows with -rP."""

    def keep(model, errors):
        line = f"{model.info['compute']}: {max(errors):.1e} {model.info['notes']}"
        record_property("worst", line)
        print(line)

    return keep


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        "sentence-transformers/all-mpnet-base-v2",
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
        "intfloat/e5-small-v2",
    ],
)
def test_embeddings(name, report):
    texts = some(data.passages(), 8) + some(data.other_languages(), 8) + some(data.sentences(), 24)
    expected = SentenceTransformer(name, device="cpu").encode(texts, batch_size=2)
    for compute, limit in DISTANCES.items():
        model = ingot.load(name, compute=compute)
        vectors = model.embed(texts)
        report(model, distances(vectors, expected))
        assert distances(vectors, expected).max() <= limit
        lengths = np.linalg.norm(vectors, axis=1), np.linalg.norm(expected, axis=1)
        np.testing.assert_allclose(*lengths, rtol=0.02)
        assert any("prefix" in note for note in model.info["notes"]) == ("e5" in name)


def test_reranking(report):
    name = "cross-encoder/ms-marco-MiniLM-L6-v2"
    query, documents = data.queries()[0], [*data.passages()[:12], " ".join(data.passages()[:12])]
    scores = CrossEncoder(name, device="cpu").predict([(query, d) for d in documents], batch_size=1)
    for compute, tolerance in SCORES.items():
        model = ingot.load(name, compute=compute)
        ranking = model.rerank(query, documents)
        report(model, [abs(result["score"] - scores[result["index"]]) for result in ranking])
        assert len(ranking) == len(documents)
        assert_ranked(ranking, dict(enumerate(scores.tolist())), "index", tolerance)


@pytest.mark.slow
def test_sentiment(report):
    name = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
    texts = texts_of("sentiment", 300)
    expected = transformers.pipeline("text-classification", name, top_k=None)(texts)
    for compute, tolerance in SCORES.items():
        model = ingot.load(name, compute=compute)
        pairs = list(zip(model.classify(texts), map(by_label, expected), strict=True))
        report(model, [abs(ours[0]["score"] - theirs[ours[0]["label"]]) for ours, theirs in pairs])
        for ours, theirs in pairs:
            assert_ranked(ours, theirs, "label", tolerance)


@pytest.mark.slow
@pytest.mark.parametrize("multi_label", [False, True])
def test_zero_shot(multi_label, report):
    name = "cross-encoder/nli-MiniLM2-L6-H768"
    texts, labels = some(data.sentences(), 20), ["animals", "music", "politics"]
    reference = transformers.pipeline("zero-shot-classification", name)
    results = reference(texts, labels, multi_label=multi_label)
    expected = [dict(zip(one["labels"], one["scores"], strict=True)) for one in results]
    for compute, tolerance in SCORES.items():
        model = ingot.load(name, "zero-shot-classification", compute=compute)
        results = model.classify(texts, labels=labels, multi_label=multi_label)
        pairs = list(zip(results, expected, strict=True))
        report(model, [abs(ours[0]["score"] - theirs[ours[0]["label"]]) for ours, theirs in pairs])
        for ours, theirs in pairs:
            assert_ranked(ours, theirs, "label", tolerance)


@pytest.mark.slow
@pytest.mark.parametrize("aggregation", ["first", "simple"])
def test_entities(aggregation, report):
    name = "dslim/bert-base-NER"
    texts = [*texts_of("entities", 50), *some(data.passages(), 4)]
    reference = transformers.pipeline("ner", name, aggregation_strategy=aggregation)
    expected = [
        {(e["entity_group"], e["start"], e["end"]): e["score"] for e in r} for r in reference(texts)
    ]

    def has_a_tie(text, tolerance):
        logits = reference.model(**reference.tokenizer(text, return_tensors="pt")).logits
        best = logits[0].softmax(-1).topk(2).values
        return (best[:, 0] - best[:, 1]).min() <= tolerance

    for compute, tolerance in SCORES.items():
        model = ingot.load(name, compute=compute)
        errors = []
        results = model.entities(texts, aggregation=aggregation)
        for text, entities, theirs in zip(texts, results, expected, strict=True):
            ours = {(e["label"], e["start"], e["end"]): e["score"] for e in entities}
            assert ours.keys() == theirs.keys() or has_a_tie(text, tolerance)
            errors += [abs(ours[key] - theirs[key]) for key in ours.keys() & theirs.keys()]
        report(model, errors)
        assert max(errors) <= tolerance


@pytest.fixture(scope="module")
def transformers4():
    """The environment of a Python that sees transformers 4."""
    requirements = ROOT / "environments/transformers4.txt"
    folder = ROOT / "build/transformers4"
    if not folder.exists() or folder.stat().st_mtime < requirements.stat().st_mtime:
        install = ["pip", "install", "--quiet", "--no-deps", "--upgrade", "--target", folder]
        subprocess.run([sys.executable, "-m", *install, "-r", requirements], check=True)
    return os.environ | {"PYTHONPATH": str(folder)}


@pytest.mark.slow
def test_answers(transformers4, report):
    name = "distilbert/distilbert-base-cased-distilled-squad"
    passages = data.passages()
    rows = data.records("questions") or [{"question": "Who forgot a crate?", "passage": 0}]
    questions = [row["question"] for row in some(rows, 24)]
    contexts = [passages[row["passage"]] for row in some(rows, 24)]
    # These take several windows.
    questions += questions[:2]
    contexts += [" ".join([*passages[-4:], context]) for context in contexts[:2]]
    calls = [{"question": q, "context": c} for q, c in zip(questions, contexts, strict=True)]
    expected = json.loads(
        subprocess.check_output(
            [sys.executable, Path(__file__).with_name("reference_answers.py"), name],
            input=json.dumps(calls).encode(),
            env=transformers4,
        )
    )
    for compute in SCORES:
        model = ingot.load(name, compute=compute)
        pairs = list(zip(model.answer(questions, contexts), expected, strict=True))
        report(model, [abs(ours["score"] - theirs["score"]) for ours, theirs in pairs])
        for ours, theirs in pairs:
            assert ours == theirs | {"score": pytest.approx(theirs["score"], abs=SCORES[compute])}


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    ["FacebookAI/roberta-base", "FacebookAI/xlm-roberta-base", "answerdotai/ModernBERT-base"],
)
def test_masked_words(name, report):
    reference = transformers.pipeline("fill-mask", name, top_k=50)
    long_text = " ".join(data.passages()[:6])[:1500]
    assert len(reference.tokenizer(long_text)["input_ids"]) > 2 * 128  # ModernBERT's window.
    texts = []
    for text in [*some(data.sentences(), 20), long_text]:
        words = text.split()
        words[len(words) // 2] = reference.tokenizer.mask_token
        texts.append(" ".join(words))
    expected = reference(texts)
    for compute, tolerance in SCORES.items():
        model = ingot.load(name, compute=compute)
        errors = []
        for (tokens,), theirs in zip(model.fill_mask(texts), expected, strict=True):
            scores = {token["token"]: token["score"] for token in theirs}
            spellings = {token["token"]: token["token_str"] for token in theirs}
            assert_ranked(tokens, scores, "id", tolerance)
            assert all(token["token"] == spellings[token["id"]] for token in tokens)
            errors += [abs(token["score"] - scores[token["id"]]) for token in tokens]
        report(model, errors)
