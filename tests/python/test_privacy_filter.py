"""openai/privacy-filter beside transformers in fp32. With -s, it prints the docs' figures."""

import os
import tempfile

import numpy as np
import pytest
import torch
import transformers

import ingot
import span_reference
from benchmarks import data

pytestmark = pytest.mark.slow

NAME = "openai/privacy-filter"
# The labels of the data that fall within the model's categories.
PERSONAL = {
    *["PERSON", "STREET_ADDRESS", "ZIP_CODE", "DATE_TIME", "PHONE_NUMBER", "EMAIL_ADDRESS"],
    *["CREDIT_CARD", "IBAN_CODE", "US_SSN", "US_DRIVER_LICENSE", "DOMAIN_NAME", "IP_ADDRESS"],
}


@pytest.fixture(autouse=True)
def passing_cache(monkeypatch):
    """Each compiled file takes gigabytes."""
    with tempfile.TemporaryDirectory() as folder:
        monkeypatch.setenv("INGOT_CACHE", folder)
        yield


@pytest.fixture(scope="module")
def rows():
    found = data.records("personal-data")
    return sorted(found, key=lambda row: len(row["text"])) or pytest.skip("needs INGOT_DATA")


@pytest.fixture(scope="module")
def reference(rows):
    """The labels, and each text's logits and offsets."""
    words = transformers.AutoTokenizer.from_pretrained(NAME)
    model = transformers.AutoModelForTokenClassification.from_pretrained(NAME, dtype=torch.float32)
    texts = [row["text"] for row in rows]
    readings = []
    for first in range(0, len(texts), 75):
        readings += span_reference.read(model, words, texts[first : first + 75])
    return list(model.config.id2label.values()), readings


def load(runtime, compute):
    if runtime == "pt":
        return ingot.load(NAME, runtime=runtime, compute=compute)
    folder = os.environ.get("INGOT_PRIVACY_FILTER")
    if not folder:
        pytest.skip("needs INGOT_PRIVACY_FILTER, a folder with onnx/model_quantized.onnx")
    return ingot.load(folder, runtime=runtime, compute=compute)


def precision_and_recall(found, rows):
    """For spans that overlap one of the other side, then for those that equal one."""
    marked = [
        [(span["start"], span["end"]) for span in row["spans"] if span["label"] in PERSONAL]
        for row in rows
    ]

    def share(ours, theirs, match):
        pairs = zip(ours, theirs, strict=True)
        return np.mean([any(match(a, b) for b in others) for spans, others in pairs for a in spans])

    return np.array(
        [
            share(ours, theirs, match)
            for match in (lambda a, b: a[0] < b[1] and b[0] < a[1], lambda a, b: a == b)
            for ours, theirs in ((found, marked), (marked, found))
        ]
    )


@pytest.mark.parametrize(
    ("runtime", "compute", "least"),
    [
        ("pt", "auto", 0.9985),
        ("pt", "int8", 0.99),
        ("onnx_quantized", "auto", 0.994),
        ("onnx_quantized", "int8", 0.99),
    ],
)
def test_labels_and_spans(rows, reference, runtime, compute, least):
    model, texts = load(runtime, compute), [row["text"] for row in rows]
    labels, readings = reference
    expected = [labels[index] for logits, _ in readings for index in logits.argmax(1)]
    tokens = [token for result in model.entities(texts, aggregation="none") for token in result]
    agreement = np.mean([a["label"] == b for a, b in zip(tokens, expected, strict=True)])

    their_spans = [
        span_reference.spans(text, logits, offsets, labels, span_reference.viterbi(logits, labels))
        for text, (logits, offsets) in zip(texts, readings, strict=True)
    ]
    theirs = precision_and_recall([[s[1:3] for s in spans] for spans in their_spans], rows)
    ours = precision_and_recall(
        [[(e["start"], e["end"]) for e in entities] for entities in model.entities(texts)], rows
    )
    print(f"\n{runtime}, {compute}: {agreement:.2%}, {ours.round(3)}; reference {theirs.round(3)}")
    assert agreement >= least
    assert (ours > theirs - 0.01).all()


def test_a_long_document_gets_the_labels_of_one_pass(rows):
    model = load("pt", "fp32")
    text = "\n".join(row["text"] for row in rows * 2)
    assert len(model.tokenize(text)) > 32768
    # A window is 16 strides, so the second call has only one.
    windows, whole = (model.entities(text, aggregation="none", stride=n) for n in (None, 4096))
    assert [token["label"] for token in windows] == [token["label"] for token in whole]
