"""Every family and head, beside transformers on small seeded models."""

import json

import numpy as np
import pytest
import torch
import transformers

import ingot
import tiny_models
from comparisons import assert_ranked, assert_same_entities, by_label

LONG = (
    "The harbour pilot quietly repaired the 1911 footbridge before dawn, and nobody noticed. A "
    "retired chemist photographed a crate of quinces for $40 in Reykjavík! Our neighbour "
    "forgot three thermometers."
)
# The padding token in a text takes no position in RoBERTa and MPNet.
TEXTS = ["a", "The city [PAD] council argued about a dog.", LONG]
TOLERANCE = 5e-5


def families_with(head):
    return [family for family in tiny_models.FAMILIES if head in tiny_models.heads_of(family)]


def outputs_of(model, words, *texts):
    with torch.no_grad():
        return model(**words(*texts, return_tensors="pt"))


def pooled(model, words, text):
    states = outputs_of(model, words, text).last_hidden_state[0]
    return states[-1] if model.config.model_type == "qwen3" else states.mean(0)


def test_the_long_text_nearly_fills_the_positions():
    assert 130 < len(tiny_models.tokenizer()(LONG)["input_ids"]) <= tiny_models.POSITIONS


@pytest.mark.parametrize("family", families_with("none"))
def test_states(family, tmp_path):
    model, words = tiny_models.save(tmp_path, family)
    expected = [pooled(model, words, text) for text in TEXTS]
    loaded = ingot.load(tmp_path, compute="fp32")
    np.testing.assert_allclose(loaded.embed(TEXTS), expected, atol=TOLERANCE)
    assert loaded.info["max_tokens"] == tiny_models.POSITIONS
    assert "declares no pooling" in loaded.info["notes"][0]
    assert "Softmax" not in loaded.plan()


@pytest.mark.parametrize("family", families_with("sequence"))
def test_sequence_head(family, tmp_path):
    model, words = tiny_models.save(tmp_path, family, "sequence")
    reference = transformers.pipeline("text-classification", model, tokenizer=words, top_k=None)
    for compute, tolerance in ("fp32", TOLERANCE), ("auto", 0.005), ("int8", 0.05):
        loaded = ingot.load(tmp_path, "text-classification", compute=compute)
        for labels, expected in zip(loaded.classify(TEXTS), reference(TEXTS), strict=True):
            assert len(labels) == 3
            assert_ranked(labels, by_label(expected), "label", tolerance)


@pytest.mark.parametrize("family", families_with("token"))
def test_token_head(family, tmp_path):
    model, words = tiny_models.save(tmp_path, family, "token")
    reference = transformers.pipeline("ner", model, tokenizer=words, aggregation_strategy="simple")
    entities = ingot.load(tmp_path, compute="fp32").entities(LONG, aggregation="simple")
    assert entities
    assert_same_entities(entities, reference(LONG), LONG, TOLERANCE)


@pytest.mark.parametrize("family", families_with("span"))
def test_span_head(family, tmp_path):
    model, words = tiny_models.save(tmp_path, family, "span")
    # Each word is one token and occurs once, so the answer is simply the likeliest span.
    question, context = "the dog", " ".join("bcdefghijklmnopqrstuvwxyz")
    result = outputs_of(model, words, question, context)
    eligible = [0, *range(4, 29)]
    starts = result.start_logits[0, eligible].softmax(0)[1:]
    ends = result.end_logits[0, eligible].softmax(0)[1:]
    spans = torch.outer(starts, ends).triu().tril(14)
    first, last = divmod(spans.argmax().item(), len(ends))
    assert ingot.load(tmp_path, compute="fp32").answer(question, context) == {
        "answer": context[2 * first : 2 * last + 1],
        "start": 2 * first,
        "end": 2 * last + 1,
        "score": pytest.approx(spans.max().item(), abs=TOLERANCE),
    }


