"""Convolutions keep ONNX Runtime's numbers, and each rule fires on its pattern and no near miss."""

import re

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import ingot
from random_graphs import reference

WEIGHTS = {"w": (8, 8, 3, 3), "line": (8, 8, 3), "each": (8, 1, 1), "row": (8,), "square": (8, 8)}
CONSTANTS = {
    "ones": np.ones(8, np.float32),
    "half": np.float32(0.5),
    "zero": np.float32(0),
    "six": np.float32(6),
    "twice": np.array([1, 1, 2, 2], np.float32),
    "shrink": np.array([1, 1, 0.6, 0.7], np.float32),
    "border": np.array([0, 0, 1, 2, 0, 0, 1, 0]),
    "one": np.array([1]),
    "nine": np.array([9]),
    "three": np.array([3]),
    "flat": np.array([0, 0, -1]),
}
CONV = "Conv<pads=[1, 1, 1, 1]>"
NORM = "row, row, row, ones"


def build(body, opset=17):
    """A graph from x, of shape [n, 8, h, w], to y."""
    header = f'<ir_version: 9, opset_import: ["" : {opset}]> g (float[n, 8, h, w] x) => (float y)'
    model = onnx.parser.parse_model(f"{header} {{ {body} }}")
    model.graph.output[0].type.tensor_type.ClearField("shape")
    chance = np.random.default_rng(0)
    weights = {k: chance.normal(size=shape).astype(np.float32) / 4 for k, shape in WEIGHTS.items()}
    for name, value in (weights | CONSTANTS).items():
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
    return model.SerializeToString()


def steps(session):
    """Without the transposes at both ends."""
    found = re.findall(r" = (?:ingot\.)?(?:Packed)?([A-Z]\w+)", session.plan())
    return " ".join(found).removeprefix("Transpose ").removesuffix(" Transpose")


def between(middle):
    """`middle` makes b from a."""
    return f"a = {CONV}(x, w) {middle} y = {CONV}(b, w)"


CASES = {
    "batch norm folds": (f"a = Conv(x, w, row) y = BatchNormalization(a, {NORM})", "Conv"),
    "also when transposed": (f"a = ConvTranspose(x, w) y = BatchNormalization(a, {NORM})", "Conv"),
    "scale and bias fold": ("a = Conv(x, w) b = Mul(each, a) y = Add(b, each)", "Conv"),
    "a scale by column stays": (f"a = {CONV}(x, w) y = Mul(a, row)", "Conv Mul"),
    "constants fold": ("a = Conv(w, w, row) b = ConvTranspose(a, w) y = Conv(x, b)", "Conv"),
    "zero padding folds": ("a = Pad(x, border) y = Conv(a, w)", "Conv"),
    "other padding stays": ("a = Pad(x, border, half) y = Conv(a, w)", "Pad Transpose Conv"),
    "residual, then activation": (f"a = {CONV}(x, w) b = Add(x, a) y = Relu(b)", "Conv"),
    "activation, then residual": (f"a = {CONV}(x, w) b = Tanh(a) y = Add(b, x)", "Conv"),
    "ReLU6": ("a = Mul(x, six) b = Conv(a, w) y = Clip(b, zero, six)", "Mul Transpose Conv"),
    "another ceiling stays": ("a = Conv(x, w) y = Clip(a, zero, half)", "Conv Min"),
    "another gate stays": ("a = Conv(x, w) b = HardSigmoid(a) y = Mul(a, b)", "Conv Elementwise"),
    "hard swish": ("a = Conv(x, w) y = HardSwish(a)", "Conv"),
    "a second activation stays": ("a = Conv(x, w) b = Relu(a) y = Tanh(b)", "Conv Tanh"),
    "a sum that broadcasts stays": (
        "a = Conv(x, w) b = GlobalMaxPool(a) c = Conv(x, w, row) y = Add(c, b)",
        "Conv MaxPool Conv Add",
    ),
    "pool": (between("b = MaxPool<kernel_shape=[2, 2]>(a)"), "Conv MaxPool Conv"),
    "mean over space": (
        "a = Conv(x, w) y = ReduceMean<axes=[3, 2], keepdims=0>(a)",
        "Conv AveragePool Sizes Reshape",
    ),
    "mean over one axis": (
        between("b = ReduceMean<axes=[2]>(a)"),
        "Conv Transpose ReduceMean Transpose Conv",
    ),
    "resize": (between('b = Resize<mode="linear">(a, "", twice)'), "Conv Resize Conv"),
    "slice": (between("b = Slice(a, one, nine, three)"), "Conv Slice Conv"),
    "concat": (between("b = Concat<axis=2>(a, x)"), "Conv Concat Conv"),
    "reflected padding": (between('b = Pad<mode="reflect">(a, border)'), "Conv Pad Conv"),
    "layer scale": ("a = MatMul(x, square) y = Mul(a, row)", "Linear"),
    "scale after activation stays": (
        "a = MatMul(x, square) b = Relu(a) y = Mul(b, row)",
        "Linear Mul",
    ),
    "leaky input": (
        "a = Reshape(x, flat) b = LeakyRelu<alpha=0.3>(a) y = Conv<dilations=[3]>(b, line)",
        "Reshape Transpose Conv",
    ),
}


def assert_becomes(model, expected):
    session = ingot.Session(model)
    feed = {"x": np.random.default_rng(1).normal(size=(2, 8, 5, 8)).astype(np.float32)}
    [found], [value] = session.run(None, feed), reference(model).run(None, feed)
    np.testing.assert_allclose(found, value, 1e-5, 1e-5, strict=True)
    assert steps(session) == expected


@pytest.mark.parametrize(("body", "expected"), CASES.values(), ids=CASES)
def test_rule(body, expected):
    assert_becomes(build(body), expected)


@pytest.mark.parametrize("mode", ["nearest", "linear"])
@pytest.mark.parametrize(
    ("kind", "scales", "opset"),
    [("Upsample", "twice", 9), ("Resize", "twice", 10), ("Resize", "shrink", 10)],
)
def test_early_resizes_keep_their_meaning(kind, scales, opset, mode):
    model = build(between(f'b = {kind}<mode="{mode}">(a, {scales})'), opset)
    assert_becomes(model, "Conv Upsample Conv")


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("y = Conv<strides=[0, 1]>(x, w)", "strides must be 2 numbers of at least 1"),
        ("y = Conv<group=3>(x, w)", "do not make 3 groups"),
        ("y = Conv<group=2>(x, w)", "channels of the input and the filters"),
        ("y = Conv<dilations=[9, 9]>(x, w)", "a window 19 wide does not fit an input of 5"),
        ("y = MaxPool<kernel_shape=[2]>(x)", "does not fit an input of 2 axes"),
        ('y = Resize<mode="area">(x, "", twice)', "mode"),
        ('y = Resize(x, "", ones)', "numbers of scales and axes"),
    ],
)
def test_refusal(body, message):
    with pytest.raises(ingot.DataError, match=message):
        ingot.Session(build(body)).run(None, {"x": np.zeros((1, 8, 5, 5), np.float32)})
