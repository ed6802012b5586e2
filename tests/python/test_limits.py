"""Input past a limit of docs/security.md is refused, by name, with little memory and time."""

import json
import resource
import struct
import subprocess
import zipfile
import zlib

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import tiny_image_models
import tiny_models
from text_graphs import parse


def capped():
    resource.setrlimit(resource.RLIMIT_DATA, (600 << 20, 600 << 20))
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))


def run(*arguments):
    command = ["ingot", "run", *map(str, arguments), "--threads", "1"]
    return subprocess.run(command, capture_output=True, text=True, preexec_fn=capped)


def assert_refused(done, message):
    assert done.returncode in (3, 4), done.stderr[-500:]
    assert message in done.stderr
    assert len(done.stderr) < 10_000


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("limits")
    tiny_models.save(folder / "text", "bert")
    tiny_image_models.save("vit", "Model", folder / "image")
    return folder


def with_functions(count, body, first="y = Neg(x)"):
    """Each function's `body` calls the one before it as F."""
    bodies = [first, *(body.replace("F", f"local.f{i}") for i in range(count))]
    header = '<domain: "local", opset_import: ["": 17, "local": 1]>'
    functions = [f"{header} f{i} (x) => (y) {{ {text} }}" for i, text in enumerate(bodies)]
    graph = f"g (float[2] x) => (float[2] y) {{ y = local.f{count}(x) }}"
    return parse("\n".join([graph, *functions]), domains=["local"])


def with_sparse(*sizes):
    model = parse("g (float[2] x) => (float[2] y) { y = Neg(x) }")
    for i, size in enumerate(sizes):
        values, places = numpy_helper.from_array(np.float32([]), f"s{i}"), np.int64([])
        sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(places), [size])
        model.graph.sparse_initializer.append(sparse)
    return model


def filled(shape):
    text = "g (float[2] x) => (float y) { a = ConstantOfShape(s) y = ReduceSum<keepdims=0>(a) }"
    return parse(text, s=np.int64(shape))


BRANCH = "c = Cast<to=9>(x) y = If<then_branch = a () => (z) { z = F(x) }, else_branch = %s>(c)"
LOOPS = """g (float[2] x) => (float[2] y) {
    y = Loop<body = a (int64 i, bool go, v) => (go, w) {
        w = Loop<body = b (int64 j, bool on, u) => (on, u) {}>(turns, , v)
    }>(turns, , x)
}"""
GRAPHS = {
    "functions that double": (lambda: with_functions(40, "a = F(x) y = F(a)"), "expand to more"),
    "functions that go deep": (lambda: with_functions(70, "y = F(x)"), "more than 64 deep"),
    "graphs in functions": (
        lambda: with_functions(40, BRANCH % "b () => (z) { z = Neg(x) }"),
        "nested more than 32 deep",
    ),
    "sparse tensors": (lambda: with_sparse(1 << 20, 1 << 29), "at most 2 GiB in all"),
    "too many elements": (lambda: filled([1 << 25, 1 << 25]), "too large for a tensor"),
    "a huge empty tensor": (lambda: filled([1 << 40, 0]), "too large for a tensor"),
    "too many axes": (lambda: filled([1] * 65), "the limit is 64"),
    "more than the memory": (lambda: filled([1 << 32]), "out of memory"),
    "loops in loops": (lambda: parse(LOOPS, turns=np.int64(9_000_000)), "at most 10000000 turns"),
}


@pytest.mark.parametrize("name", GRAPHS)
def test_graphs(name, tmp_path):
    make, message = GRAPHS[name]
    onnx.save(make(), tmp_path / "model.onnx")
    np.savez(tmp_path / "in.npz", x=np.float32([1, 2]))
    done = run(tmp_path / "model.onnx", "--file", tmp_path / "in.npz", "-o", tmp_path / "o.npz")
    assert_refused(done, message)


def replacing(old, new):
    return {"type": "Replace", "pattern": old, "content": new}


def sequence(steps):
    return {"type": "Sequence", "normalizers": steps}


TOKENIZERS = {
    "text that doubles": (
        {"normalizer": sequence([replacing({"String": "a"}, "aa")] * 60)},
        "more than 32 times as long",
    ),
    "too many steps": ({"normalizer": sequence([{"type": "NFC"}] * 65)}, "more than 64"),
    "a pattern that backtracks": (
        {"normalizer": replacing({"Regex": r"(?:[a-z ]+)+\d"}, "")},
        "pattern takes more than its limit",
    ),
    "a long token": ({"added_tokens": [{"id": 0, "content": "a" * 5000}]}, "the limit is 4096"),
    "a large id": ({"model": {"vocab": {"a": 1 << 22}}}, "is too large"),
}


