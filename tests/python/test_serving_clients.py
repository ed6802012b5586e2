"""The real clients, at their default arguments."""

import cohere
import numpy as np
import openai
import pytest
import torch
import tritonclient.http as triton
from huggingface_hub import InferenceClient
from numpy.testing import assert_allclose, assert_array_equal
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

import tiny_image_models
from comparisons import assert_ranked, by_label
from served_models import TEXTS

TOLERANCE = 5e-5


@pytest.fixture
def models(served_models):
    return served_models


@pytest.fixture
def hugging_face(server):
    return lambda alias: InferenceClient(f"{server.url}/models/{alias}")


def test_openai(server, models):
    client = openai.OpenAI(base_url=f"{server.url}/v1", api_key="any")
    for options in [{}, {"encoding_format": "float"}, {"dimensions": 8}]:
        reply = client.embeddings.create(model="embed", input=TEXTS, **options)
        expected = models.vectors(TEXTS, options.get("dimensions"))
        assert_allclose([each.embedding for each in reply.data], expected, atol=TOLERANCE)
        assert [each.index for each in reply.data] == [0, 1, 2]
    assert reply.usage.total_tokens == sum(map(len, models.saved["embed"][1](TEXTS).input_ids))
    assert "embed" in [model.id for model in client.models.list()]
    assert client.models.retrieve("embed").id == "embed"
    with pytest.raises(openai.NotFoundError, match="the aliases are embed"):
        client.embeddings.create(model="text-embedding-3-small", input="a")
    with pytest.raises(openai.BadRequestError, match="check_embedding_ctx_length=False"):
        client.embeddings.create(model="embed", input=[[5, 6]])
    with pytest.raises(openai.BadRequestError, match="input 1 is empty"):
        client.embeddings.create(model="embed", input=["a", ""])


def test_cohere(server, models):
    expected = models.relevance("a dog", TEXTS)
    first = cohere.Client("any", base_url=server.url)
    second = cohere.ClientV2("any", base_url=server.url)
    for client, options in [(first, {}), (second, {}), (second, {"top_n": 2})]:
        results = client.rerank(model="rank", query="a dog", documents=TEXTS, **options).results
        ranked = [{"index": each.index, "score": each.relevance_score} for each in results]
        assert_ranked(ranked, expected, "index", TOLERANCE)
        assert len(ranked) == options.get("top_n", 3)
    (only,) = first.rerank(query="a dog", documents=[{"text": "a", "url": "u"}]).results
    assert (only.document.text, only.document.url) == ("a", "u")
    documents = [{"title": "a city", "text": "the dog", "year": 7}, {"text": "a"}]
    fields = ["year", "title", "text"]
    results = first.rerank(query="a", documents=documents, rank_fields=fields).results
    joined = models.relevance("a", ["7\na city\nthe dog", "a"])
    assert {r.index: r.relevance_score for r in results} == pytest.approx(joined, abs=TOLERANCE)
    with pytest.raises(cohere.core.ApiError, match="rank_fields"):
        first.rerank(query="a", documents=documents, rank_fields=["title"])
    cut = second.rerank(model="rank", query="a", documents=["the dog is"], max_tokens_per_doc=2)
    shortened = models.relevance("a", ["the dog"])[0]
    assert cut.results[0].relevance_score == pytest.approx(shortened, abs=TOLERANCE)
    with pytest.raises(cohere.BadRequestError, match="empty"):
        second.rerank(model="rank", query="a", documents=[])


def test_hugging_face_embeddings(hugging_face, models):
    client, expected = hugging_face("embed"), models.vectors(TEXTS)
    assert_allclose(client.feature_extraction(TEXTS[0]), expected[:1], atol=TOLERANCE)
    raw = client.feature_extraction(TEXTS[0], normalize=False)
    assert_allclose(raw[0], models.output("embed", TEXTS[0]).mean(0), atol=TOLERANCE)
    cosines = client.sentence_similarity(TEXTS[0], TEXTS[1:])
    assert_allclose(cosines, expected[1:] @ expected[0], atol=TOLERANCE)


@pytest.mark.parametrize(
    "options", [{}, {"top_k": 2}, {"top_k": 2, "function_to_apply": "sigmoid"}]
)
def test_hugging_face_labels(hugging_face, models, options):
    reference = models.pipeline("text-classification", "mood")
    expected = by_label(reference(TEXTS[0], **options | {"top_k": None}))
    labels = hugging_face("mood").text_classification(TEXTS[0], **options)
    assert_ranked(labels, expected, "label", TOLERANCE)
    assert len(labels) == options.get("top_k", 3)


def test_hugging_face_zero_shot(hugging_face, models):
    choices = ["dog", "city", "harbour"]
    expected = models.pipeline("zero-shot-classification", "nli")(TEXTS[0], choices)
    labels = hugging_face("nli").zero_shot_classification(TEXTS[0], choices)
    scores = dict(zip(expected["labels"], expected["scores"], strict=True))
    assert_ranked(labels, scores, "label", TOLERANCE)


