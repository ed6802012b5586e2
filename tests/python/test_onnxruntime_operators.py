"""ONNX Runtime's own operators, which quantised exports hold, beside ONNX Runtime."""

import numpy as np
import onnxruntime
import pytest
from onnx import helper, numpy_helper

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
    domain, _, name = kind.rpartition(".")
    graph = helper.make_graph(
        [helper.make_node(name, names, outputs, domain=domain, **attributes)],
        "test",
        [
            helper.make_tensor_value_info(n, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for n, x in feed.items()
        ],
        [helper.make_empty_tensor_value_info(output) for output in outputs if output],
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


def whole(*values):
    return np.array(values, np.int32)


MASKS = {"none": None, "lengths": whole(5, 3), "flags": whole([1, 1, 0, 1, 1], [1, 0, 0, 1, 0])}


@pytest.mark.parametrize("mask", MASKS)
@pytest.mark.parametrize("causal", [0, 1])
@pytest.mark.parametrize("past", [0, 3])
def test_attention(chance, mask, causal, past):
    inputs = [
        normal(chance, 2, 5 - past, 16),
        normal(chance, 16, 48, scale=0.3),
        normal(chance, 48),
        MASKS[mask],
    ]
    inputs += [normal(chance, 2, 2, 4, past, 4)] if past else [None, normal(chance, 1, 4, 5, 5)]
    fed = [i for i in (0, 3, 4, 5) if i < len(inputs) and inputs[i] is not None]
    outputs = ["y", "present"] if past else ["y"]
    check(
        "com.microsoft.Attention", inputs, fed, outputs=outputs, num_heads=4, unidirectional=causal
    )


@pytest.mark.parametrize("mask", MASKS)
@pytest.mark.parametrize("causal", [0, 1])
def test_multi_head_attention(chance, mask, causal):
    inputs = [
        *normal(chance, 3, 2, 2, 16),
        normal(chance, 48),
        MASKS[mask],
        None,
        *normal(chance, 2, 2, 4, 3, 4),
    ]
    fed = [i for i in (0, 1, 2, 4, 6, 7) if inputs[i] is not None]
    check(
        "com.microsoft.MultiHeadAttention",
        inputs,
        fed,
        outputs=["y", "k", "v"],
        num_heads=4,
        unidirectional=causal,
    )


@pytest.mark.parametrize("queries", [1, 2, 5])
def test_causal_attention_with_more_keys_than_queries(chance, queries):
    inputs = [normal(chance, 2, queries, 16), *normal(chance, 2, 2, 5, 16)]
    check("com.microsoft.MultiHeadAttention", inputs, [0, 1, 2], num_heads=4, unidirectional=1)


@pytest.mark.parametrize(
    ("fresh", "past", "lengths"), [(5, 0, (5, 5)), (1, 4, (5, 5)), (1, 4, (5, 3)), (2, 3, (5,))]
)
@pytest.mark.parametrize(
    "options", [{}, {"do_rotary": 1}, {"local_window_size": 2}, {"causal": 0}], ids=str
)
def test_group_query_attention(chance, fresh, past, lengths, options):
    batch = len(lengths)
    caches = normal(chance, 2, batch, 2, past, 16)
    for item, length in enumerate(lengths):
        caches[:, item, :, length - fresh :] = 0
    inputs = [
        normal(chance, batch, fresh, 64),
        *normal(chance, 2, batch, fresh, 32),
        *caches,
        whole(*lengths) - 1,
        whole(5),
    ]
    inputs += [*normal(chance, 2, 9, 8)] if "do_rotary" in options else []
    check(
        "com.microsoft.GroupQueryAttention",
        inputs,
        range(7),
        outputs=["y", "k", "v"],
        num_heads=4,
        kv_num_heads=2,
        **options,
    )


@pytest.mark.parametrize(
    ("kind", "key"),
    [
        ("MatMulNBits", "weight_prepacked"),
        ("MoE", "swiglu_limit_after_activation"),
        ("QMoE", "fc2_expert_weight_bits"),
        ("GroupQueryAttention", "sliding_window_cache"),
        ("FastGelu", "of_a_later_release"),
    ],
)
def test_an_attribute_that_would_be_ignored_is_refused(chance, kind, key):
    model, _ = build(f"com.microsoft.{kind}", [normal(chance, 2, 2)], [0], **{key: 1})
    with pytest.raises(ingot.DataError, match=f'"{key}=1" is not supported'):
        ingot.Session(model)


def test_embedding_and_norm(chance):
    inputs = [
        whole([1, 4, 2], [0, 3, 3]),
        whole([0, 0, 1], [0, 1, 1]),
        *normal(chance, 3, 5, 8),
        *normal(chance, 2, 8),
    ]
    check(
        "com.microsoft.EmbedLayerNormalization",
        [*inputs, whole([1, 1, 1], [1, 0, 0])],
        [0, 1, 7],
        outputs=["y", "lengths"],
    )


@pytest.mark.parametrize(
    ("kind", "shapes", "attributes"),
    [
        ("Gelu", [(3, 8)], {}),
        ("BiasGelu", [(3, 8), (8,)], {}),
        ("FastGelu", [(3, 8), (8,)], {}),
        ("QuickGelu", [(3, 8)], {}),
        ("FusedMatMul", [(2, 4, 3), (2, 5, 4)], {"transA": 1, "transB": 1, "alpha": 0.5}),
        ("FusedMatMul", [(3, 2, 4), (4, 2, 5)], {"transBatchA": 1, "transBatchB": 1}),
        ("FusedGemm", [(3, 4), (4, 5), (5,)], {"activation": "LeakyRelu", "activation_alpha": 0.3}),
        (
            "FusedConv",
            [(1, 2, 5, 5), (3, 2, 3, 3), (3,)],
            {"activation": "Clip", "activation_params": [-1.0, 2.0]},
        ),
    ],
    ids=str,
)
def test_fused_operators(chance, kind, shapes, attributes):
    check(f"com.microsoft.{kind}", [normal(chance, *shape) for shape in shapes], [0], **attributes)


def test_quantised_attention_and_products(chance):
    x, weights = random_bytes(chance, 2, 5, 16), random_bytes(chance, 16, 48)
    step, zero = np.float32(0.01), np.uint8(120)
    inputs = [x, weights, normal(chance, 48), step, step, MASKS["lengths"], zero, zero]
    check("com.microsoft.QAttention", inputs, [0], num_heads=4)
    check(
        "com.microsoft.MatMulIntegerToFloat",
        [x, weights, step, scales(chance, 8, 48), zero, None, normal(chance, 48)],
        [0],
    )
    check(
        "com.microsoft.DynamicQuantizeMatMul",
        [normal(chance, 5, 16), weights, step, zero, normal(chance, 48)],
        [0],
    )


def test_quantised_embedding_and_norm(chance):
    ids = [whole([1, 4, 2], [0, 3, 3]), whole([0, 0, 1], [0, 1, 1])]
    tables = [*random_bytes(chance, 3, 5, 8), *random_bytes(chance, 2, 8)]
    inputs = [
        *ids,
        *tables,
        whole([1, 1, 1], [1, 0, 0]),
        *scales(chance, 8, 5),
        *random_bytes(chance, 5),
    ]
    check("com.microsoft.QEmbedLayerNormalization", inputs, [0, 1, 7], outputs=["y", "lengths"])


@pytest.mark.parametrize("shape", [(2,), (2, 20)])
def test_quantised_lstm(chance, shape):
    """ONNX Runtime also rounds the inputs and the states, which ingot does not."""
    weights = [chance.integers(-64, 64, (2, size, 20), np.int8) for size in (4, 5)]
    steps = [x for _ in weights for x in (scales(chance, 6, *shape), np.zeros(shape, np.int8))]
    inputs = [normal(chance, 6, 3, 4), *weights, normal(chance, 2, 40), *[None] * 4, *steps]
    options = {"hidden_size": 5, "direction": "bidirectional", "outputs": ["y", "state", "cell"]}
    check("com.microsoft.DynamicQuantizeLSTM", inputs, [0], 0.02, **options)
