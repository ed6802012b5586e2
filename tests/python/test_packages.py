"""The installed library and the wheel, away from the checkout and its build environment."""

import ctypes
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest

import ingot
import tiny_models

ROOT = Path(__file__).parents[2]
TEXT = "Reykjavík and the city council argued about a dog"


def output_of(*command, **options):
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, check=False, **options
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    root = tmp_path_factory.mktemp("models")
    tiny_models.save(root / "embedder", "bert")
    tiny_models.save(root / "tagger", "bert", "token", labels=["O", "B-PER", "I-PER"])
    tiny_models.save(root / "classifier", "bert", "sequence", labels=["relevance"])
    tiny_models.save(root / "reader", "bert", "span")
    return root


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """Moved after installing, so that it can rely on no path."""
    root = tmp_path_factory.mktemp("installed")
    output_of(ROOT / "scripts/install", root / "first")
    return (root / "first").rename(root / "moved")


def test_the_examples_build_against_the_installed_copy(prefix, models, tmp_path):
    script = """source "$0/scripts/lib/setup.sh" && use_toolchain &&
        CC=$toolchain/bin/gcc CXX=$toolchain/bin/g++ cmake -S "$0/examples" -B "$1" -G Ninja \\
            -DCMAKE_PREFIX_PATH="$2" -DCMAKE_C_FLAGS="-std=c99 -pedantic -Werror" &&
        ninja -C "$1" """
    output_of("bash", "-c", script, ROOT, tmp_path, prefix)
    a, b = ingot.load(models / "embedder").embed(["a dog", TEXT], normalize=True)
    found = output_of(tmp_path / "similarity", models / "embedder", "a dog", TEXT)
    assert float(found) == pytest.approx(a @ b, abs=1e-5)
    entities = ingot.load(models / "tagger").entities(TEXT)
    assert entities
    lines = output_of(tmp_path / "entities", models / "tagger", TEXT).splitlines()
    assert lines == [f"{entity['label']}\t{entity['text']}" for entity in entities]
    for example, arguments in [("similarity", ["a", "b"]), ("entities", ["a"])]:
        failed = subprocess.run(
            [tmp_path / example, "/absent", *arguments], capture_output=True, check=False
        )
        assert (failed.returncode, b"/absent" in failed.stderr) == (3, True)


@pytest.mark.parametrize("file", ["bin/ingot", "lib/libingot.so", "lib/libingot_onnxruntime.so"])
def test_the_installed_copy_needs_only_the_system(prefix, file):
    found = [
        line.split()[2] for line in output_of("ldd", prefix / file).splitlines() if "=>" in line
    ]
    assert [path for path in found if not path.startswith((str(prefix), "/lib", "/usr/lib"))] == []


class Text(ctypes.Structure):
    _fields_ = (("data", ctypes.c_char_p), ("size", ctypes.c_size_t))


class Item(ctypes.Structure):
    _fields_ = (
        ("input", ctypes.c_size_t),
        ("score", ctypes.c_float),
        ("label", ctypes.c_char_p),
        ("text", Text),
        ("start", ctypes.c_size_t),
        ("end", ctypes.c_size_t),
        ("truncated", ctypes.c_int),
    )


class Tensor(ctypes.Structure):
    _fields_ = (
        ("name", ctypes.c_char_p),
        ("dtype", ctypes.c_int),
        ("rank", ctypes.c_size_t),
        ("shape", ctypes.POINTER(ctypes.c_int64)),
        ("data", ctypes.c_void_p),
    )


class Failure(ctypes.Structure):
    _fields_ = (("kind", ctypes.c_int), ("message", ctypes.c_char_p), ("input", ctypes.c_ssize_t))


def call(name, *arguments):
    """Through the library that this process has loaded already."""
    [path] = Path(ingot.__file__).parents[1].glob("ingot.libs/libingot-*.so")
    function = ctypes.CDLL(path)[f"ingot_{name}"]
    function.restype = ctypes.POINTER(Failure)
    result = ctypes.c_void_p()
    if error := function(*arguments, ctypes.byref(result)):
        raise RuntimeError(error[0].kind, error[0].message.decode(), error[0].input)
    return result


def listed(result, kind, count=None):
    """Each result starts with a size and a pointer."""
    size, address = (ctypes.c_size_t * 2).from_address(result.value)
    return list((kind * (size * (count or 1))).from_address(address))


def texts(*items):
    return (Text * len(items))(*((item, len(item)) for item in items)), ctypes.c_size_t(len(items))


