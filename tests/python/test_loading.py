"""The choice of an artifact, the fallback, and what is fetched, against a local hub."""

import json
import shutil

import numpy as np
import onnx
import pytest
import torch
import transformers
from onnx import helper, numpy_helper

import ingot
import tiny_models
from comparisons import assert_ranked, by_label

NAME = "acme/router"
MANIFEST = "artifact_manifest.json"
TEXT = "The city council argued about a dog."
LABELS = ["billing", "login", "other"]


class Parts:
    """One small classifier: its checkpoint's files, its export, and the reference's answer."""

    def __init__(self, folder):
        model, words = tiny_models.save(folder, "bert", "sequence", labels=LABELS)
        self.files = {path.name: path.read_bytes() for path in folder.iterdir()}
        tiny_models.export(model, folder / "model.onnx")
        self.graph = (folder / "model.onnx").read_bytes()
        pipeline = transformers.pipeline("text-classification", model, tokenizer=words, top_k=None)
        self.scores = by_label(pipeline(TEXT)[0])
        self.logits = model(**words(TEXT, return_tensors="pt")).logits[0].detach()

    def edited(self, edit):
        model = onnx.load_from_string(self.graph)
        edit(model.graph)
        return model.SerializeToString()

    def with_external_data(self, *locations):
        """The graph, and the data files that its matrices are spread over."""
        data = dict.fromkeys(locations, b"")

        def move_out(graph):
            matrices = [tensor for tensor in graph.initializer if len(tensor.dims) == 2]
            for index, tensor in enumerate(matrices):
                location, raw = locations[index % len(locations)], tensor.raw_data
                onnx.external_data_helper.set_external_data(
                    tensor, location, len(data[location]), len(raw)
                )
                tensor.ClearField("raw_data")
                data[location] += raw

        return self.edited(move_out), data

    def assert_right(self, model):
        assert_ranked(model.classify(TEXT), self.scores, "label", 0.005)


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    return Parts(tmp_path_factory.mktemp("parts"))


@pytest.fixture
def publish(hub, parts):
    """Publishes the checkpoint with more files, or without those that are None."""

    def with_files(files, runtimes=None, **root):
        files = parts.files | files
        if runtimes is not None:
            files[MANIFEST] = json.dumps({**root, "runtimes": runtimes}).encode()
        return hub.publish(NAME, {path: data for path, data in files.items() if data is not None})

    return with_files


def fetched(hub):
    return set(hub.downloaded())


def outcome(**options):
    info = ingot.load(NAME, **options).info
    return info["runtime"], info["fallback"]


@pytest.mark.parametrize("alias", ["pt", " PT ", "Torch", "pytorch\n", "TRANSFORMERS"])
def test_the_checkpoint_has_aliases_and_reads_no_manifest(alias, hub, publish, parts):
    publish({"m.onnx": parts.graph}, {"onnx_fp32": {"model": "m.onnx"}})
    assert outcome(runtime=alias) == ("pt", None)
    assert fetched(hub) == {
        "config.json",
        "model.safetensors",
        "tokenizer.json",
        "tokenizer_config.json",
    }


@pytest.mark.parametrize(
    ("keys", "selector", "chosen"),
    [
        (["onnx_z", "onnx_fp32"], None, "onnx_fp32"),
        (["onnx_z", "onnx_fp32"], " Auto ", "onnx_fp32"),
        (["onnx_z", "onnx_a"], "", "onnx_z"),
        (["onnx_z", "onnx_a"], "ONNX", "onnx_z"),
        (["onnx_fp32", "onnx"], "onnx", "onnx"),
        (["onnx_z", "onnx_a"], " Onnx_A", "onnx_a"),
        (["edge_cpu"], "auto", "edge_cpu"),
    ],
)
def test_the_choice_of_an_entry(keys, selector, chosen, hub, publish, parts):
    entries = {key: {"runtime": "OnnxRuntime", "files": [f"{key}.onnx"]} for key in keys}
    publish({f"{key}.onnx": parts.graph for key in keys}, {"pt": {}, **entries})
    assert outcome(runtime=selector) == (chosen, None)
    assert {p for p in fetched(hub) if not p.endswith(".json")} == {f"{chosen}.onnx"}


