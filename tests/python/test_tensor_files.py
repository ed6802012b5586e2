"""`ingot run MODEL.onnx --file inputs.npz`"""

import json

import numpy as np
import onnx
import pytest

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
