"""Subgraphs, functions, sequences and unusual element types, beside ONNX Runtime."""

import ml_dtypes
import numpy as np
import onnx
import pytest

import ingot
from random_graphs import reference

X = np.random.default_rng(0).normal(size=(3, 4)).astype(np.float32)
WEIGHTS = (
    "<float[4, 4] w = {1, 2, 3, 4, -1, 0, 1, 0, 0.5, 0, 0, 1, 2, 2, -3, 1}, int64[1] first = {0}>"
)


def parse(text, opset=21):
    header = f'<ir_version: 10, opset_import: ["" : {opset}, "local" : 1]>'
    return onnx.parser.parse_model(f"{header} {text}").SerializeToString()


GRAPHS = {
    "a loop reads outer values and constants": """
        y, all = Loop(n, , x) <body = b (int64 i, bool c, float[a, 4] s) => (bool d, float[a, 4] t,
          float[a, 4] u) {
          d = Identity(c) m = MatMul(s, w) p = Add(m, x) t = Tanh(p) u = Neg(t) }>""",
    "a variable grows": """
        y, all = Loop(n, , x) <body = b (int64 i, bool c, float[a, 4] s) => (bool d, float[b, 4] t,
          float[3, 4] u) {
          d = Identity(c) t = Concat<axis = 0>(s, x) u = Identity(x) }>""",
    "a loop ends by its condition, around an If": """
        go = Equal(n, n)
        y, all = Loop(, go, x) <body = b (int64 i, bool c, float[a, 4] s) => (bool d, float[a, 4] t,
          int64 u) {
          d = Less(i, n) u = Identity(i)
          t = If(d) <then_branch = p () => (float[a, 4] r) { r = MatMul(s, w) },
                     else_branch = q () => (float[a, 4] r) { r = Sub(s, x) }> }>""",
    "the turn and the condition are declared as vectors": """
        go = Equal(first, first) flat = Flatten<axis = 0>(x) row = Squeeze(flat, first)
        y, all = Loop(n, go, row) <body = b (int64[1] i, bool[1] c, float[a] s) => (bool[1] d,
          float[b] t, float[1] u) {
          d = Identity(c) f = Cast<to = 1>(i) t = Concat<axis = 0>(s, f) u = Cast<to = 1>(c) }>""",
    "a sequence is built and joined": """
        none = SequenceEmpty() start = SequenceInsert(none, x)
        items = Loop(n, , start) <body = b (int64 i, bool c, seq(float[a, 4]) s) => (bool d,
          seq(float[a, 4]) t) {
          d = Identity(c) last = SequenceAt(s, i) next = Gemm(last, w) t = SequenceInsert(s, next)
            }>
        y = ConcatFromSequence<axis = 0>(items) all = SequenceLength(items)""",
    "a scan runs backwards over columns": """
        s0 = ReduceMax<keepdims = 0>(x)
        y, all = Scan(s0, x) <num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions =
          [1], scan_output_axes = [-1],
          body = b (float s, float[3] column) => (float t, float[3] u) { u = Mul(column, s) t =
            ReduceMean<keepdims = 0>(u) }>""",
}


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize("name", GRAPHS)
def test_control_flow(name, optimize):
    text = GRAPHS[name].replace("Loop(, ", 'Loop("", ')
    model = onnx.load_from_string(
        parse(f"g (float[3, 4] x, int64 n) => (float y, float all) {WEIGHTS} {{ {text} }}")
    )
    for output in model.graph.output:
        output.ClearField("type")
    ours, theirs = (
        ingot.Session(model.SerializeToString(), optimize=optimize),
        reference(model.SerializeToString()),
    )
    for turns in (3, 1, 5):
        feed = {"x": X, "n": np.array(turns)}
        for found, expected in zip(ours.run(None, feed), theirs.run(None, feed), strict=True):
            np.testing.assert_allclose(found, expected, 1e-4, 1e-5, strict=True)


