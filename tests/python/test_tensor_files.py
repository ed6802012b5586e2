"""`ingot run MODEL.onnx --file inputs.npz`"""

import json
import zipfile

import numpy as np
import onnx
import pytest

import toolchain
from test_command_line import run

X = np.arange(6, dtype=np.float32).reshape(2, 3)
WORDS = np.array([["é中", ""], ["a", "long"]])


@pytest.fixture(autouse=True)
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = """g (float[n, 3] x, int32 k, string[2, 2] words) => (float[n, 3] y, int32 twice,
      string[2, 2] same)
        { y = Reciprocal(x) twice = Add(k, k) same = Identity(words) }"""
    onnx.save(onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : 20]> {text}'), "m.onnx")


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
@pytest.mark.parametrize("order", "CF")
def test_tensors_go_in_and_out(save, order):
    save(
        "in.npz", x=np.array(X + 1, order=order), k=np.int32(4), words=np.array(WORDS, order=order)
    )
    run("m.onnx", "--file", "in.npz", "-o", "out.npz")
    found = np.load("out.npz")
    np.testing.assert_array_equal(found["y"], 1 / (X + 1), strict=True)
    np.testing.assert_array_equal(found["twice"], np.int32(8), strict=True)
    np.testing.assert_array_equal(found["same"], WORDS)


@pytest.mark.parametrize(("version", "order"), [((1, 0), ">"), ((2, 0), "<"), ((3, 0), ">")])
def test_headers_and_byte_orders_give_the_same_file(version, order, tmp_path):
    arrays = {"x": np.asfortranarray(X), "k": np.array(4, np.int32), "words": WORDS}
    np.savez("clean.npz", **arrays)
    with zipfile.ZipFile("IN.NPZ", "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w") as member:
                stored = array.astype(array.dtype.newbyteorder(order))
                np.lib.format.write_array(member, stored, version)
    run("m.onnx", "--file", "clean.npz", "-o", "a.npz")
    run("m.onnx", "--file", "IN.NPZ", "-o", "B.NPZ")
    assert (tmp_path / "a.npz").read_bytes() == (tmp_path / "B.NPZ").read_bytes()
    assert {item.date_time for item in zipfile.ZipFile("a.npz").infolist()} == {
        (1980, 1, 1, 0, 0, 0)
    }


def graph(signature, body):
    text = f'<ir_version: 9, opset_import: ["" : 20]> g {signature} {{ {body} }}'
    onnx.save(onnx.parser.parse_model(text), "g.onnx")
    return "g.onnx"


@pytest.mark.parametrize("count", [0, 100_000])
def test_a_npy_file_is_the_only_input(count):
    np.save("in.npy", np.arange(count))
    run(graph("(int32[n] x) => (int32[n] y)", "y = Neg(x)"), "--file", "in.npy", "-o", "out.npz")
    np.testing.assert_array_equal(np.load("out.npz")["y"], -np.arange(count))
    assert b"the model has 3 inputs" in run("m.onnx", "--file", "in.npy", code=3).stderr


@pytest.mark.parametrize(
    ("kind", "value", "code"),
    [
        ("uint64", -1, 3),
        ("int32", 1.5, 3),
        ("float", 1e300, 3),
        ("int32", -0.0, 0),
        ("float", 0.1, 0),
    ],
)
def test_no_command_changes_a_value_by_a_cast(kind, value, code):
    model = graph(f"({kind}[n] x) => (double[n] y)", "y = Cast<to = 11>(x)")
    np.savez("in.npz", x=[0] * 2000 + [value])
    for command in [["run", model, "--file"], ["compare", model, model, "--inputs"]]:
        done = toolchain.run(*command, "in.npz")
        assert done.returncode == code
        assert (f"values that {kind}" if code else "was cast") in done.stderr


def test_samples_share_a_single_number_and_none_is_left_out_in_silence():
    model = graph("(float k, float[2] x) => (float[2] y)", "y = Mul(x, k)")
    np.savez("in.npz", k=np.float32(3), x=np.ones(5, np.float32))
    done = toolchain.run("compare", model, model, "--inputs", "in.npz", "--format", "json")
    assert json.loads(done.stdout)["samples"] == 2
    assert "for not filling the model's batch of 2: 1" in done.stderr


def test_numpys_default_types_are_cast_with_a_warning():
    np.savez("in.npz", x=X.astype(float), k=4, words=WORDS)
    done = run("m.onnx", "--file", "in.npz", "--format", "json")
    y, twice, _ = json.loads(done.stdout)["results"]
    assert (y["shape"], y["data"][:3], twice["data"]) == ([2, 3], ["inf", 1, 0.5], [8])
    assert b'"x" was cast from float64 to float32' in done.stderr


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"k": None}, 'the input "k" is missing'),
        ({"extra": 1}, 'has no input "extra"'),
        ({"k": 2**40}, "values that int32 cannot hold"),
        ({"x": X.T}, 'the input "x" must be'),
        ({"words": WORDS.astype(object)}, "is not supported"),
    ],
)
def test_a_bad_array_is_named(change, message):
    arrays = {"x": X, "k": 4, "words": WORDS} | change
    np.savez("in.npz", **{name: array for name, array in arrays.items() if array is not None})
    assert message in run("m.onnx", "--file", "in.npz", code=3).stderr.decode()


def test_a_damaged_file_is_named(tmp_path):
    np.savez("in.npz", x=X, k=4, words=WORDS)
    whole = (tmp_path / "in.npz").read_bytes()
    for damaged, message in [
        (whole[:-30], b"cut off"),
        (whole.replace(X.tobytes(), X[::-1].tobytes()), b"damaged"),
    ]:
        (tmp_path / "in.npz").write_bytes(damaged)
        assert message in run("m.onnx", "--file", "in.npz", code=3).stderr


def test_a_profile_names_each_operator():
    np.savez("in.npz", x=X, k=np.int32(1), words=WORDS)
    assert b"Reciprocal" in run("m.onnx", "--file", "in.npz", "--profile").stderr
    assert b"Reciprocal" not in run("m.onnx", "--file", "in.npz").stderr