def test_each_task_from_c(models):
    def load(name):
        return call("load", bytes(models / name), None), ingot.load(models / name)

    both, strings = texts(b"a dog", TEXT.encode()), ["a dog", TEXT]
    handle, model = load("embedder")
    vectors = listed(call("embed", handle, *both, b'{"dimensions": 4}'), ctypes.c_float, 2)
    assert vectors == model.embed(strings, dimensions=4).ravel().tolist()
    [_, ids] = listed(call("tokenize", handle, *both), Tensor)
    assert list((ctypes.c_int64 * ids.shape[0]).from_address(ids.data)) == model.tokenize(TEXT)

    handle, model = load("classifier")
    ranked = listed(call("rerank", handle, Text(b"the", 3), *both, None), Item)
    assert [{"index": item.input, "score": item.score} for item in ranked] == model.rerank(
        "the", strings
    )
    labels = listed(call("classify", handle, *both, b'{"raw_scores": true}'), Item)
    assert [
        [{"label": item.label.decode(), "score": item.score}] for item in labels
    ] == model.classify(strings, raw_scores=True)

    handle, model = load("tagger")
    redacted = listed(call("redact", handle, *both, b'{"placeholder": "mask"}'), Item)
    assert [item.text.data.decode() for item in redacted] == model.redact(
        strings, placeholder="mask"
    )

    handle, model = load("reader")
    [item] = listed(call("answer", handle, texts(b"a dog")[0], *texts(TEXT.encode()), None), Item)
    assert TEXT.encode()[item.start : item.end].decode() == model.answer("a dog", TEXT)["answer"]


def test_any_task_from_c(models):
    def run(name, *arguments):
        items = listed(call("run", call("load", bytes(models / name), None), *arguments), Item)
        return [json.loads(i.text.data, parse_float=lambda x: float(np.float32(x))) for i in items]

    text, count = texts(TEXT.encode())
    expected = ingot.load(models / "tagger").entities([TEXT], offsets="bytes", aggregation="max")
    assert run("tagger", text, None, count, b'{"aggregation": "max"}') == expected
    expected = ingot.load(models / "reader").answer("a dog", [TEXT], offsets="bytes")
    assert run("reader", texts(b"a dog")[0], text, count, None) == expected
    with pytest.raises(RuntimeError, match="takes pairs"):
        run("reader", text, None, count, None)


def test_raw_tensors_from_c(tmp_path):
    text = '<ir_version: 9, opset_import: ["" : 17]> g (float[n] x) => (float[n] y) { y = Neg(x) }'
    onnx.save(onnx.parser.parse_model(text), tmp_path / "model.onnx")
    session = call("session_open", bytes(tmp_path / "model.onnx"), b'{"threads": 1}')
    x = np.array([1, -2], np.float32)
    given = Tensor(b"x", 1, 1, (ctypes.c_int64 * 1)(2), x.ctypes.data)
    [y] = listed(call("session_run", session, ctypes.byref(given), ctypes.c_size_t(1)), Tensor)
    assert (y.name, list((ctypes.c_float * y.shape[0]).from_address(y.data))) == (b"y", [-1, 2])


@pytest.mark.parametrize(
    ("inputs", "options", "expected"),
    [
        (texts(b"a"), b'{"dimension": 4}', (2, 'there is no option "dimension" here', -1)),
        (texts(b"a"), b'{"dimensions": -4}', (2, "dimensions must be a whole number", -1)),
        (texts(b"a"), b'{"normalize": "yes"}', (2, "normalize has the wrong type", -1)),
        (texts(b"a"), b"[", (2, "the options are not a JSON object", -1)),
        ((None, ctypes.c_size_t(1)), None, (2, "the inputs are NULL", -1)),
        (texts(b"a", b"\xff"), None, (3, "UTF-8", 1)),
    ],
)
def test_errors_from_c(models, inputs, options, expected):
    with pytest.raises(RuntimeError, match=expected[1]) as raised:
        call("embed", call("load", bytes(models / "embedder"), None), *inputs, options)
    assert raised.value.args[::2] == expected[::2]


def test_the_wheel_is_small():
    [wheel] = ROOT.glob("dist/ingot-*-cp312-*.whl")
    assert wheel.stat().st_size < 50e6


def test_pip_says_what_is_missing(tmp_path):
    script = "import wheel_backend; wheel_backend.build_wheel('.')"
    done = subprocess.run(
        [sys.executable, "-c", script],
        cwd=ROOT / "scripts/lib",
        env={"PATH": str(tmp_path)},
        capture_output=True,
        text=True,
        check=False,
    )
    assert "Building ingot needs bash, flock, sha256sum. Install" in done.stderr


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("/usr/bin/python3"), reason="the system has no Python")
def test_pip_installs_from_git_for_the_systems_python(models, tmp_path):
    clean = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    output_of("/usr/bin/python3", "-m", "venv", "--without-pip", tmp_path / "venv", env=clean)
    python = tmp_path / "venv/bin/python"
    output_of(
        sys.executable,
        "-m",
        "pip",
        "--python",
        python,
        "install",
        f"git+file://{ROOT}",
        "onnx",
        "onnxruntime",
        env=clean,
    )
    script = f"""import json, onnx, onnxruntime, ingot
vector = ingot.load({str(models / "embedder")!r}).embed("a dog")
files = {{line.split()[-1] for line in open("/proc/self/maps") if ".so" in line}}
print(json.dumps([vector.tolist(), sorted(files)]))"""
    vector, files = json.loads(output_of(python, "-c", script, cwd=tmp_path, env=clean))
    assert vector == ingot.load(models / "embedder").embed("a dog").tolist()
    assert [
        file for file in files if not file.startswith((str(tmp_path), "/lib", "/usr/lib"))
    ] == []
    assert "ingot" in output_of(tmp_path / "venv/bin/ingot", "--help", env=clean)