def test_a_branch_may_be_wrong_for_inputs_that_never_take_it():
    """ONNX Runtime refuses this one."""
    session = ingot.Session(
        parse(f"""g (float[3, 4] x, bool c) => (float y) {WEIGHTS} {{
        y = If(c) <then_branch = p () => (float[4] r) {{ r = Squeeze(x, first) }},
                   else_branch = q () => (float[3, 4] r) {{ r = Neg(x) }}> }}""")
    )
    np.testing.assert_array_equal(session.run(None, {"x": X, "c": False})[0], -X)
    with pytest.raises(ingot.DataError, match="is not of size 1"):
        session.run(None, {"x": X, "c": True})


@pytest.mark.parametrize(
    ("kind", "nodes"),
    [
        ("float16", "y = Tanh(u)"),
        ("float16", "p = Add(u, k) q = Greater(k, p) y = Where(q, p, k)"),
        ("float16", "y = Clip(u, k)"),
        ("float16", "v = Cast<to = 10>(w) p = MatMul(u, v) y = Softmax(p)"),
        ("int64", "p = Mul(k, u) y = ArgMax<axis = -1>(p)"),
        ("float", "v = Cast<to = 1>(u) p = Abs(v) y = Pow(p, k)"),
    ],
)
def test_halves_whose_rank_only_a_run_tells(kind, nodes):
    model = parse(f"""g (float16[3, 4] x, bool c, float16 k) => ({kind}[] y) {WEIGHTS} {{
        u = If(c) <then_branch = p () => (float16[1, 3, 4] r) {{ r = Unsqueeze(x, first) }},
                   else_branch = q () => (float16[3, 4] r) {{ r = Neg(x) }}> {nodes} }}""")
    for condition in (True, False):
        feed = {"x": X.astype(np.float16), "c": np.array(condition), "k": np.array(0.3, np.float16)}
        [found], [expected] = ingot.Session(model).run(None, feed), reference(model).run(None, feed)
        np.testing.assert_allclose(found, expected, 1e-2, 2e-3, strict=True)


def test_weights_inside_a_loop_are_packed():
    loop = GRAPHS["a loop reads outer values and constants"]
    model = parse(f"g (float[3, 4] x, int64 n) => (float y, float all) {WEIGHTS} {{ {loop} }}")
    assert "PackedLinear" in ingot.Session(model).plan()


def test_deeply_nested_loops_load():
    """Each changes its variable's shape, so a guess at every level would take 2 ** 24 tries."""
    nodes = "r0 = Neg(x)"
    for k in range(1, 25):
        nodes = f"""r{k} = Loop(one, , w) <body = b (int64 i{k}, bool c{k}, float[] s{k}) =>
            (bool c{k}, float[] r{k - 1}) {{ {nodes} }}>"""
    constants = WEIGHTS.replace("<", "<int64 one = {1}, ")
    session = ingot.Session(parse(f"g (float[3, 4] x) => (float r24) {constants} {{ {nodes} }}"))
    np.testing.assert_array_equal(session.run(None, {"x": X})[0], -X)


FUNCTIONS = """
    <domain: "local", opset_import: ["" : 21, "local" : 1]>
    twice <slope: float = 0.5> (a, low) => (c) { b = local.leak<alpha: float = @slope>(a) c =
      Clip(b, low) }
    <domain: "local", opset_import: ["" : 21]>
    leak <alpha> (a) => (b) { b = LeakyRelu<alpha: float = @alpha>(a) }"""


def test_local_functions_take_attributes_defaults_and_omitted_inputs():
    model = parse(f"""g (float[3, 4] x) => (float[3, 4] y, float[3, 4] z) <float low = {{-0.1}}> {{
        y = local.twice(x) z = local.twice<slope = 0.25>(x, low) }} {FUNCTIONS}""")
    y, z = ingot.Session(model).run(None, {"x": X})
    np.testing.assert_array_equal(y, np.where(X < 0, X / 2, X))
    np.testing.assert_array_equal(z, np.maximum(np.where(X < 0, X / 4, X), np.float32(-0.1)))


