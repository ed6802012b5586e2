"""What each task does around its model, on small seeded models."""

import functools
import json
import threading

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from sentence_transformers import CrossEncoder
from tokenizers import Tokenizer, models, pre_tokenizers

import ingot
import tiny_models
from comparisons import assert_ranked, assert_same_entities, by_label

TEXTS = ["The city council argued about a dog.", "a", "Reykjavík harbour, before dawn!"]
TOLERANCE = 5e-5


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    @functools.cache
    def save(head, **options):
        folder = tmp_path_factory.mktemp(head)
        return folder, *tiny_models.save(folder, "bert", head, **options)

    return save


@pytest.fixture(scope="module")
def load(saved):
    return lambda head, **options: ingot.load(saved(head, **options)[0], compute="fp32")


@pytest.mark.parametrize(
    "options",
    [
        {"labels": ("good", "bad")},
        {"labels": ("toxic",)},
        {"labels": ("a", "b", "c"), "problem_type": "multi_label_classification"},
        {"labels": ("LABEL_0",), "problem_type": "regression"},
        {"labels": ("LABEL_0", "LABEL_1")},
    ],
)
def test_classification_scores(options, saved, load):
    _, model, words = saved("sequence", **options)
    reference = transformers.pipeline("text-classification", model, tokenizer=words, top_k=None)
    loaded = load("sequence", **options)
    assert loaded.info["task"] == "text-classification"
    for text in TEXTS:
        assert_ranked(loaded.classify(text), by_label(reference(text)[0]), "label", TOLERANCE)
    logits = by_label(reference(TEXTS[0], function_to_apply="none")[0])
    (best,) = loaded.classify(TEXTS[0], raw_scores=True, top_k=1)
    assert_ranked([best], logits, "label", TOLERANCE)


@pytest.mark.filterwarnings("ignore::ingot.TruncationWarning")
@pytest.mark.parametrize(
    "options",
    [
        {"labels": ["city", "dog", "a {} harbour"]},
        {"labels": ["city", "dog"], "multi_label": True, "hypothesis_template": "It is about {}"},
        {"labels": ["city"]},
    ],
)
def test_zero_shot(options, saved, load):
    _, model, words = saved("sequence")
    reference = transformers.pipeline("zero-shot-classification", model, tokenizer=words)
    texts = [*TEXTS, "the dog and " * 80]
    settings = {key: value for key, value in options.items() if key != "labels"}
    results = load("sequence").classify(texts, **options)
    for text, labels in zip(texts, results, strict=True):
        expected = reference(text, options["labels"], **settings)
        scores = dict(zip(expected["labels"], expected["scores"], strict=True))
        assert len(labels) == len(scores)
        assert_ranked(labels, scores, "label", TOLERANCE)


@pytest.mark.parametrize("activation", [None, torch.nn.Identity()])
def test_reranking(activation, saved, tmp_path):
    reference = CrossEncoder(
        str(saved("sequence", labels=("LABEL_0",))[0]), activation_fn=activation, device="cpu"
    )
    reference.save(str(tmp_path), create_model_card=False)
    query, documents = "the city " * 50, [*TEXTS, "a dog " * 70]
    expected = reference.predict([(query, document) for document in documents])
    with pytest.warns(ingot.TruncationWarning) as caught:
        ranking = ingot.load(tmp_path, compute="fp32").rerank(query, documents)
    assert caught[0].message.indices == [3]
    assert len(ranking) == len(documents)
    assert_ranked(ranking, dict(enumerate(expected.tolist())), "index", TOLERANCE)


def edit_weights(folder, edit):
    tensors = load_file(folder / "model.safetensors")
    edit(tensors)
    save_file(tensors, folder / "model.safetensors")


@pytest.mark.parametrize(
    "options", [{"labels": ("toxic",)}, {"labels": ("LABEL_0",), "problem_type": "regression"}]
)
def test_any_classifier_with_one_label_reranks(options, saved, load):
    reference = CrossEncoder(str(saved("sequence", **options)[0]), device="cpu")
    expected = dict(enumerate(reference.predict([("dog", text) for text in TEXTS])))
    assert_ranked(load("sequence", **options).rerank("dog", TEXTS), expected, "index", TOLERANCE)


