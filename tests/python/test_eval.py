"""Metrics beside scipy, scikit-learn, seqeval and hand-worked cases, and what quantising loses."""

import os
import random
from pathlib import Path

import numpy as np
import pytest
import torch
from huggingface_hub import hf_hub_download
from scipy.stats import spearmanr
from seqeval import metrics as seqeval
from sklearn.metrics import accuracy_score, f1_score
from sklearn.neighbors import KNeighborsClassifier

import ingot
import tiny_image_models
import tiny_models
from benchmarks import data
from toolchain import complaint, report, write_rows

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
WORDS = ["the", "city", "dog", "council", "harbour", "query", "passage", "before", "about"]


def texts(count, seed=0):
    chance = random.Random(seed)
    return [" ".join(chance.choices(WORDS, k=chance.randint(3, 8))) for _ in range(count)]


def scores(model, file, *flags):
    return report("eval", model, "--data", file, *flags)["models"][0]["metrics"]


def spearman(model, rows):
    first, second = (
        model.embed([row[key] for row in rows], normalize=True)
        for key in ("sentence1", "sentence2")
    )
    cosines = (first.astype(float) * second).sum(1)
    return {"spearman": spearmanr(cosines, [row["score"] for row in rows]).statistic}


def classification(model, rows):
    found = [labels[0]["label"] for labels in model.classify([row["text"] for row in rows])]
    wanted = [row["label"] for row in rows]
    return {
        "accuracy": accuracy_score(wanted, found),
        "macro_f1": f1_score(wanted, found, average="macro"),
    }


def entities(model, rows):
    def tags(text, spans):
        """One for each character."""
        result = ["O"] * len(text)
        for span in spans:
            for at in range(span["start"], span["end"]):
                result[at] = ("B-" if at == span["start"] else "I-") + span["label"]
        return result

    results = model.entities([row["text"] for row in rows])
    found = [tags(row["text"], spans) for row, spans in zip(rows, results, strict=True)]
    wanted = [tags(row["text"], row["spans"]) for row in rows]
    return {
        name: getattr(seqeval, f"{name}_score")(wanted, found)
        for name in ("f1", "precision", "recall")
    }


def test_spearman_with_ties(tmp_path):
    tiny_models.save(tmp_path, "bert")
    pairs = enumerate(zip(texts(40), texts(40, 1), strict=True))
    rows = [{"sentence1": a, "sentence2": b, "score": i % 4} for i, (a, b) in pairs]
    file = write_rows(tmp_path / "rows.jsonl", [*rows, {"sentence1": "No pair."}])
    assert scores(tmp_path, file) == pytest.approx(
        spearman(ingot.load(tmp_path, compute="fp32"), rows)
    )
    summary = report("eval", tmp_path, "--data", file, "--samples", "9")["dataset"]
    assert (summary["samples_scored"], summary["samples_skipped"], summary["seed"]) == (9, 1, 42)


def test_classification_and_its_labels(tmp_path):
    tiny_models.save(tmp_path, "bert", "sequence", labels=["a", "b", "c"])
    rows = [{"text": text, "label": "abc"[i % 3]} for i, text in enumerate(texts(30))]
    expected = classification(ingot.load(tmp_path, compute="fp32"), rows)
    assert scores(tmp_path, write_rows(tmp_path / "rows.jsonl", rows)) == pytest.approx(expected)
    spellings = {"a": "0", "b": "b", "c": "third"}
    lines = [f"{row['text']},{spellings[row['label']]}" for row in rows]
    (file := tmp_path / "rows.csv").write_text("\r\n".join(["\ufeffsentence,label", *lines]))
    assert "--column" in complaint("eval", tmp_path, "--data", file, code=3)
    flags = ["--column", "text=sentence"]
    assert 'line 4: the model cannot give the label "third"' in complaint(
        "eval", tmp_path, "--data", file, *flags, code=3
    )
    assert scores(tmp_path, file, *flags, "--label-mapping", "third=c") == pytest.approx(expected)
    assert list(report("eval", tmp_path, "--schema")["columns"]) == ["text", "label"]