def changed_copy(model, folder, name, content):
    for file in model.iterdir():
        if file.name != name:
            (folder / file.name).symlink_to(file)
    (folder / name).write_bytes(content)
    return folder


@pytest.mark.parametrize("name", TOKENIZERS)
def test_tokenizers(name, saved, tmp_path):
    change, message = TOKENIZERS[name]
    content = json.dumps(json.loads((saved / "text/tokenizer.json").read_text()) | change)
    model = changed_copy(saved / "text", tmp_path, "tokenizer.json", content.encode())
    assert_refused(run(model, "--text", "a" * 60), message)


@pytest.mark.parametrize("pattern", [r"a+\d", r"a++\d", r"a+\d|a", r"(?=a*$)a", r"^a*?a*+\d"])
def test_a_pattern_that_reads_far_ahead_from_each_place(pattern, saved, tmp_path):
    description = json.loads((saved / "text/tokenizer.json").read_text())
    content = json.dumps(description | {"normalizer": replacing({"Regex": pattern}, "a")})
    model = changed_copy(saved / "text", tmp_path, "tokenizer.json", content.encode())
    (tmp_path / "long.txt").write_text("a" * 1_000_000)
    assert_refused(run(model, "--file", tmp_path / "long.txt"), "takes more than its limit")


FILES = {
    "deep JSON": ("config.json", lambda: b"[" * 1_000_000, "nested more than 100 deep"),
    "long JSON": ("config.json", lambda: b" " * 100_000_001, "longer than 100 MB"),
    "a header past the end": ("model.safetensors", lambda: b"\xff" * 8 + b"{}", "cut off"),
}


@pytest.mark.parametrize("name", FILES)
def test_model_files(name, saved, tmp_path):
    file, make, message = FILES[name]
    assert_refused(
        run(changed_copy(saved / "text", tmp_path, file, make()), "--text", "a"), message
    )


TABLES = {
    "an unclosed quote": ("a.csv", lambda: 'text\n"' + "a,b\n" * 35_000_000, "never closed"),
    "many commas": ("a.csv", lambda: "text\na" + "," * 20_000_000, "more than 100,000 fields"),
    "many keys": ("a.jsonl", lambda: "{" + '"":0,' * 5_000_000 + '"text":""}', "100,000 fields"),
    "a deep line": ("a.jsonl", lambda: '{"text":' + "[" * 10_000_000, "valid JSON object"),
}


@pytest.mark.parametrize("name", TABLES)
def test_tables(name, saved, tmp_path):
    file, make, message = TABLES[name]
    (tmp_path / file).write_text(make())
    assert_refused(run(saved / "text", "--file", tmp_path / file), message)


def png(side, *chunks):
    header = struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0)
    parts = [b"IHDR" + header, *chunks, b"IDAT" + zlib.compress(b"\0\0"), b"IEND"]
    framed = (struct.pack(">I", len(p) - 4) + p + struct.pack(">I", zlib.crc32(p)) for p in parts)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def test_too_many_pixels(saved, tmp_path):
    (tmp_path / "a.png").write_bytes(png(20_000))
    assert_refused(run(saved / "image", "--file", tmp_path / "a.png"), "178956970 in all")


def test_compressed_text_in_an_image_is_skipped(saved, tmp_path):
    (tmp_path / "a.png").write_bytes(
        png(1, *[b"zTXta\0\0" + zlib.compress(b"a" * 7_000_000)] * 900)
    )
    (tmp_path / "b.png").write_bytes(png(1))
    packed, plain = (run(saved / "image", "--file", tmp_path / name) for name in ["a.png", "b.png"])
    assert packed.returncode == 0
    assert packed.stdout.replace("a.png", "b.png") == plain.stdout


def test_an_archive_that_claims_too_much(tmp_path):
    onnx.save(filled([1]), tmp_path / "model.onnx")
    with zipfile.ZipFile(tmp_path / "in.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("x.npy", b"")
        archive.filelist[0].file_size = 17 << 30
    done = run(tmp_path / "model.onnx", "--file", tmp_path / "in.npz", "-o", tmp_path / "o.npz")
    assert_refused(done, "at most 16 GiB")
