"""Pooling, later modules, prompts and limits, beside sentence-transformers on a small model."""

import json
import shutil

import numpy as np
import pytest
import torch
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules

import ingot
import tiny_models
from tiny_models import WIDTH

TEXTS = ["", "a", "The city council argued about a dog long before dawn.", "Reykjavík HARBOUR"]
MODES = ["cls", "max", "mean", "mean_sqrt_len_tokens", "weightedmean", "lasttoken"]
PROMPTS = {"query": "query: ", "passage": "the passage is "}


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("encoder")
    tiny_models.save(folder, "bert")
    return folder


@pytest.fixture
def make(encoder, tmp_path):
    def save(*later, **options):
        chain = [modules.Transformer(str(encoder)), *(later or [modules.Pooling(WIDTH)])]
        SentenceTransformer(modules=chain, device="cpu", **options).save(
            str(tmp_path), create_model_card=False
        )
        return tmp_path

    torch.manual_seed(0)
    return save


def assert_matches(folder, texts=TEXTS, **options):
    expected = SentenceTransformer(str(folder), device="cpu").encode(texts, **options)
    vectors = ingot.load(folder, compute="fp32").embed(texts, **options)
    np.testing.assert_allclose(vectors, expected, atol=5e-5)


def write(path, value):
    path.write_text(json.dumps(value))


@pytest.mark.parametrize("mode", [*MODES, ("lasttoken", "cls", "mean")])
def test_pooling(mode, make):
    assert_matches(make(modules.Pooling(WIDTH, mode)))


@pytest.mark.parametrize("include_prompt", [True, False])
def test_prompts(include_prompt, make):
    pooling = modules.Pooling(WIDTH, MODES, include_prompt=include_prompt)
    folder = make(pooling, prompts=PROMPTS, default_prompt_name="query")
    assert_matches(folder)
    assert_matches(folder, prompt_name="passage")
    model = ingot.load(folder)
    np.testing.assert_array_equal(
        model.embed(TEXTS, prompt_name="document"), model.embed(TEXTS, prompt_name="passage")
    )
    with pytest.raises(ingot.UsageError, match=r'no prompt "title".*passage, query'):
        model.embed([], prompt_name="title")


def test_modules_run_in_order(make):
    folder = make(
        modules.Pooling(WIDTH),
        modules.Dense(WIDTH, 24),
        modules.Normalize(),
        modules.Dense(24, 20, bias=False, activation_function=torch.nn.GELU(), use_residual=True),
        modules.Dropout(),
        modules.LayerNorm(20),
        modules.Dense(20, 16, activation_function=None),
        modules.Normalize(),
    )
    assert_matches(folder)


def test_dimensions_and_normalize(make):
    folder = make(truncate_dim=20)
    assert_matches(folder)
    reference = SentenceTransformer(str(folder), device="cpu")
    model = ingot.load(folder, compute="fp32")
    expected = reference.encode(TEXTS, truncate_dim=8, normalize_embeddings=True)
    np.testing.assert_allclose(
        model.embed(TEXTS, dimensions=8, normalize=True), expected, atol=1e-5
    )
    assert model.embed([]).shape == (0, 20)
    with pytest.raises(ingot.UsageError, match="from 1 to 32, not 33"):
        model.embed("a", dimensions=33)


def test_files_of_early_releases(encoder, tmp_path):
    shutil.copytree(encoder, tmp_path / "0_Transformer")
    (tmp_path / "1_Pooling").mkdir()
    kinds = ["Transformer", "Pooling", "Normalize"]
    write(
        tmp_path / "modules.json",
        [
            {
                "idx": i,
                "name": str(i),
                "path": f"{i}_{kind}",
                "type": f"sentence_transformers.models.{kind}",
            }
            for i, kind in enumerate(kinds)
        ],
    )
    switches = {"pooling_mode_mean_tokens": True, "pooling_mode_max_tokens": True}
    write(tmp_path / "1_Pooling/config.json", {"word_embedding_dimension": WIDTH, **switches})
    settings = {"max_seq_length": 18, "do_lower_case": True}
    write(tmp_path / "0_Transformer/sentence_bert_config.json", settings)
    with pytest.warns(ingot.TruncationWarning) as caught:
        assert_matches(tmp_path)
    assert caught.pop(ingot.TruncationWarning).message.indices == [2]


@pytest.mark.parametrize("outputs", [["pooler_output", "last_hidden_state"], ["last_hidden_state"]])
def test_modules_follow_an_export_that_stops_at_token_states(outputs, make):
    folder = make(modules.Pooling(WIDTH, "max"), modules.Dense(WIDTH, 8))
    tiny_models.export(tiny_models.build("bert"), folder / "onnx/model.onnx", outputs)
    assert ingot.load(folder).info["runtime"] == "onnx"
    assert_matches(folder)
    by_file = ingot.load(folder / "onnx/model.onnx").embed(TEXTS)
    np.testing.assert_array_equal(by_file, ingot.load(folder).embed(TEXTS))


@pytest.mark.parametrize(
    ("path", "edit", "message"),
    [
        ("1_Pooling/config.json", lambda c: c | {"pooling_mode": "median"}, '"median" is not'),
        ("modules.json", lambda m: [*m, {"type": "custom.Whiten", "path": ""}], "custom.Whiten"),
        ("modules.json", lambda m: [m[0], m[1] | {"path": "../x"}], "not a relative path"),
    ],
)
def test_an_unknown_step_is_refused(path, edit, message, make):
    folder = make()
    write(folder / path, edit(json.loads((folder / path).read_text())))
    with pytest.raises(ingot.DataError, match=message):
        ingot.load(folder)