def test_other_keys(publish):
    publish({}, {"gpu": {"runtime": "transformers"}})
    assert outcome(runtime="gpu") == ("gpu", None)
    with pytest.raises(ingot.DataError, match=rf'{NAME}: {MANIFEST}: .*"tpu".*gpu'):
        outcome(runtime="tpu")


def divide_by_zero(graph):
    graph.initializer.append(numpy_helper.from_array(np.float32(0), "zero"))
    graph.node[-1].output[0] = "finite"
    graph.node.append(helper.make_node("Div", ["finite", "zero"], ["logits"]))


def rename_an_operator(graph):
    graph.node[-1].op_type, graph.node[-1].domain = "Mystery", "com.acme"


BROKEN = {
    "m.onnx": lambda parts: parts.graph[:5000],
    "m.data is missing": lambda parts: parts.with_external_data("m.data")[0],
    "warm-up.*not finite": lambda parts: parts.edited(divide_by_zero),
    "Mystery": lambda parts: parts.edited(rename_an_operator),
}


@pytest.mark.parametrize("cause", BROKEN)
def test_only_auto_falls_back(cause, hub, publish, parts):
    publish({"m.onnx": BROKEN[cause](parts)}, {"onnx_fp32": {"model": "m.onnx"}}, model_key="k")
    for selector in ("onnx", "onnx_fp32"):
        with pytest.raises(ingot.Error, match=cause) as caught:
            outcome(runtime=selector)
    assert "model.safetensors" not in fetched(hub)

    model = ingot.load(NAME)
    parts.assert_right(model)
    assert (model.info["runtime"], model.info["identity"]) == ("pt", {})
    assert str(caught.value) == f"{NAME}: {model.info['fallback']}"
    hub.requests.clear()
    assert ingot.load(NAME).info == model.info
    assert not hub.requests


def test_a_failed_download_is_tried_again(hub, publish, parts, monkeypatch):
    publish({"onnx/model.onnx": parts.graph})
    assert outcome(runtime="pt") == ("pt", None)
    with monkeypatch.context() as patch:
        patch.setenv("HF_HUB_OFFLINE", "1")
        runtime, fallback = outcome()
    assert runtime == "pt"
    assert "onnx/model.onnx" in fallback
    assert outcome() == ("onnx", None)


def test_a_mended_file_ends_a_fallback(parts, tmp_path):
    for name, data in (parts.files | {"model.onnx": b"not a model"}).items():
        (tmp_path / name).write_bytes(data)
    assert ingot.load(tmp_path).info["runtime"] == "pt"
    with pytest.raises(ingot.DataError, match=r"model\.onnx"):
        ingot.load(tmp_path / "model.onnx")
    (tmp_path / "model.onnx").write_bytes(parts.graph)
    assert ingot.load(tmp_path).info["runtime"] == "onnx"


def test_both_failures_are_reported(publish):
    publish({"model.onnx": b"not a model", "model.safetensors": b"nor is this a model"})
    with pytest.raises(ingot.DataError, match=r"model\.onnx.*checkpoint failed too.*safetensors"):
        outcome()


@pytest.mark.parametrize(
    ("manifest", "fallback", "error"),
    [
        (None, False, f"no ONNX file, and no {MANIFEST}"),
        (b'{"runtimes": {', True, "cut off"),
        (b'{"runtimes": {"onnx": {"model": 3}}}', True, '"model" has the wrong type'),
        (b'{"runtimes": {"pt": {}}}', False, "no ONNX runtime"),
        (b"[]", False, "no ONNX runtime"),
    ],
)
def test_a_manifest_without_a_usable_entry(manifest, fallback, error, publish):
    publish({MANIFEST: manifest})
    runtime, reason = outcome()
    assert runtime == "pt"
    assert error in reason if fallback else reason is None
    with pytest.raises(ingot.DataError, match=error):
        outcome(runtime="onnx")


