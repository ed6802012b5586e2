"""The config file, the stage cache, the build folder, and the commands that describe and time."""

import hashlib
import json
import os
import re
import shutil

import numpy as np
import onnx
import pytest

import ingot
import tiny_models
from toolchain import complaint, contents, layers, node, noise, report, run, save, statuses

COMMANDS = """sys catalog inspect config export analyze optimize quantize compile build perf eval
compare cache"""


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bert")
    tiny_models.save(folder, "bert", "sequence", labels=["no", "yes"])
    (folder / "texts.txt").write_text("the city council\na dog in the harbour\n")
    return folder


def write_config(folder, config):
    (folder / "build.json").write_text(json.dumps(config))
    return folder / "build.json"


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--precision", "int3"], "$.precision: expected one of"),
        (["--precision", "int8"], "needs either --calibration-data"),
        (["--precision", "dynamic", "--exclude", "nobody"], 'no node "nobody"'),
        (["--precision", "dynamic", "--block-size", "32"], "no effect at the precision dynamic"),
        (["--max-drop", "0.1"], "no effect at the precision fp32"),
        (
            ["--precision", "int8", "--activation-type", "int8", "--weight-type", "uint8"],
            "int8 weights",
        ),
        (["--disable", "magic"], "$.optim.magic"),
    ],
)
def test_mistakes(flags, words, tmp_path):
    assert words in complaint(
        "build", layers(tmp_path / "a.onnx"), "-o", tmp_path / "out", *flags, code=2
    )
    assert not (tmp_path / "out").exists()


def test_a_config_reports_all_its_mistakes(bert, tmp_path):
    file = write_config(tmp_path, {"qaunt": {}, "quant": {"per_chanel": True, "samples": "many"}})
    lines = complaint("config", bert, "-c", file, code=2).splitlines()
    assert [line.split(":")[0] for line in lines] == [
        "$.qaunt",
        "$.quant.per_chanel",
        "$.quant.samples",
    ]
    file = write_config(tmp_path, {"format_version": 2})
    assert "later ingot" in complaint("config", bert, "-c", file, code=2)


def test_typed_flags_win_and_untyped_ones_do_not(bert, tmp_path):
    quant = {"mode": "static", "calibration_data": "x.npz", "samples": 7, "seed": 1}
    file = write_config(tmp_path, {"quant": quant, "optim": None})
    config = report("config", bert, "-c", file, "--precision", "w8a16", "--seed", "2")
    assert config["optim"] is None
    assert config["loader"]["task"] == "text-classification"
    assert config["quant"]["calibration_data"] == str(tmp_path / "x.npz")
    assert [config["quant"][key] for key in ("activation_type", "samples", "seed")] == [
        "uint16",
        7,
        2,
    ]
    assert report("config", bert, "-c", file)["precision"] == "int8"
    assert report("config", bert, "-c", file, "--no-quant")["quant"] is None


def test_a_config_declares_the_inputs(bert, tmp_path):
    export = {"dynamic_axes": {"input_ids": {"0": "texts"}}}
    export["input_tensors"] = [{"name": "input_ids", "dtype": "int64", "shape": ["texts", 24]}]
    file = write_config(tmp_path, {"export": export})
    report("build", bert, "-c", file, "-o", tmp_path / "out", "--precision", "dynamic")
    report("export", bert, "-c", file, "-o", tmp_path / "a.onnx")
    for model in ("out", "a.onnx"):
        assert all(
            port["shape"] == ["texts", 24] for port in report("inspect", tmp_path / model)["inputs"]
        )