@pytest.mark.parametrize("family", families_with("words"))
def test_words_head(family, tmp_path):
    model, words = tiny_models.save(tmp_path, family, "words")
    text = LONG.replace("pilot", "[MASK]").replace("quinces", "[MASK]")
    rows = [i for i, token in enumerate(words(text)["input_ids"]) if token == words.mask_token_id]
    expected = outputs_of(model, words, text).logits[0, rows].softmax(-1)
    loaded = ingot.load(tmp_path, compute="fp32")
    for tokens, chances in zip(loaded.fill_mask(text), expected, strict=True):
        assert len(tokens) == 5
        assert_ranked(tokens, dict(enumerate(chances.tolist())), "id", TOLERANCE)
    plan = loaded.plan()
    assert plan.rindex("Attention") < plan.index("Compress") < plan.rindex("Linear")


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_sharded_checkpoints(dtype, tmp_path):
    model, words = tiny_models.build("bert").to(dtype), tiny_models.tokenizer()
    model.save_pretrained(tmp_path, max_shard_size="20KB")
    words.save_pretrained(tmp_path)
    assert len(list(tmp_path.glob("*.safetensors"))) > 1
    vector = ingot.load(tmp_path, compute="fp32").embed(LONG)
    np.testing.assert_allclose(vector, pooled(model.float(), words, LONG), atol=TOLERANCE)


def test_deberta_with_the_buckets_of_its_published_models(tmp_path):
    sizes = {"position_buckets": 256, "max_position_embeddings": 512}
    model, words = tiny_models.save(tmp_path, "deberta-v3", **sizes)
    words.model_max_length = 512
    words.save_pretrained(tmp_path)
    text = " ".join("abcdefghijklmnopq" * 30)
    vector = ingot.load(tmp_path, compute="fp32").embed(text)
    np.testing.assert_allclose(vector, pooled(model, words, text), atol=2e-6)


def edit_config(folder, changes):
    config = json.loads((folder / "config.json").read_text())
    config = {key: value for key, value in (config | changes).items() if value is not None}
    (folder / "config.json").write_text(json.dumps(config))


def test_modernbert_configs_from_before_transformers_5(tmp_path):
    _, words = tiny_models.save(tmp_path, "modernbert")
    older = {"global_rope_theta": 900, "local_rope_theta": 50, "global_attn_every_n_layers": 2}
    edit_config(tmp_path, {"layer_types": None, "rope_parameters": None, **older})
    expected = pooled(transformers.AutoModel.from_pretrained(tmp_path), words, LONG)
    loaded = ingot.load(tmp_path, compute="fp32")
    np.testing.assert_allclose(loaded.embed(LONG), expected, atol=TOLERANCE)
    assert loaded.plan().count("before=8") == 2


@pytest.mark.parametrize(
    ("family", "changes", "message"),
    [
        ("bert", {"model_type": "longformer"}, r'"longformer".*These are: bert.*ONNX'),
        ("bert", {"hidden_act": "mish"}, '"mish" is not supported'),
        ("bert", {"position_embedding_type": "relative_key"}, "absolute positions"),
        ("bert", {"num_hidden_layers": 3}, "no tensor.*layer.2"),
        ("bert", {"num_attention_heads": 0}, "num_attention_heads"),
        ("bert", {"architectures": ["BertForMultipleChoice"]}, "feature-extraction"),
        ("qwen3", {"rope_parameters": {"rope_type": "yarn"}}, '"yarn" is not supported'),
    ],
)
def test_what_cannot_be_honoured_is_refused(family, changes, message, tmp_path):
    tiny_models.save(tmp_path, family)
    edit_config(tmp_path, changes)
    with pytest.raises(ingot.DataError, match=message):
        ingot.load(tmp_path)


def test_pickled_weights_get_advice(tmp_path):
    model, _ = tiny_models.save(tmp_path, "bert")
    (tmp_path / "model.safetensors").unlink()
    torch.save(model.state_dict(), tmp_path / "pytorch_model.bin")
    with pytest.raises(ingot.DataError, match=r"pickled.*Safetensors or an ONNX export"):
        ingot.load(tmp_path)


def test_a_missing_head_is_not_made_up(tmp_path):
    tiny_models.save(tmp_path, "bert", "words")
    with pytest.raises(ingot.DataError, match="is for fill-mask, not question-answering"):
        ingot.load(tmp_path, "question-answering")
