"""Checkpoints as ONNX files, run by ONNX Runtime beside transformers, and the files themselves."""

import errno
import json
import resource
import subprocess

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
import transformers

import ingot
import tiny_models
from iree_tools import compiled

MINILM = "sentence-transformers/all-MiniLM-L6-v2"


def padded_batch(names, lengths, vocabulary=100):
    chance = np.random.default_rng(sum(lengths))
    mask = (np.arange(max(lengths)) < np.array(lengths)[:, None]).astype(np.int64)
    batch = {
        "input_ids": np.where(mask, chance.integers(5, vocabulary, mask.shape), 1),
        "attention_mask": mask,
        "token_type_ids": chance.integers(0, 2, mask.shape),
    }
    return {name: batch[name] for name in names}


def assert_matches(run, names, outputs, model, lengths):
    """On the tokens that are not padding."""
    feed = padded_batch(names, lengths)
    with torch.no_grad():
        expected = model(**{name: torch.tensor(array) for name, array in feed.items()})
    for name, result in zip(outputs, run(feed), strict=True):
        wanted = expected[name].numpy()
        assert result.shape == wanted.shape
        per_token = name != "logits" or result.ndim == 3
        rows = feed["attention_mask"] == 1 if per_token else slice(None)
        np.testing.assert_allclose(result[rows], wanted[rows], atol=1e-4, rtol=1e-4)


def assert_export_matches(path, model, batches=([1], [7, 3, 1], [150, 40])):
    onnx.checker.check_model(path, full_check=True)
    session = onnxruntime.InferenceSession(path)
    names = [port.name for port in session.get_inputs()]
    outputs = [port.name for port in session.get_outputs()]
    for lengths in batches:
        assert_matches(lambda feed: session.run(None, feed), names, outputs, model, lengths)
    return session


@pytest.mark.parametrize(
    ("family", "head"),
    [
        pytest.param(
            family, head, marks=[] if head == "none" or family == "bert" else pytest.mark.slow
        )
        for family in tiny_models.FAMILIES
        for head in tiny_models.heads_of(family)
    ],
)
def test_families(family, head, tmp_path):
    model, _ = tiny_models.save(tmp_path, family, head)
    report = ingot.export(tmp_path, tmp_path / "out/model.onnx")
    assert (report.source, report.opset) == ("checkpoint", 17)
    session = assert_export_matches(report.files[0], model)
    assert all(port.shape == ["batch_size", "sequence_length"] for port in session.get_inputs())
    assert session.get_outputs()[0].shape[0] == "batch_size"
    assert {node.domain for node in onnx.load(report.files[0]).graph.node} == {""}


@pytest.mark.parametrize("family", tiny_models.FAMILIES)
def test_ingot_fuses_its_own_exports_again(family, tmp_path):
    model, _ = tiny_models.save(tmp_path, family)
    session = ingot.Session(ingot.export(tmp_path, tmp_path / "model.onnx").files[0])
    assert session.plan().count("ingot.Attention") == model.config.num_hidden_layers
    if hasattr(model.config, "num_local_experts"):
        assert session.plan().count("ingot.PackedExperts") == model.config.num_hidden_layers
    names = [port.name for port in session.get_inputs()]
    assert_matches(
        lambda feed: session.run(None, feed), names, ["last_hidden_state"], model, [30, 9]
    )


@pytest.mark.parametrize(
    ("opset", "newer"), [(18, set()), (20, {"Gelu"}), (23, {"Gelu", "RMSNormalization"})]
)
def test_opsets(opset, newer, tmp_path):
    model, _ = tiny_models.save(tmp_path, "qwen3", hidden_act="gelu")
    [path] = ingot.export(tmp_path, tmp_path / "model.onnx", opset=opset).files
    assert_export_matches(path, model, [[9, 4]])
    written = onnx.load(path)
    assert written.ir_version == onnx.helper.find_min_ir_version_for(written.opset_import)
    assert {node.op_type for node in written.graph.node} & {"Gelu", "RMSNormalization"} == newer


def test_a_half_precision_checkpoint_gives_fp32(tmp_path):
    model = tiny_models.build("bert").to(torch.bfloat16)
    model.save_pretrained(tmp_path)
    [path] = ingot.export(tmp_path, tmp_path / "model.onnx").files
    assert {tensor.data_type for tensor in onnx.load(path).graph.initializer} == {1, 7}
    assert_export_matches(path, model.float(), [[9, 4]])


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bert")
    return folder, tiny_models.save(folder, "bert")[0]


def test_nodes_are_named_by_module_and_bytes_repeat(bert, tmp_path):
    first, second = (ingot.export(bert[0], tmp_path / f"{n}.onnx").files[0] for n in range(2))
    assert first.read_bytes() == second.read_bytes()
    names = [node.name for node in onnx.load(first).graph.node]
    assert "encoder.layer.1.attention.self.query/MatMul" in names
    assert len(set(names)) == len(names)