def test_a_change_rebuilds_exactly_the_stages_that_it_affects(bert, tmp_path):
    source = shutil.copytree(bert, tmp_path / "bert")

    def made(*flags):
        data = [
            "--precision",
            "int8",
            "--calibration-data",
            source / "texts.txt",
            "--max-drop",
            "1",
        ]
        build = report(
            "build",
            source,
            "-o",
            tmp_path / "out",
            "--cache-dir",
            tmp_path / "cache",
            *data,
            *flags,
        )
        return " ".join(name for name, status in statuses(build).items() if status == "completed")

    assert made() == "export optimize analyze quantize finish"
    assert made() == ""
    assert made("--per-tensor") == "quantize finish"
    assert made("--disable", "gemm") == "optimize analyze quantize finish"
    assert made() == "finish"
    (source / "texts.txt").write_text("the passage\n")
    assert made() == "quantize finish"
    [data] = (tmp_path / "cache/stages").glob("export-*/*.data")
    data.write_bytes(data.read_bytes()[::-1])
    assert made() == "export"
    (tmp_path / "out/model.onnx").write_bytes(b"")
    assert made() == "finish"
    weights = bytearray((source / "model.safetensors").read_bytes())
    weights[-1] ^= 0x80
    (source / "model.safetensors").write_bytes(weights)
    assert made() == made("--rebuild") == "export optimize analyze quantize finish"


def test_the_users_files_are_spared(tmp_path):
    model = layers(tmp_path / "source.onnx")
    (tmp_path / "notes.txt").write_text("mine")
    before = contents(tmp_path)
    report("build", model, "-o", tmp_path, "--external-data-from", "1")
    report("build", model, "-o", tmp_path, "--rebuild", "--no-cache")
    after = contents(tmp_path)
    assert set(after) - set(before) == {"model.onnx", "build_config.json", "build_manifest.json"}
    assert before.items() <= after.items()
    assert "never changed" in complaint("build", tmp_path, "-o", tmp_path, "--overwrite", code=2)
    (tmp_path / "other").mkdir()
    layers(tmp_path / "other/model.onnx")
    assert "--overwrite" in complaint("build", model, "-o", tmp_path / "other", code=2)
    assert "--overwrite" in complaint(
        "optimize", model, "-o", tmp_path / "other/model.onnx", code=2
    )
    assert "never changed" in complaint("optimize", model, "-o", model, "--overwrite", code=2)


def test_a_file_that_mentions_ingot_is_not_ingots(tmp_path):
    model, page = layers(tmp_path / "source.onnx"), tmp_path / "notes.html"
    page.write_text("<h1>My ingot notes</h1>")
    assert "--overwrite" in complaint("build", model, "-o", tmp_path, "--report", page, code=2)
    assert page.read_text() == "<h1>My ingot notes</h1>"
    flags = ["--precision", "int8", "--calibration-data", "random", "-o", tmp_path / "out"]
    for _ in range(2):
        written = ["--report", tmp_path / "a.html", "--calibration-save", tmp_path / "a.json"]
        report("build", model, *flags, *written)


@pytest.mark.parametrize(("command", "output"), [("build", "."), ("quantize", "model.onnx")])
def test_saved_ranges_replace_no_input_and_not_the_output(command, output, tmp_path):
    model = layers(tmp_path / "source.onnx", save_as_external_data=True, location="weights.bin")
    config = write_config(tmp_path, {"precision": "int8", "quant": {"calibration_data": "random"}})
    before = contents(tmp_path)
    for name in [*before, "model.onnx"]:
        flags = ["-o", tmp_path / output, "--overwrite", "--calibration-save", tmp_path / name]
        assert name in complaint(command, model, "-c", config, *flags, code=2)
    assert contents(tmp_path) == before


def test_edits_to_a_built_folder_are_kept(bert, tmp_path):
    report("build", bert, "-o", out := tmp_path / "out")
    config = out / "build_config.json"
    config.write_text('{"precision": "fp16"}')
    assert "was changed" in complaint("build", bert, "-o", out, code=2)
    assert report("build", bert, "-o", out, "-c", config)["precision"] == "fp16"
    (out / "config.json").write_text(edited := (bert / "config.json").read_text() + "\n")
    assert "was changed" in complaint("build", bert, "-o", out, "--rebuild", code=2)
    report("build", layers(tmp_path / "bare.onnx"), "-o", out)
    assert (out / "config.json").read_text() == edited
    assert not (out / "tokenizer.json").exists()
    layers(out / "model.onnx", seed=1)
    assert "was changed" in complaint("build", tmp_path / "bare.onnx", "-o", out, code=2)


