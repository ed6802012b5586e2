"""Each rule fires on its formula, keeps ONNX Runtime's numbers, and leaves a near miss alone."""

import re

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper

import ingot

WEIGHTS = {"w": (8, 8), "u": (8, 8), "v": (8, 8), "wide": (8, 16), "g": (8,), "b": (8,)}
WEIGHTS |= {
    "narrow_k": (8, 4),
    "narrow_z": (8, 4),
    "rows": (5, 1),
    "sinks": (1, 2, 1, 1),
    "cos": (1, 1, 5, 4),
}
WEIGHTS |= {"sin": (1, 1, 5, 4)}


def build(body):
    """A graph from x, of shape [n, 5, 8], to y. `2.0` and `[0, 1]` in `body` become constants."""
    constants = []

    def constant(found):
        value = np.array(eval(found[0]))
        value = value.astype(np.float32) if value.dtype.kind == "f" else value
        constants.append(numpy_helper.from_array(value, f"c{len(constants)}"))
        return constants[-1].name

    def arguments(found):
        return re.sub(r"\[[^]]*\]|(?<![\w.])-?\d[\d.e]*", constant, found[0])

    text = re.sub(r"\([^)]*\)", arguments, body)
    header = '<ir_version: 9, opset_import: ["" : 17]> g (float[n, 5, 8] x) => (float y)'
    model = onnx.parser.parse_model(f"{header} {{ {text} }}")
    model.graph.output[0].type.tensor_type.ClearField("shape")
    chance = np.random.default_rng(0)
    for name, shape in WEIGHTS.items():
        weights = chance.normal(size=shape).astype(np.float32) / 2
        constants.append(numpy_helper.from_array(weights, name))
    model.graph.initializer.extend(constants)
    return model.SerializeToString()


def gelu(divisor):
    return f"a = Div(x, {divisor}) e = Erf(a) p = Add(e, 1.0) h = Mul(x, p) y = Mul(0.5, h)"


def layer_norm(axis):
    return f"""m = ReduceMean<axes=[{axis}]>(x) d = Sub(x, m) s = Pow(d, 2.0)
        t = ReduceMean<axes=[-1]>(s) e = Add(t, 0.01) r = Sqrt(e) n = Div(d, r) a = Mul(n, g)
        y = Add(a, b)"""


def heads(name, weights, count=2):
    return f"""{name}0 = MatMul(x, {weights}) {name}1 = Reshape({name}0, [0, 0, {count}, 4])
        {name} = Transpose<perm=[0, 2, 1, 3]>({name}1) """


def attention(weights, inputs=None):
    inputs = inputs or heads("q", "w") + heads("k", "u") + heads("z", "v")
    return f"""{inputs} kt = Transpose<perm=[0, 1, 3, 2]>(k) s0 = MatMul(q, kt) s = Div(s0, 2.0)
        {weights} o = MatMul(p, z) t = Transpose<perm=[0, 2, 1, 3]>(o) y = Reshape(t, [0, 0, 8])"""


def masked(condition):
    """`condition` makes `ok` from the positions i and j, whose number is not a constant."""
    body = f"""r0 = Shape(x) r1 = Gather(r0, 1) r = Range(0, r1, 1) i = Unsqueeze(r, [1])
        d = Sub(i, r) {condition} m = Where(ok, 0.0, -3e38) a = Add(s, m) p = Softmax(a)"""
    return attention(body)


def repeated(name, axis, shape):
    return f"""{heads(name + "h", "narrow_" + name, 1)} {name}u = Unsqueeze({name}h, [{axis}])
        {name}e = Expand({name}u, {shape}) {name} = Reshape({name}e, [0, 2, 5, 4]) """


def rotary(first, second):
    return f"""{heads("q", "w")} l = Slice(q, [0], [2], [3]) h = Slice(q, [2], [4], [3])
        m = Neg({first}) t = Concat<axis=-1>(m, {second}) a = Mul(q, cos) c = Mul(t, sin)
        r = Add(a, c) o = Transpose<perm=[0, 2, 1, 3]>(r) y = Reshape(o, [0, 0, 8])"""


SINKS = """n0 = Shape<end=1>(x) n1 = Concat<axis=0>(n0, [2, 5, 1]) e = Expand(sinks, n1)
    a = Concat<axis=-1>(s, e) f = Softmax(a) """
PLAIN = "PackedLinear Attention"