def test_hugging_face_entities(hugging_face, models):
    for strategy, key in [(None, "entity_group"), ("average", "entity_group"), ("none", "entity")]:
        reference = models.pipeline("ner", "names", aggregation_strategy=strategy or "first")
        found = hugging_face("names").token_classification(TEXTS[0], aggregation_strategy=strategy)
        expected = [(e[key], e["start"], e["end"]) for e in reference(TEXTS[0])]
        assert [(e[key], e.start, e.end) for e in found] == expected != []


def test_hugging_face_answers(hugging_face, models):
    context = "the dog was in the city harbour before the council"
    model, words = models.saved["answer"]
    output = model(**words("a", context, return_tensors="pt"))
    eligible = [0, *range(3, 13)]
    starts, ends = (logits[0, eligible].softmax(0)[1:].detach() for logits in output.to_tuple())
    scores = torch.outer(starts, ends).triu()
    first, last = divmod(int(scores.argmax()), 10)
    found = hugging_face("answer").question_answering("a", context)
    assert found.answer == " ".join(context.split()[first : last + 1])
    assert found.answer == context[found.start : found.end]
    several = hugging_face("answer").question_answering("a", context, top_k=3)
    words = context.split()
    spans = {" ".join(words[i : j + 1]): 0 for i in range(10) for j in range(i, 10)}
    for score, place in zip(*scores.flatten().topk(16), strict=True):
        spans[" ".join(words[place // 10 : place % 10 + 1])] += float(score)
    assert_ranked(several, spans, "answer", TOLERANCE)
    assert len(several) == 3


@pytest.mark.parametrize("options", [{}, {"targets": ["dog", "city"]}])
def test_hugging_face_masks(hugging_face, models, options):
    text = "The [MASK] was in Reykjavík, too."
    expected = models.pipeline("fill-mask", "mask")(text, **options)
    found = hugging_face("mask").fill_mask(text, **options)
    for ours, theirs in zip(found, expected, strict=True):
        assert {key: ours[key] for key in theirs} == theirs | {
            "score": pytest.approx(theirs["score"], abs=TOLERANCE)
        }


@pytest.mark.parametrize("options", [{}, {"top_k": 2}])
def test_hugging_face_images(hugging_face, models, options):
    model, processor = models.image
    file = tiny_image_models.photographs()[1]
    scores = model(tiny_image_models.pixel_values(processor, [file])).logits[0].softmax(0)
    expected = dict(zip(model.config.id2label.values(), scores.tolist(), strict=True))
    labels = hugging_face("image").image_classification(file, **options)
    assert_ranked(labels, expected, "label", 1e-3)
    assert len(labels) == options.get("top_k", 5)


def tensor(name, array, **options):
    made = triton.InferInput(name, array.shape, np_to_triton_dtype(array.dtype))
    return made.set_data_from_numpy(array, **options)


def test_triton(server, models):
    client = triton.InferenceServerClient(server.url.removeprefix("http://"))
    assert client.is_server_live()
    assert client.is_server_ready()
    assert client.is_model_ready("tensors")
    assert not client.is_model_ready("absent")
    assert client.get_server_metadata()["extensions"] == ["binary_tensor_data"]
    declared = client.get_model_metadata("tensors", "1")["inputs"][0]
    assert declared == {"name": "x", "datatype": "FP32", "shape": [-1, 2]}

    arrays = {
        "flags": np.array([True, False]),
        "words": np.array(["é".encode(), b""], object),
        "x": np.float32([[1, 2], [4, -8]]),
        "big": np.int64([2**62 + 1]),
    }
    half = tensor("half", np.float16([1.5]))
    for is_binary in [True, False]:
        inputs = [tensor(*each, binary_data=is_binary) for each in arrays.items()]
        names = ["negated", "inverse", "flipped"]
        outputs = None if is_binary else [triton.InferRequestedOutput(n, False) for n in names]
        result = client.infer("tensors", [*inputs, half], outputs=outputs, request_id="7")
        assert result.get_response()["id"] == "7"
        assert_array_equal(result.as_numpy("inverse"), 1 / arrays["x"])
        assert result.as_numpy("negated").tolist() == [-(2**62) - 1]
        assert result.as_numpy("flipped").tolist() == [False, True]
    result = client.infer("tensors", [*inputs, half])
    assert result.as_numpy("same").tolist() == arrays["words"].tolist()
    assert result.as_numpy("twice").tolist() == [3]
    with pytest.raises(InferenceServerException, match="half"):
        client.infer("tensors", inputs)

    texts = [tensor("text", np.array(TEXTS, object))]
    scores = [torch.tensor(models.output("mood", text)).softmax(0) for text in TEXTS]
    assert_allclose(client.infer("mood", texts).as_numpy("scores"), scores, atol=TOLERANCE)
    vectors = client.infer("embed", texts).as_numpy("embedding")
    assert_allclose(vectors[2], models.output("embed", TEXTS[2]).mean(0), atol=TOLERANCE)