@pytest.mark.parametrize("action", [["clear"], ["prune", "--max-size", "1"]])
def test_the_cache_removes_only_its_entries(action, bert, tmp_path):
    for name in ["stages/first-draft/notes.txt", "compiled/mine.ingot"]:
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text("mine")
    report("build", bert, "-o", tmp_path / "stages/out", "--no-cache")
    before = contents(tmp_path)
    here = {"INGOT_CACHE": str(tmp_path)}
    report("build", bert, "-o", tmp_path / "stages/out", environment=here)
    assert run("run", bert, "--text", "a dog", environment=here).returncode == 0
    assert len(list((tmp_path / "compiled").iterdir())) == 2
    report("cache", *action, environment=here)
    assert set(contents(tmp_path)) == set(before)


def test_old_stages_make_room_for_new_ones(tmp_path):
    def build(seed):
        model = layers(tmp_path / f"{seed}.onnx", width=128, seed=seed)
        done = report("build", model, "-o", tmp_path / f"out{seed}", environment=limited)
        for stage in (tmp_path / "stages").iterdir():
            os.utime(stage, (0, stage.stat().st_mtime - 10))
        return statuses(done)["optimize"]

    # There is room for two models of 200 kB.
    limited = {"INGOT_CACHE": str(tmp_path), "INGOT_CACHE_GB": "0.0005"}
    reused = [build(seed) == "reused" for seed in (0, 1, 0, 2, 0, 1)]
    assert reused == [False, False, True, False, True, False]
    assert report("cache", "info", environment=limited)["bytes"] <= 500_000


def test_rows_that_calibration_leaves_out_are_counted(bert, tmp_path):
    (tmp_path / "rows.csv").write_text("A title\nid,text\n1,a dog\n2, \n3,a cat\n")
    flags = ["--precision", "int8", "--calibration-data", tmp_path / "rows.csv"]
    done = run("build", bert, "-o", tmp_path / "out", *flags)
    assert "rows left out, as titles or for an empty column: 2" in done.stderr
    (tmp_path / "rows.csv").write_text("id,text\n")
    assert "rows.csv has no rows" in run("build", bert, "-o", tmp_path / "out", *flags).stderr


@pytest.mark.parametrize("precision", ["fp32", "dynamic", "int8"])
def test_every_way_gives_the_same_bytes(precision, bert, tmp_path):
    ranges = tmp_path / "ranges.json"
    data = ["--calibration-data", bert / "texts.txt", "--calibration-save", ranges]
    flags = ["--precision", precision, *(data if precision == "int8" else [])]
    report("build", bert, "-o", tmp_path / "built", *flags)
    report("export", bert, "-o", tmp_path / "export.onnx")
    report("optimize", tmp_path / "export.onnx", "-o", last := tmp_path / "optimized.onnx")
    if precision != "fp32":
        report(
            "quantize", last, "-o", last := tmp_path / "quantized.onnx", "--source", bert, *flags
        )
    report(
        "build",
        bert,
        "-o",
        tmp_path / "replayed",
        "-c",
        tmp_path / "built/build_config.json",
        "--no-cache",
    )
    if precision == "int8":
        report("build", bert, "-o", tmp_path / "loaded", *flags[:2], "--calibration-load", ranges)
    assert {path.read_bytes() for path in tmp_path.glob("*/model.onnx")} == {last.read_bytes()}