def test_saturated_scores_keep_their_order(tmp_path):
    tiny_models.save(tmp_path, "bert", "sequence", labels=["LABEL_0"])
    edit_weights(tmp_path, lambda tensors: tensors["classifier.bias"].add_(40))
    model = ingot.load(tmp_path)
    logits = model.rerank("dog", TEXTS * 2, raw_scores=True)
    assert model.rerank("dog", TEXTS * 2) == [r | {"score": 1.0} for r in logits]
    assert [r["score"] for r in logits] == sorted((r["score"] for r in logits), reverse=True)


@pytest.mark.parametrize("aggregation", ["first", "max", "average", "simple"])
def test_entities(aggregation, saved, load):
    _, model, words = saved("token")
    reference = transformers.pipeline(
        "ner", model, tokenizer=words, aggregation_strategy=aggregation
    )
    texts = [*TEXTS, "  🙂 Dawn, 東京 and the quinces 🙂 of Reykjavík\n"]
    results = load("token").entities(texts, aggregation=aggregation)
    assert any(results)
    for text, entities in zip(texts, results, strict=True):
        assert_same_entities(entities, reference(text), text, TOLERANCE)


@pytest.mark.parametrize(("offsets", "encoding"), [("bytes", "utf-8"), ("utf16", "utf-16-le")])
def test_offsets_in_other_units(offsets, encoding, load):
    text = "🙂 é Dawn, 東京 and the quinces 🙂 of Reykjavík " * 3
    unit, encoded = len(" ".encode(encoding)), text.encode(encoding)
    spans = [(e, e["text"]) for e in load("token").entities(text, offsets=offsets)]
    answer = load("span").answer("dog", text, offsets=offsets)
    assert spans
    for span, quoted in [*spans, (answer, answer["answer"])]:
        assert encoded[unit * span["start"] : unit * span["end"]].decode(encoding) == quoted


def without_context(tensors):
    """Leaves each token's logits depending on that token alone."""
    for name, tensor in tensors.items():
        if "position_embeddings" in name or "attention.output.dense" in name:
            tensor.zero_()


@pytest.mark.parametrize("stride", [None, 0, 7, 157])
def test_entities_cover_a_long_text_once(stride, tmp_path):
    _, words = tiny_models.save(tmp_path, "bert", "token", max_position_embeddings=2000)
    edit_weights(tmp_path, without_context)
    text = " ".join(TEXTS * 18)
    assert len(words(text)["input_ids"]) > 3 * tiny_models.POSITIONS
    words.model_max_length = 2000
    whole = transformers.pipeline(
        "ner", str(tmp_path), tokenizer=words, aggregation_strategy="first"
    )
    entities = ingot.load(tmp_path, compute="fp32").entities(text, stride=stride)
    assert entities[-1]["end"] > len(text) - 80
    assert_same_entities(entities, whole(text), text, TOLERANCE)


def test_tags_that_close_an_entity(tmp_path):
    _, words = tiny_models.save(tmp_path, "bert", "token", labels=["S-A", "I-A", "E-A"])
    edit_weights(tmp_path, without_context)
    model = transformers.AutoModelForTokenClassification.from_pretrained(tmp_path)
    text = " ".join("abcdefghijklmnopqrstuvwxyz")
    with torch.no_grad():
        ids = model(**words(text, return_tensors="pt")).logits[0, 1:-1].argmax(-1).tolist()
    assert set(ids) == {0, 1, 2}
    starts = [i for i in range(len(ids)) if i == 0 or ids[i] == 0 or ids[i - 1] != 1]
    entities = ingot.load(tmp_path, compute="fp32").entities(text)
    assert [(e["label"], e["start"]) for e in entities] == [("A", 2 * i) for i in starts]


def test_words_end_at_punctuation_and_ideographs_whatever_the_tokenizer(tmp_path):
    tiny_models.save(tmp_path, "bert", "token", labels=["S-WORD"])
    pieces = ["<unk>", "▁", "▁Pa", "ris", ",", "東", "京", "é", "t"]
    native = Tokenizer(models.Unigram([(piece, -1.0) for piece in pieces], unk_id=0))
    native.pre_tokenizer = pre_tokenizers.Metaspace()
    native.save(str(tmp_path / "tokenizer.json"))
    entities = ingot.load(tmp_path).entities("Paris,  été 東京")
    assert [entity["text"] for entity in entities] == ["Paris", ",", "été", "東", "京"]


