"""PyTorch's exports reach the fused plan of their checkpoint, and give the same numbers."""

import re
from collections import Counter

import numpy as np
import pytest
import torch

import exports
import ingot
import tiny_models

TEXTS = ["a", "the dog was in the harbour before the council of the city passed a query"]
FORMS = [
    ("script", "eager", 14),
    ("script", "sdpa", 17),
    ("dynamo", "eager", 18),
    ("dynamo", "sdpa", 20),
    ("dynamo", "sdpa", 23),
]
WITHOUT_SDPA = {"mpnet", "deberta-v2", "deberta-v3"}
# The second exporter takes seconds for each model.
ALWAYS_BY_DYNAMO = {("bert", 23), ("modernbert", 20), ("qwen3", 23)}


def cases():
    # Tracing experts records only the routes that the example took.
    for family in (name for name in tiny_models.FAMILIES if name != "privacy-filter"):
        for exporter, attention, opset in FORMS:
            if attention == "sdpa" and family in WITHOUT_SDPA:
                continue
            is_quick = exporter == "script" or (family, opset) in ALWAYS_BY_DYNAMO
            marks = [] if is_quick else [pytest.mark.slow]
            yield pytest.param(family, exporter, attention, opset, marks=marks)


def steps(plan):
    return re.findall(r"= (?:ingot\.)?(\w+)\(", plan)


def attention_settings(plan):
    """The attributes of each attention, apart from its scale, which exporters round differently."""
    lines = [line for line in plan.splitlines() if "Attention(" in line]
    return [re.findall(r"(?:after|before|heads|key_heads|key_size)=\d+", line) for line in lines]


@pytest.mark.parametrize(("family", "exporter", "attention", "opset"), list(cases()))
def test_export(tmp_path, family, exporter, attention, opset):
    model, words = tiny_models.save(tmp_path, family, attention=attention)
    exports.export(model, tmp_path / "model.onnx", exporter, opset)
    batch = words(TEXTS, padding=True, return_tensors="pt")
    with torch.no_grad():
        states = model(**batch).last_hidden_state.numpy()
    real = batch["attention_mask"].numpy().astype(bool)

    exported, built = (
        ingot.load(tmp_path, "feature-extraction", runtime, compute="fp32")
        for runtime in ("onnx", "pt")
    )
    np.testing.assert_allclose(exported.embed(TEXTS), built.embed(TEXTS), atol=2e-5)
    assert len(attention_settings(exported.plan())) == model.config.num_hidden_layers
    assert attention_settings(exported.plan()) == attention_settings(built.plan())
    ours, theirs = Counter(steps(built.plan())), Counter(steps(exported.plan()))
    assert not theirs.keys() & {"Softmax", "Erf", "Tanh", "Sigmoid", "Sqrt"}
    assert ("Rotary" in theirs) == ("Rotary" in ours)
    for step in ("LayerNormalization", "RMSNormalization"):
        assert theirs[step] == ours[step], step
    if family == "bert":
        assert theirs == ours

    session = ingot.Session(tmp_path / "model.onnx")
    [raw] = session.run(
        None, {port.name: batch[port.name].numpy() for port in session.get_inputs()}
    )
    np.testing.assert_allclose(raw[real], states[real], atol=5e-5)
    assert "Softmax" not in steps(session.plan())


def test_minilm_has_one_plan_from_both_of_its_files():
    built = ingot.load("sentence-transformers/all-MiniLM-L6-v2", runtime="pt").plan()
    exported = ingot.load("Xenova/all-MiniLM-L6-v2", runtime="onnx").plan()
    layer = ["PackedLinear", "Attention", "PackedLinear", "LayerNormalization"]
    layer += ["PackedLinear", "PackedLinear", "LayerNormalization"]
    assert steps(built)[7:] == steps(exported)[7:] == [*layer * 6, "ReduceMean"]
    assert sorted(steps(built)) == sorted(steps(exported))