# Each has a graph, then either the steps of its plan, or "-" and a word that the plan must lack.
CASES = {
    "gelu": (gelu(1.4142135), "Gelu"),
    "gelu with another constant": (gelu(1.41), "-Gelu"),
    "gelu by tanh": (
        """c = Pow(x, 3.0) d = Mul(c, 0.044715) s = Add(x, d) a = Mul(s, 0.79788456) t = Tanh(a)
        p = Add(1.0, t) h = Mul(0.5, x) y = Mul(h, p)""",
        "Gelu",
    ),
    "silu": ("s = Sigmoid(x) y = Mul(s, x)", "Silu"),
    "silu of another value": ("a = Neg(x) s = Sigmoid(a) y = Mul(s, x)", "-Silu"),
    "layer norm": (layer_norm(2), "LayerNormalization"),
    "a mean over tokens": (layer_norm(1), "-LayerNormalization"),
    "rms norm": (
        """s = Mul(x, x) t = ReduceMean<axes=[-1]>(s) e = Add(t, 0.01) r = Sqrt(e) i = Div(1.0, r)
        n = Mul(x, i) y = Mul(g, n)""",
        "RMSNormalization",
    ),
    "bias, activation and residual": (
        "m = MatMul(x, w) a = Add(b, m) r = Relu(a) y = Add(x, r)",
        "PackedLinear",
    ),
    "a bias for each row": ("m = MatMul(x, w) y = Add(m, rows)", "PackedLinear Add"),
    "a bias after the activation": (
        "m = MatMul(x, w) r = Relu(m) y = Add(r, b)",
        "PackedLinear Add",
    ),
    "a product read twice": (
        "m = MatMul(x, w) r = Relu(m) y = Sub(m, r)",
        "PackedLinear Elementwise",
    ),
    "a gate after a residual": (
        "m = MatMul(x, w) a = Add(m, x) y = Mul(a, x)",
        "PackedLinear Mul",
    ),
    "a gated unit": (
        "m = MatMul(x, wide) l, h = Split<axis=-1>(m) r = Tanh(l) y = Mul(r, h)",
        "PackedLinear PackedLinear",
    ),
    "gemm on flattened rows": (
        """f = Reshape(x, [-1, 8]) m = Gemm<transB=1>(f, w, b) s = Shape(x) y = Reshape(m, s)""",
        "PackedLinear",
    ),
    "transposes that cancel": (
        "a = Transpose<perm=[2, 0, 1]>(x) t = Transpose<perm=[1, 2, 0]>(a) y = Neg(t)",
        "Neg",
    ),
    "a transpose that a reshape only hides": (
        "a = Transpose<perm=[0, 2, 1]>(x) y = Reshape(a, [0, 5, 8])",
        "Transpose Reshape",
    ),
    "a reversal keeps the shape": ("y = Slice(x, [-1], [-9], [1], [-1])", "Slice"),
    "a zero that broadcasts": (
        "m = ReduceMax<axes=[2]>(x) s = Shape(x) z = ConstantOfShape(s) y = Add(m, z)",
        "ReduceMax Sizes ConstantOfShape Add",
    ),
    "a size that turns out to be 0, which copies": (
        """s = Shape<end=1>(x) z = Sub(s, [3]) c = Concat<axis=0>(z, [5, 8]) r = Reshape(x, c)
        t = Shape(r) y = Cast<to=1>(t)""",
        "Sizes Reshape Sizes Cast",
    ),
    "an empty list of unknown width": (
        """c = Cast<to=7>(x) e = Slice(c, [0], [0], [1]) a = Abs(e) y = Cast<to=1>(a)""",
        "Cast Slice Abs Cast",
    ),
    "attention": (attention("p = Softmax(s)"), PLAIN),
    "attention with a scaled bias": (
        attention("a = Add(rows, s) m = Mul(a, 3.0) p = Softmax(m)"),
        PLAIN,
    ),
    "scores hidden after a bias": (
        attention("a = Add(s, rows) c = Less(sinks, rows) m = Where(c, -3e38, a) p = Softmax(m)"),
        PLAIN,
    ),
    "a softmax over queries": (attention("p = Softmax<axis=2>(s)"), "-Attention"),
    "sinks": (attention(SINKS + "p = Slice(f, [0], [-1], [-1])"), PLAIN),
    "a key dropped in place of the sink": (
        attention(SINKS + "p = Slice(f, [1], [6], [-1])"),
        "-Attention",
    ),
    "shared key heads": (
        attention(
            "p = Softmax(s)",
            heads("q", "w") + repeated("k", 2, [1, 1, 2, 5, 4]) + repeated("z", 2, [1, 1, 2, 5, 4]),
        ),
        "PackedLinear Attention",
    ),
    "rotary positions": (rotary("h", "l"), "PackedLinear Rotary"),
    "halves that are not swapped": (rotary("l", "h"), "-Rotary"),
}
BANDS = {
    "e = Abs(d) ok = LessOrEqual(e, 1)": "after=1, before=1",
    "e = Abs(d) no = Less(2, e) ok = Not(no)": "after=2, before=2",
    "ok = GreaterOrEqual(i, r)": "after=0, compute",
    "e = Less(d, 2) f = Greater(d, -3) ok = And(e, f)": "after=2, before=1",
    "e = Add(i, r) ok = Less(e, 5)": None,
    "e = Abs(d) f = Equal(e, 1) ok = Not(f)": None,
    "ok = Less(r, 3)": None,
}