def test_a_built_folder_stands_alone(bert, tmp_path, monkeypatch):
    monkeypatch.setenv("INGOT_CACHE", str(cache := tmp_path / "cache"))
    report("build", bert, "-o", tmp_path / "out", "--task", "feature-extraction", "--compile")
    entries = report("cache", "list")["entries"]
    assert {(entry["model"], entry["stage"]) for entry in entries} == {
        (str(bert), stage) for stage in ("export", "optimize", "analyze")
    }
    size = sum(map(len, contents(cache).values()))
    assert report("cache", "info")["bytes"] == size
    assert report("cache", "clear", "--model", "another/model")["freed_bytes"] == 0
    pruned = report("cache", "prune", "--max-size", size - 1)
    assert pruned["left_bytes"] == sum(map(len, contents(cache).values())) > 0
    assert pruned["freed_bytes"] + report("cache", "clear", "--model", bert)["freed_bytes"] == size

    moved = shutil.move(tmp_path / "out", tmp_path / "moved")
    files = contents(moved)
    listed = json.loads(files.pop("build_manifest.json"))["files"]
    assert {each["name"]: each["sha256"] for each in listed} == {
        name: hashlib.sha256(data).hexdigest() for name, data in files.items()
    }
    vector = ingot.load(moved).embed("a dog")
    assert not contents(cache)  # The compiled file was used.
    assert np.allclose(
        vector, ingot.load(bert, task="feature-extraction").embed("a dog"), atol=1e-3
    )
    model = onnx.load(moved / "model.onnx")
    for tensor in model.graph.initializer:
        if len(tensor.dims) == 2:
            tensor.raw_data = bytes(len(tensor.raw_data))
    model.doc_string = "Not what was compiled."
    onnx.save(model, moved / "model.onnx")
    assert not np.allclose(ingot.load(moved).embed("a dog"), vector, atol=1e-3)


@pytest.mark.parametrize("family", tiny_models.FAMILIES)
def test_each_family_builds_and_is_inspected_without_its_weights(family, tmp_path):
    tiny_models.save(source := tmp_path / "source", family)
    build = report("build", source, "-o", tmp_path / "out", "--precision", "dynamic", "--no-cache")
    assert build["verification"]["quantize"]["verification"]["result"] >= 0.995
    (source / "model.safetensors").write_bytes(b"")
    described, built = report("inspect", source), report("inspect", tmp_path / "out")
    assert described["supported"]
    assert described["task"] == built["task"]
    for side in ("inputs", "outputs"):
        assert set(described[side]) == {port["name"] for port in built[side]}


def test_inspect_says_why_not(tmp_path):
    (tmp_path / "config.json").write_text('{"model_type": "gpt2", "architectures": ["GPT2Model"]}')
    described = report("inspect", tmp_path)
    assert not described["supported"]
    assert "gpt2" in described["reason"]


def test_analyze_grades_nodes(tmp_path):
    nodes = [
        node("Neg", "c", "folded"),
        node("QuantizeLinear", "x c", "q"),
        node("Magic", "q folded", "y", domain="example"),
    ]
    result = report(
        "analyze", save(tmp_path / "a.onnx", nodes, {"c": np.zeros((), np.float32)}, [1, 2]), code=1
    )
    assert [each["grade"] for each in result["nodes"]] == ["supported", "supported", "unknown"]
    assert {note["kind"] for note in result["notes"]} == {
        "bad QDQ parameters",
        "foldable constants",
    }


def test_perf(tmp_path):
    flags = ["--batch", "1,3", "--threads", "1,2", "--warm-up", "50", "--runs", "1"]
    [model] = report("perf", layers(tmp_path / "a.onnx"), *flags)["models"]
    runs = model["measurements"]
    assert [(each["batch"], each["threads"]) for each in runs] == [(1, 1), (1, 2), (3, 1), (3, 2)]
    for each in runs:
        times = each["milliseconds"]
        assert each["runs"] == 1
        assert times["min"] == times["max"] == times["p99"]
        assert each["samples_per_second"] == pytest.approx(1e3 * each["batch"] / times["mean"])
    fixed = layers(tmp_path / "fixed.onnx", batch=2)
    assert "fixed batch of 2" in complaint("perf", fixed, "--batch", "4", code=2)
    assert report("perf", fixed)["models"][0]["measurements"][0]["batch"] == 2