def test_an_answer_is_found_at_the_end_of_a_long_context(tmp_path):
    tiny_models.save(tmp_path, "bert", "span")

    def point_at_dog(tensors):
        without_context(tensors)
        for name, tensor in tensors.items():
            if "output.dense" in name or "token_type" in name or name.endswith("LayerNorm.bias"):
                tensor.zero_()
        dog = tensors["bert.embeddings.word_embeddings.weight"][tiny_models.vocabulary()["dog"]]
        tensors["qa_outputs.weight"][:] = 10 * dog

    edit_weights(tmp_path, point_at_dog)
    context = "the city of a harbour " * 400 + "dog"
    found, empty = ingot.load(tmp_path).answer("about", [context, ""])
    assert (found["answer"], found["start"], found["end"]) == (
        "dog",
        len(context) - 3,
        len(context),
    )
    assert empty == {"answer": "", "start": 0, "end": 0, "score": 0}


CALLS = {
    "none": lambda model, texts: model.embed(texts).tolist(),
    "sequence": lambda model, texts: model.classify(texts, labels=["city", "dog"]),
    "token": lambda model, texts: model.entities(texts),
    "span": lambda model, texts: model.answer("the dog", texts),
    "words": lambda model, texts: model.fill_mask(texts),
}


@pytest.mark.parametrize("head", CALLS)
def test_a_result_is_the_same_in_any_company(head, saved):
    texts = [f"[MASK] {text} {i}" for i in range(40) for text in TEXTS]
    single = ingot.load(saved(head)[0], threads=1)
    alone = [CALLS[head](single, text) for text in texts]
    model = ingot.load(saved(head)[0], threads=3)
    assert CALLS[head](model, []) == []
    results = []
    callers = [
        threading.Thread(target=lambda: results.append(CALLS[head](model, texts))) for _ in range(3)
    ]
    for caller in callers:
        caller.start()
    for caller in callers:
        caller.join()
    assert results == [alone] * 3


@pytest.mark.parametrize("head", CALLS)
def test_run_gives_what_the_method_of_the_task_gives(head, load):
    model, texts = load(head), [f"[MASK] {text}" for text in TEXTS]
    first = ["the dog"] if head == "span" else []
    options = {"labels": np.array(["city", "dog"])} if head == "sequence" else {}
    expected = CALLS[head](model, texts)
    assert model.run(*first, texts, **options) == expected
    assert model.run(*first, texts[0], **options) == expected[0]


@pytest.mark.parametrize("shape", [str, lambda name: {name}, lambda name: iter([name])])
def test_run_takes_a_list_in_any_shape_that_the_method_takes(load, shape):
    model = load("token")
    every = model.entities(TEXTS[0])
    label = every[0]["label"]
    expected = [entity for entity in every if entity["label"] == label]
    assert model.run(TEXTS[0], categories=shape(label)) == expected
    assert model.entities(TEXTS[0], categories=shape(label)) == expected


def test_run_ranks_the_documents_of_each_query(load):
    model = load("sequence", labels=("LABEL_0",))
    later = [r | {"index": r["index"] + 3} for r in model.rerank("city", TEXTS, top_k=2)]
    ranked = model.run(["dog"] * 3 + ["city"] * 3, TEXTS * 2, top_k=np.int64(2))
    assert ranked == model.rerank("dog", TEXTS, top_k=2) + later
    with pytest.raises(ingot.InputError, match="input 2"):
        load("span").run("dog", ["a", "b", None])


def test_more_texts_than_are_held_at_once(load):
    model = load("none")
    texts = [str(i % 997) for i in range(9000)]
    np.testing.assert_array_equal(
        model.embed(texts), model.embed(texts[:997])[np.arange(9000) % 997]
    )