def plan_after_comparing(model):
    x = np.random.default_rng(1).normal(size=(3, 5, 8)).astype(np.float32)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    session = ingot.Session(model)
    [expected] = onnxruntime.InferenceSession(model, options).run(None, {"x": x})
    np.testing.assert_allclose(session.run(None, {"x": x})[0], expected, atol=5e-6, strict=True)
    return session.plan()


@pytest.mark.parametrize("name", CASES)
def test_rule(name):
    body, expected = CASES[name]
    steps = re.findall(r"= (?:ingot\.)?(\w+)\(", plan_after_comparing(build(body)))
    if expected.startswith("-"):
        assert expected[1:] not in steps
    else:
        assert steps == expected.split()


@pytest.mark.parametrize("condition", BANDS)
def test_a_band_is_proved_from_the_mask(condition):
    model = onnx.load_from_string(build(masked(condition)))
    model.graph.input[0].type.tensor_type.shape.dim[1].dim_param = "length"
    plan = plan_after_comparing(model.SerializeToString())
    assert "Attention" in plan
    if BANDS[condition]:
        assert BANDS[condition] in plan
        assert "Range" not in plan
    else:
        assert "after=" not in plan
        assert "before=" not in plan


# The first row of the batch has every key hidden, so that some queries see nothing in their band.
PADDING = """x0 = ReduceMean<axes=[2], keepdims=0>(x) n2 = Shape<end=1>(x) n3 = Squeeze(n2)
    n4 = Range(0, n3, 1) n5 = Unsqueeze(n4, [1]) row = Greater(n5, 0) x1 = Greater(x0, -0.2)
    x2 = And(x1, row) key = Unsqueeze(x2, [1, 2])
    r0 = Shape(x) r1 = Gather(r0, 1) r = Range(0, r1, 1) i = Unsqueeze(r, [1]) d = Sub(i, r)
    far = Abs(d) near = LessOrEqual(far, 1) """
WITH_SINKS = """s1 = Add(s, m) r2 = Shape<start=1, end=2>(x) n1 = Concat<axis=0>(n2, [2], r2, [1])
    e = Expand(sinks, n1) a = Concat<axis=-1>(s1, e) f = Softmax(a) p = Slice(f, [0], [-1], [-1])"""
WITHOUT_SINKS = "a = Add(s, m) p = Softmax(a)"
BOTH = "ok = And(near, key) m = Where(ok, 0.0, -3e38) "
MASKED_BANDS = {
    "with sinks": (BOTH + WITH_SINKS, True),
    "without sinks, a blind query sees all keys": (BOTH + WITHOUT_SINKS, False),
    "minus infinity outside": (
        "kb = Where(key, 0.0, -3e38) m = Where(near, kb, -1e999) " + WITHOUT_SINKS,
        True,
    ),
    "keys that all may see": ("ok = Or(near, key) m = Where(ok, 0.0, -3e38) " + WITH_SINKS, False),
    "a mask of queries": (
        "qm = Unsqueeze(x2, [1, 3]) ok = And(near, qm) m = Where(ok, 0.0, -3e38) " + WITH_SINKS,
        False,
    ),
}


@pytest.mark.parametrize("name", MASKED_BANDS)
def test_a_band_is_split_from_a_padding_mask(name):
    body, is_split = MASKED_BANDS[name]
    model = onnx.load_from_string(build(attention(PADDING + body)))
    model.graph.input[0].type.tensor_type.shape.dim[1].dim_param = "length"
    plan = plan_after_comparing(model.SerializeToString())
    assert "Attention" in plan
    assert ("after=1, before=1" in plan) == is_split
    assert ("Abs" not in plan) == is_split


@pytest.mark.parametrize(("least", "is_one_row"), [(0, True), (1, False)])
def test_a_mask_of_keys_is_not_stretched_over_the_queries(least, is_one_row):
    """The items of the batch keep their first 0, 2 and 4 keys."""
    body = f"""n6 = Mul(n5, 2) first = Less(r, n6) kept = Unsqueeze(first, [1, 2])
        asks = GreaterOrEqual(i, {least}) ok = And(asks, kept) m = Where(ok, 0.0, -3e38) """
    model = onnx.load_from_string(build(attention(PADDING + body + WITHOUT_SINKS)))
    model.graph.input[0].type.tensor_type.shape.dim[1].dim_param = "length"
    assert ("And" not in plan_after_comparing(model.SerializeToString())) == is_one_row