def test_labels_as_people_save_them(tmp_path):
    def saved(spellings):
        lines = [f"{text},{spellings[i % 3]}" for i, text in enumerate(texts(30))]
        (tmp_path / "rows.csv").write_text("\n".join(["text,label", *lines]))
        return tmp_path / "rows.csv"

    tiny_models.save(named := tmp_path / "named", "bert", "sequence", labels=["a", "b", "c"])
    rows = [{"text": text, "label": "abc"[i % 3]} for i, text in enumerate(texts(30))]
    expected = classification(ingot.load(named, compute="fp32"), rows)
    assert scores(named, saved([" a", "B", "2.0"])) == pytest.approx(expected)
    assert '"0.5"' in complaint("eval", named, "--data", saved(["0.5", "b", "c"]), code=3)
    tiny_models.save(stars := tmp_path / "stars", "bert", "sequence", labels=["1", "2", "3"])
    assert "give an index" in complaint("eval", stars, "--data", saved("012"), code=3)
    flags = [f"--label-mapping={i}={i + 1}" for i in range(3)]
    assert scores(stars, saved("012"), *flags) == scores(stars, saved("123"))


def test_scores_with_a_decimal_comma(tmp_path):
    def saved(numbers):
        lines = map(";".join, zip(texts(4), texts(4, 1), numbers, strict=True))
        (tmp_path / "rows.csv").write_text("\n".join(["sentence1;sentence2;score", *lines]))
        return tmp_path / "rows.csv"

    tiny_models.save(tmp_path, "bert")
    pairs = zip(texts(4), texts(4, 1), [1.125, 3, 0.5, 2.25], strict=True)
    rows = [{"sentence1": a, "sentence2": b, "score": score} for a, b, score in pairs]
    expected = spearman(ingot.load(tmp_path, compute="fp32"), rows)
    assert scores(tmp_path, saved(["1,125", "3", "0,5", "2,25"])) == pytest.approx(expected)
    for unclear in [["1,125", "3", "4", "5"], ["1.125", "3", "0,5", "5"]]:
        assert unclear[0] in complaint("eval", tmp_path, "--data", saved(unclear), code=3)


def test_entities(tmp_path):
    tiny_models.save(tmp_path, "bert", "token")
    model = ingot.load(tmp_path, compute="fp32")
    rows = [{"text": text, "spans": model.entities(text)[1:]} for text in texts(20)]
    rows.append({"text": "the city", "spans": [{"label": "LOC", "start": 5, "end": 7}]})
    expected = entities(model, rows)
    assert 0 < expected["precision"] < expected["recall"] < 1
    assert scores(tmp_path, write_rows(tmp_path / "rows.jsonl", rows)) == pytest.approx(expected)


def test_answers_by_hand(tmp_path):
    """A context of one word leaves the model no choice."""
    tiny_models.save(tmp_path, "bert", "span")
    answers = ["The Dog!", "big dog", ["city", "a dog"], "harbour"]
    rows = [{"question": "about the city", "context": "dog", "answer": each} for each in answers]
    expected = {"f1": (1 + 2 / 3 + 1 + 0) / 4, "exact_match": 2 / 4}
    assert scores(tmp_path, write_rows(tmp_path / "rows.jsonl", rows)) == pytest.approx(expected)


def test_pseudo_perplexity(tmp_path):
    model, tokenizer = tiny_models.save(tmp_path, "bert", "words")
    losses = []
    for text in texts(3):
        ids = torch.tensor([tokenizer(text)["input_ids"]])
        for at in range(1, ids.shape[1] - 1):
            masked = ids.clone()
            masked[0, at] = tokenizer.mask_token_id
            losses.append(-model(masked).logits[0, at].log_softmax(0)[ids[0, at]].item())
    (tmp_path / "rows.txt").write_text("\n".join(texts(3)))
    expected = {"pseudo_perplexity": np.exp(np.mean(losses))}
    assert scores(tmp_path, tmp_path / "rows.txt") == pytest.approx(expected, rel=1e-4)


