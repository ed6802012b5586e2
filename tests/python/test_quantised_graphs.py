"""Integer products are exact, and what ONNX Runtime's quantiser writes gives its results."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator
from onnxruntime import quantization

import ingot
from random_graphs import reference
from test_onnxruntime_operators import build

TYPES = [(a, b) for a in (np.uint8, np.int8) for b in (np.uint8, np.int8)]


def extreme(chance, dtype, *shape):
    """Mostly the ends of the range, where 16-bit pair sums would saturate."""
    info = np.iinfo(dtype)
    return chance.choice([info.min, info.max, info.max, 3], shape).astype(dtype)


def run(kind, inputs, fed, **attributes):
    model, feed = build(kind, inputs, fed, **attributes)
    return ingot.Session(model).run(None, feed)[0]


def test_integer_products():
    chance = np.random.default_rng(0)
    for first, second in TYPES:
        for rows, depth, columns in [(1, 1, 1), (7, 13, 70), (200, 515, 33), (3, 0, 2)]:
            a, b = extreme(chance, first, 2, rows, depth), extreme(chance, second, depth, columns)
            zeros = extreme(chance, first, 2, rows, 1), extreme(chance, second, columns)
            expected = (a.astype(int) - zeros[0]) @ (b.astype(int) - zeros[1])
            for fed in ([0], [0, 1]):
                np.testing.assert_array_equal(run("MatMulInteger", [a, b, *zeros], fed), expected)


@pytest.mark.parametrize(("first", "second"), TYPES)
@pytest.mark.parametrize(("channels", "groups"), [(5, 1), (6, 6), (64, 2)])
def test_integer_convolution(first, second, channels, groups):
    chance = np.random.default_rng(0)
    x, w = (
        extreme(chance, first, 2, channels, 7, 6),
        extreme(chance, second, 6, channels // groups, 3, 3),
    )
    zeros = extreme(chance, first), extreme(chance, second, 6)
    attributes = {"group": groups, "pads": [1, 0, 2, 1], "strides": [2, 1], "dilations": [1, 2]}
    centred = [
        x.astype(np.float64) - zeros[0],
        w.astype(np.float64) - zeros[1].reshape(-1, 1, 1, 1),
    ]
    model, feed = build("Conv", centred, [0], **attributes)
    [expected] = ReferenceEvaluator(model).run(None, feed)
    np.testing.assert_array_equal(run("ConvInteger", [x, w, *zeros], [0], **attributes), expected)


class Samples(quantization.CalibrationDataReader):
    def __init__(self, x):
        self.left = [{"x": x}]

    def get_next(self):
        return self.left.pop() if self.left else None


@pytest.mark.parametrize("form", ["dynamic", "QDQ", "QOperator"])
@pytest.mark.parametrize("per_channel", [False, True])
def test_files_from_onnx_runtimes_quantiser(tmp_path, form, per_channel):
    """A mean of an even number of steps often lies halfway between two, so the pool is odd."""
    model = onnx.parser.parse_model("""<ir_version: 9, opset_import: ["" : 17]>
        g (float[n, 3, 8, 8] x) => (float[n, 5] y) {
          a = Conv<pads = [1, 1, 1, 1]>(x, w1, b1) r = LeakyRelu(a) d = Conv<group = 8, pads = [1,
            1, 1, 1]>(r, w2)
          s = Sigmoid(d) m = Mul(s, r) e = Add(m, a) c = Concat<axis = 1>(e, s) p =
            AveragePool<kernel_shape = [3, 3]>(c)
          q = GlobalAveragePool(p) f = Flatten(q) h = MatMul(f, w3) y = Gemm<transB = 1>(h, w4, b4)
            }""")
    chance = np.random.default_rng(0)
    shapes = {
        "w1": (8, 3, 3, 3),
        "b1": (8,),
        "w2": (8, 1, 3, 3),
        "w3": (16, 12),
        "w4": (5, 12),
        "b4": (5,),
    }
    for name, shape in shapes.items():
        model.graph.initializer.append(
            numpy_helper.from_array(chance.normal(0, 0.3, shape).astype(np.float32), name)
        )
    x = chance.normal(size=(16, 3, 8, 8)).astype(np.float32)
    path = tmp_path / "quantised.onnx"
    # Weights of 7 bits keep ONNX Runtime's own sums exact on any CPU.
    options = {"per_channel": per_channel, "reduce_range": True}
    if form == "dynamic":
        quantization.quantize_dynamic(model, path, **options)
    else:
        options |= {
            "quant_format": quantization.QuantFormat[form],
            "activation_type": quantization.QuantType.QUInt8,
        }
        quantization.quantize_static(model, path, Samples(x), **options)
    session = ingot.Session(path)
    assert session.plan().count("IntegerLinear") >= 3
    [found], [expected] = session.run(None, {"x": x}), reference(str(path)).run(None, {"x": x})
    # A value that lies on the edge of a step may fall either way.
    step = np.ptp(expected) / 100
    np.testing.assert_allclose(found, expected, atol=step)
    assert np.abs(found - expected).mean() < step / 20


def test_quantised_softmax():
    """ONNX Runtime takes its exponentials from a coarse table, so NumPy is the reference."""
    x = np.random.default_rng(0).integers(0, 256, (9, 7), np.uint8)
    inputs = [x, np.float32(0.02), np.uint8(7), np.float32(1 / 256), np.uint8(0)]
    weights = np.exp(0.02 * x)
    expected = np.rint(256 * weights / weights.sum(1, keepdims=True))
    np.testing.assert_array_equal(
        run("com.microsoft.QLinearSoftmax", inputs, [0], opset=13), expected
    )


@pytest.mark.parametrize(
    ("low", "high", "block", "bits"),
    [(-8, 8, 32, 4), (-7, 8, 128, 4), (-12, 4, 32, 8), (-128, 128, 64, 8), (-127, 128, 256, 8)],
)
def test_weights_in_blocks_stay_small(low, high, block, bits):
    random = np.random.default_rng(block)
    values = random.integers(low, high, (256, 300)).astype(np.int8)
    values[:block, 5] = 0
    scales = random.normal(size=(256 // block, 300)).astype(np.float32)
    text = f"""<ir_version: 10, opset_import: ["" : 21]>
        g (float[n, 256] x) => (float[n, 300] y) {{
            w = DequantizeLinear<axis = 0, block_size = {block}>(values, scales)
            y = MatMul(x, w) }}"""
    model = onnx.parser.parse_model(text)
    for name, array in {"values": values, "scales": scales}.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    session = ingot.Session(model.SerializeToString())
    assert f"bits={bits}," in session.plan()
    [found] = session.run(None, {"x": np.eye(256, dtype=np.float32)})
    np.testing.assert_array_equal(found, values * scales.repeat(block, 0))
