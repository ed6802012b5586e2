"""ONNX Runtime's own operators, which quantised exports hold, beside ONNX Runtime."""

import numpy as np
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

import ingot

BLOCK = 32


@pytest.fixture
def chance():
    return np.random.default_rng(0)


def normal(chance, *shape, scale=1.0, dtype=np.float32):
    return (chance.standard_normal(shape) * scale).astype(dtype)


def scales(chance, bits, *shape):
    return chance.uniform(0.1, 0.5, shape).astype(np.float32) / 2 ** (bits - 1)


def random_bytes(chance, *shape):
    return chance.integers(0, 256, shape, np.uint8)


def build(kind, inputs, fed, outputs=("y",), **attributes):
    """A model and its feed. The inputs whose indices are not in `fed` are constants."""
    names = ["" if value is None else f"x{i}" for i, value in enumerate(inputs)]
    given = {name: value for name, value in zip(names, inputs, strict=True) if name}
    feed = {names[i]: given.pop(names[i]) for i in fed}
    is_half = inputs[0].dtype == np.float16
    result_type = TensorProto.FLOAT16 if is_half else TensorProto.FLOAT
    domain, _, name = kind.rpartition(".")
    graph = helper.make_graph(
        [helper.make_node(name, names, outputs, domain=domain, **attributes)],
        "test",
        [
            helper.make_tensor_value_info(n, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for n, x in feed.items()
        ],
        [helper.make_tensor_value_info(output, result_type, None) for output in outputs if output],
        [numpy_helper.from_array(value, n) for n, value in given.items()],
    )
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString(), feed


def check(kind, inputs, fed, tolerance=1e-5, compute="fp32", reference=None, **options):
    model, feed = build(kind, inputs, fed, **options)
    expected = onnxruntime.InferenceSession(reference or model).run(None, feed)
    results = ingot.Session(model, compute=compute).run(None, feed)
    for result, wanted in zip(results, expected, strict=True):
        assert result.dtype == wanted.dtype
        np.testing.assert_allclose(result, wanted, rtol=0, atol=tolerance * np.abs(wanted).max())


EXPERTS, WIDTH, INNER, ROWS = 5, 64, 96, 23
GATE = {
    "k": 2,
    "activation_type": "swiglu",
    "swiglu_fusion": 1,
    "activation_alpha": 1.702,
    "activation_beta": 1.0,
    "swiglu_limit": 1.5,
}


@pytest.mark.parametrize("renormalise", [0, 1])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-5), (np.float16, 4e-3)])
def test_experts(chance, dtype, tolerance, renormalise):
    inputs = [
        normal(chance, 1, ROWS, WIDTH),
        normal(chance, ROWS, EXPERTS),
        normal(chance, EXPERTS, 2 * INNER, WIDTH, scale=0.15),
        normal(chance, EXPERTS, 2 * INNER),
        normal(chance, EXPERTS, WIDTH, INNER, scale=0.15),
        normal(chance, EXPERTS, WIDTH),
    ]
    inputs = [value.astype(dtype) for value in inputs]
    options = GATE | {"normalize_routing_weights": renormalise}
    check("com.microsoft.MoE", inputs, [0, 1], tolerance, **options)


@pytest.mark.parametrize(
    ("compute", "tolerance"), [("fp32", 1e-5), ("int16", 1e-3), ("int8", 5e-2)]
)
@pytest.mark.parametrize("bits", [8, 4])
def test_quantised_experts(chance, bits, compute, tolerance):
    inputs = [normal(chance, 1, ROWS, WIDTH), normal(chance, ROWS, EXPERTS)]
    floats = list(inputs)
    for columns, channels in (2 * INNER, WIDTH), (WIDTH, INNER):
        stored = random_bytes(chance, EXPERTS, columns, channels * bits // 8)
        steps = scales(chance, bits, EXPERTS, columns, channels // BLOCK)
        inputs += [stored, steps, normal(chance, EXPERTS, columns)]
        levels = stored if bits == 8 else np.stack([stored & 15, stored >> 4], -1)
        levels = levels.reshape(EXPERTS, columns, channels).astype(np.float32) - 2 ** (bits - 1)
        floats += [levels * steps.repeat(BLOCK, -1), inputs[-1]]
    options = GATE | {"normalize_routing_weights": 1}
    exact, _ = build("com.microsoft.MoE", floats, [0, 1], **options)
    options |= {"expert_weight_bits": bits, "block_size": BLOCK}
    inputs += [None] * 3
    check("com.microsoft.QMoE", inputs, [0, 1], tolerance, compute, exact, **options)
    # ONNX Runtime's 8-bit kernel is itself 1% from its float one, so this confirms only the layout.
    check("com.microsoft.QMoE", inputs, [0, 1], 5e-2, compute, **options)


@pytest.mark.parametrize("channels", [64, 96, 80])
@pytest.mark.parametrize("has_zeros", [False, True])
@pytest.mark.parametrize("bits", [8, 4])
def test_quantised_product(chance, bits, has_zeros, channels):
    columns, blocks = 33, -(-channels // BLOCK)
    inputs = [
        normal(chance, 2, 7, channels),
        random_bytes(chance, columns, blocks, BLOCK * bits // 8),
        scales(chance, bits, columns, blocks),
        random_bytes(chance, columns, -(-blocks * bits // 8)) if has_zeros else None,
    ]
    sizes = {"K": channels, "N": columns, "bits": bits, "block_size": BLOCK}
    check("com.microsoft.MatMulNBits", inputs, [0], **sizes)


@pytest.mark.parametrize("has_zeros", [False, True])
@pytest.mark.parametrize("bits", [8, 4])
def test_quantised_gather(chance, bits, has_zeros):
    rows, blocks = 11, 4
    inputs = [
        random_bytes(chance, rows, blocks * BLOCK * bits // 8),
        chance.integers(0, rows, (2, 7)),
        scales(chance, bits, rows, blocks),
        random_bytes(chance, rows, blocks * bits // 8) if has_zeros else None,
    ]
    layout = {"bits": bits, "block_size": BLOCK, "gather_axis": 0, "quantize_axis": 1}
    check("com.microsoft.GatherBlockQuantized", inputs, [1], **layout)


@pytest.mark.parametrize("interleaved", [0, 1])
def test_rotary_positions(chance, interleaved):
    angles = normal(chance, 40, 8)
    positions = chance.integers(0, 40, (2, 7))
    inputs = [normal(chance, 2, 7, 48), positions, np.cos(angles), np.sin(angles)]
    check("com.microsoft.RotaryEmbedding", inputs, [0, 1], interleaved=interleaved)


@pytest.mark.parametrize("outputs", [["y"], ["y", "", "", "sum"]])
@pytest.mark.parametrize(
    ("kind", "vectors"),
    [
        ("SkipSimplifiedLayerNormalization", 1),
        ("SkipSimplifiedLayerNormalization", 2),
        ("SkipLayerNormalization", 2),
        ("SkipLayerNormalization", 3),
    ],
)
def test_skip_norms(chance, kind, vectors, outputs):
    inputs = [*normal(chance, 2, 2, 7, 24), *normal(chance, vectors, 24)]
    check(f"com.microsoft.{kind}", inputs, [0, 1], outputs=outputs, epsilon=0.1)


def test_simplified_norm(chance):
    inputs = [normal(chance, 2, 7, 24), normal(chance, 24)]
    check("SimplifiedLayerNormalization", inputs, [0], epsilon=0.1, axis=-1)