@pytest.mark.parametrize("head", CALLS)
@pytest.mark.parametrize("fault", ["not finite", "outside"])
def test_a_failure_names_its_input_and_does_not_quote_it(head, fault, tmp_path):
    tiny_models.save(tmp_path, "bert", head)
    name = ("" if head == "none" else "bert.") + "embeddings.word_embeddings.weight"
    if fault == "outside":
        words = tiny_models.tokenizer()
        words.add_tokens(["~secret"])
        words.save_pretrained(tmp_path)
    else:

        def poison(tensors):
            tensors["cls.predictions.decoder.weight"] = tensors[name].clone()
            tensors[name][tiny_models.vocabulary()["~"]] = float("nan")

        edit_weights(tmp_path, poison)
    texts = ["[MASK] dog"] * 30 + ["[MASK] ~secret", "[MASK] city"]
    with pytest.raises(ingot.InputError, match=f"input 30: .*{fault}") as caught:
        CALLS[head](ingot.load(tmp_path), texts)
    assert caught.value.index == 30
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize(
    ("head", "call", "error", "message"),
    [
        ("token", lambda m: m.embed([]), ingot.UsageError, r"token-classification.*entities\(\)"),
        ("none", lambda m: m.rerank("a", []), ingot.UsageError, "task text-ranking"),
        ("none", lambda m: m.embed(["a", "\ud800"]), ingot.InputError, "input 1.*surrogate"),
        ("none", lambda m: m.embed(["a", None]), ingot.InputError, "input 1.*not a str"),
        ("none", lambda m: m.embed(b"a"), ingot.UsageError, "not bytes"),
        ("none", lambda m: m.run("a", dimension=4), ingot.UsageError, 'no option "dimension"'),
        ("none", lambda m: m.run("a", dimensions=object()), ingot.UsageError, "type object"),
        ("none", lambda m: m.run("a", "b"), ingot.UsageError, "no pairs"),
        ("none", lambda m: m.rerank("\ud800", "a"), ingot.DataError, "query.*surrogate"),
        ("token", lambda m: m.run("a", categories=[]), ingot.UsageError, "categories is empty"),
        ("span", lambda m: m.run("a"), ingot.UsageError, 'pairs.*"context"'),
        ("words", lambda m: m.fill_mask([], top_k=-1), ingot.UsageError, "whole number"),
        ("sequence", lambda m: m.classify("a"), ingot.UsageError, "needs labels"),
        ("sequence", lambda m: m.classify("a", labels=["a " * 200]), ingot.UsageError, "no room"),
        (
            "sequence",
            lambda m: m.classify("a", labels=["a"], hypothesis_template="a"),
            ingot.UsageError,
            "where the label goes",
        ),
        ("token", lambda m: m.entities("a", stride=158), ingot.UsageError, "stride"),
        ("token", lambda m: m.entities("a", offsets="words"), ingot.UsageError, "code_points"),
        ("span", lambda m: m.answer(["a", " "], "a"), ingot.InputError, "input 1.*empty"),
        ("span", lambda m: m.answer("a " * 200, "a"), ingot.InputError, "no room"),
        ("span", lambda m: m.answer(["a"], ["a", "a"]), ingot.UsageError, "as many"),
        ("words", lambda m: m.fill_mask("a"), ingot.InputError, r"no \[MASK\]"),
        ("words", lambda m: m.fill_mask("[MASK] a" * 100), ingot.InputError, "past the limit"),
    ],
)
def test_bad_calls(head, call, error, message, load):
    with pytest.raises(error, match=message):
        call(load(head))


def test_an_export_runs_its_vocabulary_only_on_masked_rows(tmp_path):
    model, _ = tiny_models.save(tmp_path, "bert", "words")
    expected = ingot.load(tmp_path, compute="fp32").fill_mask("the [MASK] of a [MASK]")
    tiny_models.export(model, tmp_path / "model.onnx")
    loaded = ingot.load(tmp_path, compute="fp32")
    assert loaded.info["runtime"] == "onnx"
    assert loaded.plan().index("Compress") < loaded.plan().rindex("Linear")
    for tokens, theirs in zip(loaded.fill_mask("the [MASK] of a [MASK]"), expected, strict=True):
        assert_ranked(tokens, {token["id"]: token["score"] for token in theirs}, "id", TOLERANCE)
    # The export cannot embed, so that is no fallback.
    info = ingot.load(tmp_path, "feature-extraction").info
    assert (info["runtime"], info["fallback"]) == ("pt", None)


def test_a_tokenizer_without_types_gives_zeros(tmp_path):
    model, _ = tiny_models.save(tmp_path, "bert", "sequence", labels=["LABEL_0"])
    words = tiny_models.tokenizer(has_types=False)
    words.save_pretrained(tmp_path)
    assert "model_input_names" in json.loads((tmp_path / "tokenizer_config.json").read_text())
    expected = model(**words("dog", "the city", return_tensors="pt")).logits.item()
    (result,) = ingot.load(tmp_path, compute="fp32").rerank("dog", ["the city"], raw_scores=True)
    assert result["score"] == pytest.approx(expected, abs=TOLERANCE)