@pytest.mark.parametrize(
    ("names", "has_checkpoint", "chosen"),
    [
        (["onnx/model_quantized.onnx", "onnx/model.onnx"], True, "onnx/model.onnx"),
        (["onnx/model_qint8_avx512.onnx", "onnx/model_fp16.onnx"], True, "model.safetensors"),
        (["a_int8.onnx", "cpu/router.onnx"], False, "cpu/router.onnx"),
        (["onnx/model_q4.onnx"], False, "onnx/model_q4.onnx"),
    ],
)
def test_discovery_prefers_full_precision(names, has_checkpoint, chosen, hub, publish, parts):
    publish(
        dict.fromkeys(names, parts.graph) | ({} if has_checkpoint else {"model.safetensors": None})
    )
    model = ingot.load(NAME)
    parts.assert_right(model)
    assert {path for path in fetched(hub) if not path.endswith(".json")} == {chosen}
    assert any("reduced precision" in note for note in model.info["notes"]) == ("q4" in chosen)


def test_a_lossy_file_under_the_usual_name_is_not_taken(publish, parts):
    def halve_a_matrix(graph):
        tensor = next(tensor for tensor in graph.initializer if len(tensor.dims) == 2)
        graph.node.insert(0, helper.make_node("Cast", ["half"], [tensor.name], to=tensor.data_type))
        tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor).astype("f2"), "half"))

    publish({"model.onnx": parts.edited(halve_a_matrix)})
    assert outcome() == ("pt", "model.onnx has reduced precision")
    assert outcome(runtime="onnx") == ("onnx", None)


BLOCKED = ["cpu/*", "*", "**/*", "cpu/**", "w.safetensors", "p.bin", "t.h5", "f.msgpack"]
EXTRAS = ["a.json", "cpu/b.json", "cpu/other.onnx", "w.safetensors", "p.bin", "t.h5", "f.msgpack"]


@pytest.mark.parametrize(
    ("patterns", "extras"),
    [
        ([*BLOCKED, "a.json", "m.onnx", "a.json"], {"a.json"}),
        ("**", {"a.json", "cpu/b.json"}),
        (["cpu/", "model*"], {"cpu/b.json"}),
    ],
)
def test_patterns_never_fetch_other_weights(patterns, extras, hub, publish, parts):
    entry = {"model": "m.onnx", "recommended_allow_patterns": patterns}
    publish({"m.onnx": parts.graph} | {path: path.encode() for path in EXTRAS}, {"onnx": entry})
    ingot.download(NAME)
    assert fetched(hub) & {*EXTRAS, "model.safetensors"} == extras


def test_patterns_that_are_all_blocked(publish, parts):
    entry = {"recommended_allow_patterns": BLOCKED, "inline_schema": {"models": {"onnx": "m.onnx"}}}
    publish({"m.onnx": parts.graph}, {"onnx": entry})
    with pytest.raises(ingot.DataError, match="each of its patterns"):
        outcome(runtime="onnx")


@pytest.mark.parametrize("path", ["../x", "a/../x", "/x", "a\\x", "c:x"])
@pytest.mark.parametrize("role", ["model", "schema", "decoder", "tokenizer_dir", "key", "data"])
def test_paths_are_confined(role, path, publish, parts):
    graph = parts.with_external_data(path)[0] if role == "data" else parts.graph
    key = path if role == "key" else "cpu"
    publish({"m.onnx": graph}, {key: {"runtime": "onnxruntime", "model": "m.onnx", role: path}})
    with pytest.raises(ingot.DataError, match="not a relative path"):
        outcome(runtime="onnx")


def test_external_data_through_links(publish, parts, tmp_path):
    graph, data = parts.with_external_data("first.bin", "more/second.onnx_data")
    publish({"onnx/model.onnx": graph} | {f"onnx/{path}": data[path] for path in data})
    parts.assert_right(ingot.load(NAME, runtime="onnx"))
    snapshot = ingot.download(NAME)
    assert (snapshot / "onnx/first.bin").is_symlink()
    parts.assert_right(ingot.load(snapshot, runtime="onnx"))

    folder = ingot.download(NAME, tmp_path / "copy")
    (folder / "onnx/first.bin").rename(tmp_path / "elsewhere")
    (folder / "onnx/first.bin").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(ingot.DataError, match="leads out"):
        ingot.load(folder)


@pytest.mark.parametrize("trust", [True, False])
def test_a_python_decoder_is_not_even_fetched(trust, hub, publish, parts):
    entry = {"files": ["m.onnx", "router_contract.py"], "trust_remote_code": trust}
    code = b"raise SystemExit('the decoder ran')"
    publish(
        {"m.onnx": parts.graph, "router_contract.py": code},
        {"onnx": entry},
        trust_remote_code=trust,
    )
    ingot.download(NAME)
    model = ingot.load(NAME)
    parts.assert_right(model)
    assert "stands in for router_contract.py" in model.info["notes"][0]
    assert "router_contract.py" not in fetched(hub)


