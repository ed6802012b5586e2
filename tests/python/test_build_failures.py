"""Failed writes, killed and concurrent builds, and damaged input."""

import errno
import os
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnxruntime
import pytest

import tiny_models
from benchmarks.timing import MEASURE
from toolchain import (
    complaint,
    contents,
    fault,
    in_onnxruntime,
    layers,
    node,
    noise,
    report,
    run,
    save,
    statuses,
)

ERRORS = [errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EACCES, errno.EROFS, errno.EIO]
WORDS = ["disk space", "quota", "larger than", "may not write", "read-only", "device"]
FEED = {"x": noise(1, 4, 32)}


@pytest.fixture(scope="module")
def bert(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bert")
    tiny_models.save(folder, "bert")
    return folder


def writing(kind, model, out):
    if kind == "copied":
        return ["build", model, "-o", out, "--no-optimize", "--external-data-from", "1"]
    size = "1" if kind == "external" else "1GB"
    return ["optimize", model, "-o", out / "model.onnx", "--external-data-from", size]


@pytest.mark.parametrize("call", ["open", "write", "midwrite", "fsync", "close", "rename"])
@pytest.mark.parametrize("kind", ["inline", "external", "copied"])
def test_a_failed_write_names_its_cause_and_changes_nothing(kind, call, tmp_path):
    out = tmp_path / "out"
    report(*writing(kind, layers(tmp_path / "old.onnx"), out))
    before = contents(out)
    command = writing(kind, layers(tmp_path / "new.onnx", seed=9), out)
    for number, words in zip(ERRORS, WORDS, strict=True):
        # In turn the model and its data fail.
        path = ".data" if kind != "inline" and number % 2 else "model.onnx.ingot"
        error = report(*command, code=5, environment=fault(call, number, path))["error"]
        assert (error["errno"], error["disk_full"]) == (number, number in ERRORS[:2])
        assert error["stage"] == ("finish" if kind == "copied" else "optimize")
        assert words in error["message"]
        assert error["path"].startswith(str(out))
        assert contents(out) == before


def test_a_folder_is_replaced_whole_or_not_at_all(bert, tmp_path):
    out = tmp_path / "out"
    report("build", bert, "-o", out)
    before = contents(out)
    last = fault("rename", errno.EIO, f"to {out}/build_manifest.json")
    report("build", bert, "-o", out, "--precision", "fp16", code=5, environment=last)
    assert contents(out) == before


def test_a_disk_that_fills_during_optimize(bert, tmp_path):
    cache = tmp_path / "cache"
    build = ["build", bert, "-o", tmp_path / "out", "--precision", "dynamic", "--cache-dir", cache]
    error = report(*build, code=5, environment=fault("midwrite", errno.ENOSPC, "optimized"))[
        "error"
    ]
    assert error["stage"] == "optimize"
    assert error["bytes_needed"] > 0
    assert error["bytes_free"] > 0
    assert "opset" not in error["message"]
    assert "cache prune" in error["message"]
    assert [path.name[:7] for path in (cache / "stages").iterdir()] == ["export-"]
    assert not (tmp_path / "out").exists()
    resumed = statuses(report(*build))
    assert (resumed["export"], resumed["optimize"]) == ("reused", "completed")


def test_a_real_disk_fills(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=700k", "tmpfs", disk]
    if subprocess.run(mount, capture_output=True, check=False).returncode != 0:
        pytest.skip("mounting a file system is not allowed here")
    try:
        model = layers(tmp_path / "model.onnx", 4, 256)
        error = report("build", model, "-o", disk / "out", "--no-cache", code=5)["error"]
        assert (error["errno"], error["stage"]) == (errno.ENOSPC, "optimize")
        assert error["bytes_needed"] > 2**20 > error["bytes_free"] > 0
        assert not list(disk.iterdir())
    finally:
        subprocess.run(["umount", disk], check=True)


@pytest.mark.parametrize("kind", ["external", "copied"])
def test_a_kill_between_the_renames(kind, tmp_path):
    out = tmp_path / "out"
    report(*writing(kind, layers(tmp_path / "old.onnx"), out))
    old = in_onnxruntime(out / "model.onnx", FEED)
    command = writing(kind, layers(tmp_path / "new.onnx", seed=9), out)
    source = "new/model.onnx to" if kind == "copied" else "model.onnx.ingot"
    assert run(*command, environment=fault("kill", 0, source)).returncode == -signal.SIGKILL
    assert len(list(out.glob("*.data"))) == 2
    assert np.array_equal(in_onnxruntime(out / "model.onnx", FEED), old)
    report(*command)
    assert len(list(out.glob("*.data"))) == 1
    assert not list(out.glob("*.ingot-*"))


def test_concurrent_builds_of_one_key(bert, tmp_path):
    def build(name):
        flags = ["--precision", "fp16", "--cache-dir", tmp_path / "cache"]
        return statuses(report("build", bert, "-o", tmp_path / name, *flags))

    with ThreadPoolExecutor() as pool:
        builds = list(pool.map(build, "abcc"))
    assert [each["export"] for each in builds].count("completed") == 1
    assert len({(tmp_path / name / "model.onnx").read_bytes() for name in "abc"}) == 1


def test_a_failed_write_to_standard_output():
    with open("/dev/full", "w") as full:
        assert run("sys", stdout=full).returncode == 5


def damage(kind, path):
    layers(path, save_as_external_data=True, location="weights")
    model = onnx.load(path, load_external_data=False)
    data = path.with_name("weights")
    if kind == "no opset":
        del model.opset_import[:], model.metadata_props[:]
    if kind == "outside":
        shutil.move(data, path.parent.parent)
        model.graph.initializer[0].external_data[0].value = "../weights"
    if kind == "no data":
        data.unlink()
    if kind == "short data":
        os.truncate(data, 5000)
    whole = model.SerializeToString()
    replacements = {
        "empty": b"",
        "random": np.random.default_rng(0).bytes(4096),
        "pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n",
        "cut": whole[: len(whole) // 2],
    }
    path.write_bytes(replacements.get(kind, whole))


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        ("empty", "is empty"),
        ("random", "not an ONNX"),
        ("pointer", "Git LFS"),
        ("cut", "cut off"),
        ("no opset", "cut off"),
        ("no data", "weights is missing"),
        ("short data", "cut off"),
        ("outside", "../weights"),
    ],
)
def test_every_command_guards_its_model(kind, words, tmp_path):
    (tmp_path / "in").mkdir()
    model = tmp_path / "in/model.onnx"
    damage(kind, model)
    out = ["-o", tmp_path / "out.onnx"]
    for name, *flags in [
        ["inspect"],
        ["analyze"],
        ["perf"],
        ["compile"],
        ["compare", model],
        ["export", *out],
        ["optimize", *out],
        ["quantize", *out, "--precision", "dynamic"],
        ["build", "-o", tmp_path / "out"],
        ["eval", "--data", "rows.jsonl"],
    ]:
        message = complaint(name, model, *flags, code=3)
        assert words in message, name
        assert "model.onnx" in message, name
        assert "opset" not in message.replace(str(tmp_path), ""), name
    assert {path.name for path in tmp_path.iterdir()} <= {"in", "weights"}


def test_every_prefix_is_refused_or_whole(tmp_path):
    whole = save(
        tmp_path / "a.onnx", [node("Add", "x b", "y")], {"b": noise(2)}, [1, 2]
    ).read_bytes()
    accepted = 0
    for size in range(len(whole) + 1):
        (tmp_path / "a.onnx").write_bytes(whole[:size])
        code = run("analyze", tmp_path / "a.onnx").returncode
        assert code in (0, 3)
        if code == 0:
            accepted += 1
            assert onnx.load(tmp_path / "a.onnx").graph == onnx.load_from_string(whole).graph
    assert accepted == 2  # With and without the metadata.


def test_the_manifest_catches_a_cut_between_fields(tmp_path):
    report("build", layers(tmp_path / "a.onnx"), "-o", tmp_path / "out")
    model = onnx.load(tmp_path / "out/model.onnx")
    del model.metadata_props[:]
    onnx.save(model, tmp_path / "out/model.onnx")
    assert "cut off" in complaint("inspect", tmp_path / "out", code=3)


def test_the_guard_reads_little(tmp_path):
    """A graph of 1 GiB, which is a hole in the file, and nothing after it."""
    path = tmp_path / "large.onnx"
    path.write_bytes(b"\x08\x08\x3a\x80\x80\x80\x80\x04")
    os.truncate(path, 8 + 2**30)
    assert "cut off" in complaint("inspect", path, code=3)
    command = [shutil.which("python3"), "-S", "-c", MEASURE, "ingot", "inspect", path]
    done = subprocess.run(command, capture_output=True, check=False)
    assert float(done.stdout.split()[1]) < 64


@pytest.mark.slow
def test_a_model_above_2_gib_with_offsets_above_4_gib(tmp_path):
    rows, width = 2**20 + 2**16, 512
    row, matrix = noise(width), noise(width, width)
    tensors = []
    with open(tmp_path / "weights", "wb") as file:
        for name, shape, offset, end in [
            ("table", (rows, width), 0, row),
            ("w", matrix.shape, 2**32 + 4096, matrix),
        ]:
            size = 4 * shape[0] * shape[1]
            file.seek(offset + size - end.nbytes)
            file.write(end.tobytes())
            tensors.append(onnx.TensorProto(name=name, data_type=1, dims=shape, data_location=1))
            for key, value in {"location": "weights", "offset": offset, "length": size}.items():
                tensors[-1].external_data.add(key=key, value=str(value))
    graph = onnx.helper.make_graph(
        [node("Gather", "table ids", "rows"), node("MatMul", "rows w", "y")],
        "large",
        [onnx.helper.make_tensor_value_info("ids", 7, ["n"])],
        [onnx.helper.make_tensor_value_info("y", 1, ["n", width])],
        tensors,
    )
    model = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 17)])
    model.ir_version = 8
    onnx.save(model, tmp_path / "large.onnx")
    build = ["build", tmp_path / "large.onnx", "-o", tmp_path / "out", "--no-cache"]
    assert "2 GiB" in complaint(*build, "--no-optimize", "--external-data-from", "8GB", code=2)
    report(*build, "--precision", "dynamic")
    shutil.move(tmp_path / "out", tmp_path / "moved")
    session = onnxruntime.InferenceSession(tmp_path / "moved/model.onnx")
    [result] = session.run(None, {"ids": np.array([rows - 1])})
    assert np.linalg.norm(result - row @ matrix) < 0.03 * np.linalg.norm(row @ matrix)