def test_pinned_axes(bert, tmp_path):
    [path] = ingot.export(bert[0], tmp_path / "a.onnx", sizes={"batch_size": 2}).files
    session = assert_export_matches(path, bert[1], [[6, 2]])
    assert session.get_outputs()[0].shape == [2, "sequence_length", tiny_models.WIDTH]
    [path] = ingot.export(path, tmp_path / "b.onnx", sizes={"sequence_length": 6}).files
    assert assert_export_matches(path, bert[1], [[6, 2]]).get_inputs()[0].shape == [2, 6]


def test_external_data_is_replaced_with_its_model(bert, tmp_path):
    path = tmp_path / "out/model.onnx"
    _, old = ingot.export(bert[0], path, external_data_from=1).files
    for tensor in onnx.load(path, load_external_data=False).graph.initializer:
        entries = {entry.key: entry.value for entry in tensor.external_data}
        assert len(tensor.raw_data) < 1024
        assert int(entries.get("length", 0)) < 4096 or int(entries["offset"]) % 4096 == 0
    other, _ = tiny_models.save(tmp_path / "other", "bert", seed=1)
    files = ingot.export(tmp_path / "other", path, external_data_from=1).files
    assert sorted(path.parent.iterdir()) == files
    assert old not in files
    moved = path.parent.rename(tmp_path / "moved")
    assert_export_matches(moved / "model.onnx", other, [[5]])
    [copy] = ingot.export(moved / "model.onnx", tmp_path / "copy.onnx").files
    assert_export_matches(copy, other, [[5]])


def command(*arguments, code=0, **options):
    done = subprocess.run(
        ["ingot", "export", *arguments, "--format", "json"], capture_output=True, **options
    )
    assert done.returncode == code, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize(
    "output", ["m.onnx", "m.onnx --external-data-from 1", "m.mlir", "m.mlir --externalize-params"]
)
def test_a_failed_write_leaves_the_old_files(output, bert, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, 60_000))

    command(bert[0], "-o", *output.split(), cwd=tmp_path)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    report = command(
        bert[0], "--opset=20", "-o", *output.split(), code=5, cwd=tmp_path, preexec_fn=limit
    )
    assert report["error"]["errno"] == errno.EFBIG
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-o m.txt", "must end in .onnx or .mlir"),
        ("-o m.onnx --opset 13", "only at 17 to"),
        ("-o m.onnx --shape batch=1", "they have batch_size, sequence_length"),
        ("-o m.onnx --shape batch_size", "is not NAME=N"),
        ("-o m.onnx --shape batch_size=0", "at least 1"),
        ("-o m.onnx --externalize-params", "options of an .mlir output"),
        ("-o m.mlir --params-scope s", "--externalize-params"),
        ("-o m.mlir --externalize-params --externalize-inputs-threshold 3", "has 3"),
    ],
)
def test_mistakes(flags, message, bert, tmp_path):
    assert message in command(bert[0], *flags.split(), code=2, cwd=tmp_path)["error"]["message"]
    assert list(tmp_path.iterdir()) == []


def test_only_ingots_own_files_are_replaced_unasked(bert, tmp_path):
    path = tmp_path / "mine.onnx"
    path.write_text("precious")
    assert "--overwrite" in command(bert[0], "-o", path, code=2)["error"]["message"]
    assert path.read_text() == "precious"
    assert command(bert[0], "-o", path, "--overwrite")["files"] == [str(path)]
    assert "never changed" in command(path, "-o", path, "--overwrite", code=2)["error"]["message"]


def test_data_that_the_input_shares_with_the_output_is_kept(bert, tmp_path):
    path, data = ingot.export(bert[0], tmp_path / "m.onnx", external_data_from=1).files
    (tmp_path / "copy.onnx").write_bytes(path.read_bytes())
    with pytest.raises(ingot.UsageError, match="never changed"):
        ingot.export(tmp_path / "copy.onnx", path)
    assert data.exists()


def assert_iree_matches(source, model, folder, **options):
    module, archive = ingot.export(
        source, folder / "m.mlir", parameters=ingot.Parameters(), **options
    ).files
    run = compiled(module, archive)
    names = [
        "input_ids",
        "attention_mask",
        *["token_type_ids"] * tiny_models.has_types(model.config),
    ]
    for lengths in [5], [33, 12]:
        assert_matches(
            lambda feed: run(feed.values()), names, ["last_hidden_state"], model, lengths
        )


@pytest.mark.slow
@pytest.mark.parametrize("family", tiny_models.FAMILIES)
def test_iree_runs_each_family(family, tmp_path):
    model, _ = tiny_models.save(tmp_path, family)
    assert_iree_matches(tmp_path, model, tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("source", [MINILM, "Xenova/all-MiniLM-L6-v2"])
def test_iree_runs_minilm(source, tmp_path):
    assert_iree_matches(source, transformers.AutoModel.from_pretrained(MINILM), tmp_path, opset=17)