def test_a_function_that_calls_itself_is_refused():
    model = parse("""g (float x) => (float y) { y = local.f(x) }
        <domain: "local", opset_import: ["local" : 1]> f (a) => (b) { b = local.f(a) }""")
    with pytest.raises(ingot.DataError, match="more than 64 deep"):
        ingot.Session(model)


def test_all_unsupported_operators_are_listed_at_once():
    model = parse("""g (float x, bool c) => (float y) { a = local.First(x)
        y = If(c) <then_branch = p () => (float r) { r = Second(a) }, else_branch = q () => (float
          r) { r = Neg(a) }> }""")
    with pytest.raises(ingot.DataError, match=r"not supported: Second, local\.First"):
        ingot.Session(model)


def test_an_initializer_that_is_an_input_can_be_replaced():
    session = ingot.Session(
        parse("g (float[2] x, float[2] k) => (float[2] y) <float[2] k = {1, 2}> { y = Mul(x, k) }")
    )
    assert [port.name for port in session.get_overridable_initializers()] == ["k"]
    assert session.run(None, {"x": [3, 4]})[0].tolist() == [3, 8]
    assert session.run(None, {"x": [3, 4], "k": [5, 6]})[0].tolist() == [15, 24]


def test_strings_outlive_the_step_that_made_them():
    session = ingot.Session(
        parse("""g (string[n] x, int64[m] picks) => (string[m] y, double[m] z) <string end = {"5"}>
          {
        a = StringConcat(x, end) y = Gather(a, picks) z = Cast<to = 11>(y) }""")
    )
    y, z = session.run(None, {"x": ["1." + "0" * 40, "-2"], "picks": [1, 0, 1]})
    assert y.tolist() == ["-25", "1." + "0" * 40 + "5", "-25"]
    assert z.tolist() == [-25, 1, -25]


@pytest.mark.parametrize(
    "name",
    [
        "FLOAT16",
        "BFLOAT16",
        "FLOAT8E4M3FN",
        "FLOAT8E4M3FNUZ",
        "FLOAT8E5M2",
        "FLOAT8E5M2FNUZ",
        "FLOAT4E2M1",
    ],
)
def test_narrow_floats_round_as_ml_dtypes_does(name):
    number = getattr(onnx.TensorProto, name)
    dtype = onnx.helper.tensor_dtype_to_np_dtype(number)
    codes = np.arange(2 ** ml_dtypes.finfo(dtype).bits, dtype=f"u{dtype.itemsize}").view(dtype)
    with np.errstate(all="ignore"):
        exact = np.unique(codes.astype(np.float32)[np.isfinite(codes.astype(np.float32))])
        ties = exact[:-1] / 2 + exact[1:] / 2
        x = np.concatenate(
            [exact, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf), exact[[0, -1]] * 4]
        )
        expected = x.astype(dtype).astype(np.float32)
    session = ingot.Session(
        parse(
            f"""g (float[n] x) => (float y, float z) {{
                y = Cast<to = {number}, saturate = 0>(x) z = Cast<to = 1>(y) }}""",
            25,
        )
    )
    narrow, wide = session.run(None, {"x": x})
    np.testing.assert_array_equal(narrow.astype(np.float32), expected)
    np.testing.assert_array_equal(wide, expected)


def test_large_outputs_keep_their_values_through_later_runs():
    session = ingot.Session(
        parse("g (float[n] x) => (float[n] y, float[n] z) { y = Neg(x) z = Identity(y) }")
    )
    kept = [session.run(None, {"x": np.full(100_000, turn, np.float32)}) for turn in range(6)]
    del kept[1:4]
    kept[0][0][:] = 7
    session.run(None, {"x": np.full(100_000, 9, np.float32)})
    assert [[set(array.tolist()) for array in pair] for pair in kept] == [
        [{7}, {0}],
        [{-4}, {-4}],
        [{-5}, {-5}],
    ]
