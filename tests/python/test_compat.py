"""ingot.compat beside the classes that it stands in for."""

import asyncio

import numpy as np
import pytest
import sentence_transformers as originals
import torch
from langchain_core.embeddings import Embeddings
from langchain_core.vectorstores import InMemoryVectorStore
from sentence_transformers.sentence_transformer import modules

import ingot
import tiny_models
from ingot import compat

TEXTS = ["a dog", "The city council argued\nlong before dawn.", "Reykjavík HARBOUR"]
PAIRS = [(TEXTS[0], TEXTS[1]), ["the", TEXTS[2]], (TEXTS[1], "")]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    root = tmp_path_factory.mktemp("compat")
    tiny_models.save(root / "encoder", "bert")
    chain = [
        modules.Transformer(str(root / "encoder")),
        modules.Pooling(tiny_models.WIDTH),
        modules.Normalize(),
    ]
    options = {"prompts": {"query": "query: ", "document": "the "}, "similarity_fn_name": "dot"}
    originals.SentenceTransformer(modules=chain, **options).save(
        str(root / "sentences"), create_model_card=False
    )
    tiny_models.save(root / "score", "bert", "sequence", labels=["relevance"])
    tiny_models.save(
        root / "nli", "bert", "sequence", labels=["neutral", "entailment", "contradiction"]
    )
    return root


def both(name, path, **options):
    return getattr(compat, name)(path, compute="fp32", **options), getattr(originals, name)(
        str(path), **options
    )


def assert_same(found, expected):
    assert type(found) is type(expected)
    np.testing.assert_allclose(np.asarray(found), np.asarray(expected), atol=5e-5, strict=True)


@pytest.mark.parametrize("method", ["encode", "encode_query", "encode_document"])
@pytest.mark.parametrize("texts", [TEXTS, TEXTS[0]], ids=["many", "one"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"truncate_dim": 5},
        {"truncate_dim": 5, "normalize_embeddings": True},
        {"convert_to_tensor": True, "batch_size": 2},
        {"convert_to_numpy": False, "prompt_name": "query", "show_progress_bar": False},
    ],
    ids=str,
)
def test_encode(folder, method, texts, options):
    assert_same(
        *(
            getattr(model, method)(texts, **options)
            for model in both("SentenceTransformer", folder / "sentences")
        )
    )


@pytest.mark.parametrize("name", [None, "cosine", "euclidean", "manhattan"])
def test_similarity(folder, name):
    ours, theirs = both(
        "SentenceTransformer",
        folder / "sentences",
        similarity_fn_name=name,
        truncate_dim=7,
        device="cpu",
    )
    assert (ours.get_embedding_dimension(), ours.max_seq_length) == (7, theirs.max_seq_length)
    vectors = ours.encode(TEXTS, convert_to_tensor=True)
    assert_same(ours.similarity(vectors[0], vectors), theirs.similarity(vectors[0], vectors))
    assert_same(*(model.similarity_pairwise(vectors[:2], vectors[1:]) for model in (ours, theirs)))


def test_a_plain_encoder_has_roles_too(folder):
    assert_same(
        *(model.encode_query(TEXTS) for model in both("SentenceTransformer", folder / "encoder"))
    )


@pytest.mark.parametrize("name", ["score", "nli"])
@pytest.mark.parametrize("pairs", [PAIRS, PAIRS[0]], ids=["many", "one"])
@pytest.mark.parametrize(
    "options",
    [{}, {"apply_softmax": True, "convert_to_tensor": True}, {"activation_fn": torch.nn.Tanh()}],
    ids=str,
)
def test_predict(folder, name, pairs, options):
    assert_same(*(model.predict(pairs, **options) for model in both("CrossEncoder", folder / name)))


def test_a_published_cross_encoder_ranks_with_its_declared_activation():
    models = both("CrossEncoder", "cross-encoder/ms-marco-MiniLM-L6-v2")
    found, expected = (
        model.rank("a pet", TEXTS, top_k=2, return_documents=True) for model in models
    )
    assert found == [row | {"score": pytest.approx(row["score"], abs=1e-4)} for row in expected]


@pytest.mark.parametrize(
    "options",
    [
        {"device": "cuda"},
        {"precision": "int8"},
        {"output_value": None},
        {"prompt": "a"},
        {"misspelt": 1},
    ],
    ids=str,
)
def test_a_keyword_that_is_not_honoured_raises(folder, options):
    with pytest.raises(ingot.UsageError, match=f"does not honour {next(iter(options))}="):
        compat.SentenceTransformer(folder / "sentences").encode(TEXTS, **options)


def test_langchain(folder):
    path = str(folder / "sentences")
    embeddings = compat.HuggingFaceEmbeddings(
        model_name=path,
        model_kwargs={"compute": "fp32"},
        query_encode_kwargs={"prompt_name": "query"},
    )
    assert isinstance(embeddings, Embeddings)
    original = originals.SentenceTransformer(path)
    np.testing.assert_allclose(embeddings.embed_documents(TEXTS), original.encode(TEXTS), atol=5e-5)
    found = asyncio.run(embeddings.aembed_query(TEXTS[0]))
    np.testing.assert_allclose(found, original.encode_query(TEXTS[0]), atol=5e-5)
    store = InMemoryVectorStore.from_texts(TEXTS, compat.HuggingFaceEmbeddings(model_name=path))
    assert store.similarity_search(TEXTS[2], 1)[0].page_content == TEXTS[2]
    with pytest.raises(ingot.UsageError, match="multi_process"):
        compat.HuggingFaceEmbeddings(model_name=path, multi_process=True)