def add_a_head(graph):
    graph.node.append(helper.make_node("Neg", ["logits"], ["flags"]))
    graph.output.append(helper.make_tensor_value_info("flags", onnx.TensorProto.FLOAT, None))


def test_several_heads_need_a_decode_block(publish, parts):
    files = {"m.onnx": parts.edited(add_a_head)}
    entry = {"model": "m.onnx", "decoder": "heads.py"}
    publish(files, {"onnx": entry})
    with pytest.raises(ingot.DataError, match=r"heads\.py") as caught:
        outcome(runtime="onnx")
    decode = json.loads(str(caught.value).split('"decode": ')[1])
    assert [head["output"] for head in decode] == ["logits", "flags"]

    flags = dict(zip("xyz", torch.sigmoid(-parts.logits).tolist(), strict=True))
    lowest, middle, _ = sorted(flags.values())
    decode[0]["labels"] = LABELS
    decode[1] |= {
        "labels": list(flags),
        "activation": "sigmoid",
        "threshold": (lowest + middle) / 2,
    }
    publish(files | {"config.json": None}, {"onnx": entry | {"decode": decode}})
    ingot.download(NAME)
    labels = ingot.load(NAME).classify(TEXT)
    assert [label["head"] for label in labels] == ["logits"] * 3 + ["flags"] * 2
    assert_ranked(labels[:3], parts.scores, "label", 0.005)
    assert_ranked(labels[3:], flags, "label", 0.005)

    decode[0]["labels"] = LABELS[:2]
    publish(files, {"onnx": entry | {"decode": decode}})
    with pytest.raises(ingot.DataError, match=r"float32\[1,3\].*float32\[1,2\]"):
        ingot.download(NAME, runtime="onnx")


def test_the_schema_and_the_report(hub, publish, parts):
    schema = {
        "model_key": "from_schema",
        "model_version": "3.1",
        "models": {"onnx-cpu": {"file": "cpu/m.onnx"}},
        "outputs": [{"name": "logits"}],
        "max_length": 40,
        "tokenizer_dir": "words",
    }
    files = {"cpu/m.onnx": parts.edited(add_a_head), "cpu/schema.json": json.dumps(schema).encode()}
    files |= {"tokenizer.json": None, "words/tokenizer.json": parts.files["tokenizer.json"]}
    entry = {"files": ["cpu/schema.json", "x_contract.py"]}
    commit = publish(files, {"onnx_cpu": entry}, model_key="from_manifest")
    publish({})
    model = ingot.load(NAME, revision=commit)
    parts.assert_right(model)
    assert model.info["identity"] == {"model_key": "from_manifest", "model_version": "3.1"}
    assert [model.info[key] for key in ("runtime", "revision", "max_tokens")] == [
        "onnx_cpu",
        commit,
        40,
    ]
    assert all(commit in r.path for r in hub.requests if NAME in r.path)


def test_only_download_moves_a_branch(publish, parts):
    first = publish({})
    assert ingot.load(NAME).info["revision"] == first
    publish({"model.safetensors": b"a commit that does not start"})
    with pytest.raises(ingot.DataError, match="safetensors"):
        ingot.download(NAME)
    third = publish({"model.onnx": parts.graph})
    assert ingot.load(NAME).info["revision"] == first
    ingot.download(NAME)
    assert ingot.load(NAME).info["revision"] == third


def test_a_downloaded_folder_needs_no_cache(publish, parts, tmp_path, monkeypatch):
    publish({"README.md": b"Not needed."})
    cache = ingot.download(NAME).parents[1]
    folder = ingot.download(NAME, tmp_path / "staged")
    assert {path.name for path in folder.iterdir()} == set(parts.files)
    (folder / "model.onnx").write_bytes(b"another model's")
    with pytest.raises(ingot.UsageError, match="not a file of this model"):
        ingot.download(NAME, folder)

    (folder / "model.onnx").unlink()
    shutil.rmtree(cache)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    parts.assert_right(ingot.load(folder))