def test_images(tmp_path):
    tiny_image_models.save("resnet", "ForImageClassification", tmp_path)
    files = [tmp_path / f"{i}.png" for i in range(21)]
    for i, file in enumerate(files):
        tiny_image_models.photograph().crop((25 * i, 15 * i, 25 * i + 90, 15 * i + 90)).save(file)
    labels = np.arange(21) // 3
    rows = [
        {"image": file.name, "label": int(label)} for file, label in zip(files, labels, strict=True)
    ]
    table = write_rows(tmp_path / "rows.jsonl", rows)
    ranked = ingot.load(tmp_path, compute="fp32").classify(files)
    places = np.array(
        [
            [each["label"] for each in found].index(f"LABEL_{label}")
            for found, label in zip(ranked, labels, strict=True)
        ]
    )
    assert scores(tmp_path, table) == pytest.approx(
        {"accuracy": np.mean(places < 1), "top5_accuracy": np.mean(places < 5)}
    )

    task = "image-feature-extraction"
    vectors = ingot.load(tmp_path, task=task, compute="fp32").embed(files)
    voters = KNeighborsClassifier(
        10, metric="cosine", weights=lambda distance: np.exp(-distance / 0.07)
    )
    found = voters.fit(vectors, labels).predict(None)  # Each without itself.
    assert scores(tmp_path, table, "--task", task)["accuracy"] == pytest.approx(
        np.mean(found == labels)
    )


def test_a_build_is_judged_by_the_metric(tmp_path):
    tiny_models.save(source := tmp_path / "source", "bert")
    pairs = zip(texts(40), texts(40, 1), strict=True)
    embed = ingot.load(source, compute="fp32").embed
    rows = [
        {"sentence1": a, "sentence2": b, "score": float(np.dot(*embed([a, b], normalize=True)))}
        for a, b in pairs
    ]
    file = write_rows(tmp_path / "rows.jsonl", [*rows, {"sentence1": "No pair."}])
    flags = ["--precision", "int4", "--eval", file, "--max-drop", "1%"]
    check = report("build", source, "-o", tmp_path / "out", *flags)["verification"]["quantize"][
        "verification"
    ]
    assert check["measure"] == "spearman"
    assert (check["samples"], check["samples_skipped"]) == (40, 1)
    assert check["reverted"]
    assert check["drop"] <= 0.01
    before, after = report("eval", tmp_path / "out", "--baseline", source, "--data", file)["models"]
    assert after["metrics"]["spearman"] == pytest.approx(check["result"])
    assert before["metrics"]["spearman"] == pytest.approx(1)


@pytest.mark.slow
@pytest.mark.skipif(not os.environ.get("INGOT_DATA"), reason="INGOT_DATA names no labelled data")
@pytest.mark.parametrize(
    ("name", "file", "reference"),
    [
        (MINILM, "similarity", spearman),
        ("distilbert/distilbert-base-uncased-finetuned-sst-2-english", "sentiment", classification),
        ("dslim/bert-base-NER", "entities", entities),
    ],
)
def test_real_models_lose_little(name, file, reference, tmp_path):
    report("build", name, "-o", tmp_path, "--precision", "dynamic", "--no-cache")
    path = Path(os.environ["INGOT_DATA"], f"{file}.jsonl")
    _, built = report("eval", tmp_path, "--baseline", name, "--data", path)["models"]
    assert built["change"] >= -0.005
    expected = reference(ingot.load(tmp_path, compute="fp32"), data.records(file))
    assert built["metrics"] == pytest.approx(expected, abs=1e-6)


@pytest.mark.slow
def test_dynamic_minilm_is_closer_than_the_published_one(tmp_path):
    report("build", MINILM, "-o", tmp_path / "out", "--precision", "dynamic")
    published = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx")
    file = write_rows(tmp_path / "rows.jsonl", [{"text": text} for text in data.sentences()])
    ours, theirs = (
        report("compare", MINILM, model, "--inputs", file)["outputs"][0]
        for model in (tmp_path / "out", published)
    )
    assert ours["sqnr"]["mean"] > theirs["sqnr"]["mean"]
