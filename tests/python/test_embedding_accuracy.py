"""MiniLM's vectors beside those of sentence-transformers."""

import numpy as np
import pytest
from sentence_transformers import SentenceTransformer

import ingot
from benchmarks import data

pytestmark = pytest.mark.filterwarnings("ignore::ingot.TruncationWarning")

NAME = "sentence-transformers/all-MiniLM-L6-v2"
ONNX_NAME = "Xenova/all-MiniLM-L6-v2"
LIMITS = {"fp32": 1e-10, "auto": 2e-6, "int8": 1e-3}


def distances(a, b):
    a, b = a.astype(np.float64), b.astype(np.float64)
    return 1 - (a * b).sum(1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)


@pytest.fixture(scope="module")
def reference():
    return SentenceTransformer(NAME, device="cpu")


@pytest.fixture(scope="module")
def texts(request):
    every = data.passages() + data.other_languages() + data.sentences()
    return every if request.config.getoption("--all") else every[::5]


@pytest.fixture(scope="module")
def expected(reference, texts):
    return reference.encode(texts, batch_size=8)


@pytest.mark.parametrize("compute", LIMITS)
def test_vectors_match(compute, texts, expected):
    vectors = ingot.load(NAME, runtime="pt", compute=compute).embed(texts)
    assert vectors.dtype == np.float32
    assert distances(vectors, expected).max() <= LIMITS[compute]
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-6)


@pytest.mark.parametrize("compute", LIMITS)
def test_the_onnx_export_matches(compute, reference, texts, expected):
    model = ingot.load(ONNX_NAME, compute=compute)
    assert model.info["runtime"] == "onnx"
    # The export declares a longer limit than the original.
    fits = [len(ids) <= reference.max_seq_length for ids in model.tokenize(texts)]
    vectors = model.embed(text for text, keep in zip(texts, fits, strict=True) if keep)
    assert distances(vectors, expected[fits]).max() <= LIMITS[compute]


@pytest.mark.slow
@pytest.mark.parametrize(("compute", "promise"), [("auto", 1e-5), ("int8", 2e-3)])
def test_the_promise_holds_where_a_model_nearly_picks_another_token(compute, promise):
    """On one sentence in a hundred, ModernBERT's sink for attention is a close choice."""
    name = "answerdotai/ModernBERT-base"
    texts = data.sentences()[::6] + data.queries()[:100]
    expected = SentenceTransformer(name, device="cpu").encode(texts)
    vectors = ingot.load(name, "feature-extraction", compute=compute).embed(texts)
    assert distances(vectors, expected).max() <= promise


def test_token_ids_are_identical(reference):
    texts = data.passages() + data.other_languages() + data.sentences()
    assert ingot.load(NAME).tokenize(texts) == reference.tokenizer(texts)["input_ids"]


@pytest.mark.parametrize("compute", LIMITS)
def test_a_vector_has_the_same_bits_in_any_company(compute):
    texts = ["", *data.passages()[:12], *data.other_languages()[::40], *data.sentences()[:40]]
    one_thread = ingot.load(NAME, compute=compute, threads=1)
    alone = np.stack([one_thread.embed(text) for text in texts])
    for threads in (1, 2, 5):
        model = ingot.load(NAME, compute=compute, threads=threads)
        np.testing.assert_array_equal(model.embed(texts), alone)
        np.testing.assert_array_equal(model.embed(texts[::-3]), alone[::-3])
        np.testing.assert_array_equal(model.embed(texts[-4:]), alone[-4:])
        np.testing.assert_array_equal(model.embed(texts[1]), alone[1])