def parsed(path, text):
    onnx.save(onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> {text}'), path)
    return path


def test_a_generated_mask_spans_the_cache_and_the_new_tokens(tmp_path):
    text = """g (float[b, n] x, float[b, total] mask, float[b, p, 1] past) => (float[b, total] y)
        { old = Flatten(past) all = Concat<axis = 1>(old, x) y = Mul(all, mask) }"""
    build = report("build", parsed(tmp_path / "decoder.onnx", text), "-o", tmp_path / "out")
    assert statuses(build)["optimize"] == "completed"


def test_generated_lengths_are_full(tmp_path):
    inputs = "g (float[b, 7] x, int64[b] lengths) => (float[b] y"
    first = parsed(
        tmp_path / "a.onnx", inputs + ", float[b, 7] z) { y = Cast<to = 1>(lengths) z = Neg(x) }"
    )
    second = parsed(tmp_path / "b.onnx", inputs + ") { y = Constant<value = float[1] {7}>() }")
    done = run("compare", first, second, "--max-error", "0.1")
    assert done.returncode == 1
    assert 'the candidate has no output "z"' in done.stderr
    assert report("compare", first, second)["outputs"][0]["largest_error"]["max"] == 0


def test_compare_by_hand(tmp_path):
    def times(*factors):
        path = tmp_path / f"{factors}.onnx"
        return save(path, [node("Mul", "x c", "y")], {"c": np.array(factors, np.float32)}, ["n", 2])

    def compare(first, second, *flags, code=0):
        [output] = report(
            "compare", first, second, "--inputs", tmp_path / "x.npz", *flags, code=code
        )["outputs"]
        return {name: values["mean"] for name, values in output.items() if name != "name"}

    np.savez(tmp_path / "x.npz", x=np.ones((2, 2)))
    assert compare(times(3, 4), times(4, 3)) == pytest.approx(
        {
            "sqnr": 10 * np.log10(25 / 2),
            "psnr": 10 * np.log10(16),
            "cosine": 0.96,
            "mse": 1,
            "largest_error": 1,
        }
    )
    assert compare(times(3, 4), times(3, 4))["sqnr"] == "inf"
    assert [compare(times(0, 0), other)["cosine"] for other in (times(0, 0), times(3, 4))] == [1, 0]
    for gate in ("--min-sqnr", "--min-cosine", "--max-error"):
        compare(times(3, 4), times(3, np.nan), gate, "0.5", code=1)
    np.savez(tmp_path / "x.npz", x=np.ones((2, 2)), z=np.ones((2, 2)))
    assert "holds x, z" in complaint(
        "compare", times(3, 4), times(3, 4), "--inputs", tmp_path / "x.npz", code=3
    )


def test_names_stay_text(tmp_path):
    name = "<script>alert(1)</script>\x1b[2J"
    nodes = [node("MatMul", "x w", name), node("Tanh", name, "y")]
    model = save(tmp_path / "a.onnx", nodes, {"w": noise(8, 8)}, ["n", 8])
    report(
        "build",
        model,
        "-o",
        tmp_path / "out",
        "--precision",
        "dynamic",
        "--report",
        tmp_path / "a.html",
    )
    page = (tmp_path / "a.html").read_text()
    assert "&lt;script&gt;alert(1)" in page
    assert not re.search("<script|src=|href=", page)
    assert all(
        title in page
        for title in ("Time per operator", "Error per layer", "Size, speed and accuracy")
    )
    text = run("compare", model, tmp_path / "out", "--layers").stdout
    assert "\\x1b[2J" in text
    assert "\x1b" not in text


@pytest.mark.parametrize("command", COMMANDS.split())
def test_help_and_json_on_a_mistake(command):
    assert f"\n  ingot {command} " in run(command, "--help").stdout
    assert complaint(command, "--no-such-flag", code=2)


def test_commands_that_need_no_model():
    assert report("sys")["onnxruntime_plugin"] == ingot.plugin_path()
    assert "fill-mask" in [task["name"] for task in report("inspect", "--list-tasks")["tasks"]]
    assert "gemm" in [each["name"] for each in report("optimize", "--list")["passes"]]
    models = report("catalog", "--model-type", "bert", "--task", "feature-extraction")["models"]
    assert [each["model"] for each in models] == ["sentence-transformers/all-MiniLM-L6-v2"]
