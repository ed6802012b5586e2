"""Whole models in the execution provider, and the MLIR that it writes for them."""

import os
import re
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import hf_hub_download

import ingot
import tiny_models
from benchmarks import exports, models, redaction
from benchmarks.plugin_sessions import open_session, partitions
from iree_tools import compiled
from plugin_models import assert_agrees, cpu_outputs
from text_graphs import noise


@pytest.fixture(scope="module", autouse=True)
def export_folder(tmp_path_factory):
    os.environ.setdefault("INGOT_BENCH_MODELS", str(tmp_path_factory.mktemp("exports")))


def feed_for(session, lengths):
    mask = (np.arange(max(lengths)) < np.array(lengths)[:, None]).astype(np.int64)
    feed = {
        "input_ids": np.random.default_rng(0).integers(5, 100, mask.shape),
        "attention_mask": mask,
        "token_type_ids": mask * 0,
        "pixels": noise(len(lengths), 3, 224, 224),
    }
    return {port.name: feed[port.name] for port in session.get_inputs()}


@pytest.mark.parametrize("optimise", [False, True])
@pytest.mark.parametrize("family", ["bert", "modernbert"])
def test_small_exports(family, optimise, tmp_path):
    tiny_models.export(tiny_models.build(family), tmp_path / "m.onnx", ["last_hidden_state"])
    session = open_session(tmp_path / "m.onnx", optimise=optimise)
    assert len(partitions(session)) == 1
    for lengths in [1], [40, 35, 38]:
        assert_agrees(session, tmp_path / "m.onnx", feed_for(session, lengths), 1e-4)


MODELS = {
    "minilm": lambda: Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")),
    "bert": lambda: exports.text_model(models.BERT, "eager"),
    "resnet": lambda: exports.image_model(models.RESNET, "eager", any_batch=True),
}


@pytest.mark.slow
@pytest.mark.parametrize("optimise", [False, True])
@pytest.mark.parametrize("name", MODELS)
def test_a_model_is_one_partition(name, optimise):
    path = MODELS[name]()
    session = open_session(path, optimise=optimise)
    assert len(partitions(session)) == 1
    assert_agrees(session, path, feed_for(session, [60, 9]), 1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("optimise", [False, True])
def test_the_privacy_filter_is_one_partition(optimise):
    path = Path(redaction.model_folder(), redaction.GRAPH)
    session = open_session(path, optimise=optimise)
    assert len(partitions(session)) == 1
    # The second text's padding is longer than the band.
    feed = feed_for(session, [300, 20])
    [result], [expected] = session.run(None, feed), cpu_outputs(path, feed)
    # ONNX Runtime's own 8-bit experts are about 1% off, and routing is discontinuous.
    errors = np.linalg.norm(result - expected, axis=-1) / np.linalg.norm(expected, axis=-1)
    assert np.median(errors) < 0.02
    assert np.mean(result.argmax(-1) == expected.argmax(-1)) > 0.99


def assert_iree_agrees(module, path, session):
    with module.open() as lines:
        names = re.findall(r'"(\w+)"', lines.readlines(200)[1])
    feed = feed_for(session, [12, 5])
    [result] = compiled(module)([feed[name] for name in names])
    np.testing.assert_allclose(result, cpu_outputs(path, feed)[0], atol=1e-4, strict=True)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["minilm", "resnet"])
def test_iree_runs_the_dumped_view(name, tmp_path):
    path = MODELS[name]()
    session = open_session(path, {"dump_mlir": str(tmp_path)}, optimise=False)
    [module] = tmp_path.iterdir()
    assert not re.search(r"-> .*!torch\.none", module.read_text().partition("{-#")[0])
    assert_iree_agrees(module, path, session)


@pytest.mark.slow
def test_iree_runs_the_imported_resnet(tmp_path):
    path = MODELS["resnet"]()
    [module] = ingot.export(path, tmp_path / "m.mlir").files
    assert_iree_agrees(module, path, open_session(path))
