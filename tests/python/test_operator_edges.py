"""Seeded attributes and edge values where ONNX's operators are easy to get wrong."""

import random

import numpy as np
import onnxruntime
import pytest
from onnx import helper, numpy_helper

import ingot

EDGES = np.float32([-np.inf, -300.7, -2.5, -1.5, -0.5, -0.0, 0, 0.5, 1.5, 2.5, 127.5, np.inf])


def numbers(chance, *shape):
    return np.float32([chance.gauss() for _ in range(np.prod(shape, dtype=int))]).reshape(shape)


def ints(*values):
    return np.int64(values)


def pool(chance):
    kind, taps = chance.choice(["MaxPool", "AveragePool", "LpPool"]), chance.randint(1, 5)
    options = {"kernel_shape": [taps, 2], "strides": [chance.randint(1, 4), 2]}
    options["ceil_mode"] = chance.randint(0, 1)
    options["pads"] = [chance.randrange(taps), 0, chance.randrange(taps), chance.randint(0, 1)]
    if kind == "AveragePool":
        options["count_include_pad"] = chance.randint(0, 1)
    return kind, [numbers(chance, 1, 8, chance.randint(1, 5), chance.randint(1, 4))], options


def transposed(chance):
    stride = chance.randint(1, 3)
    options = {"strides": [stride], "dilations": [chance.randint(1, 2)]}
    options |= {"output_padding": [chance.randrange(stride)], "group": chance.choice([1, 2])}
    options["pads"] = [chance.randint(0, 2), chance.randint(0, 2)]
    return "ConvTranspose", [numbers(chance, 1, 2, 5), numbers(chance, 2, 3, 3)], options


def resize(chance):
    places = ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"]
    roundings = ["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]
    options = {"mode": chance.choice(["nearest", "linear", "cubic"])}
    options["coordinate_transformation_mode"] = chance.choice(places)
    options["nearest_mode"] = chance.choice(roundings)
    sizes = ints(1, 2, chance.choice([1, 2, 8, 16]), chance.choice([1, 2, 8]))
    return "Resize", [numbers(chance, 1, 2, 4, 4), None, None, sizes], options


def cut(chance):
    ends = [-(2**63), -9, -5, -1, 0, 2, 5, 9, 2**62]
    bounds = [ints(chance.choice(ends)), ints(chance.choice(ends))]
    step = ints(chance.choice([-3, -1, 1, 2]))
    return "Slice", [numbers(chance, 2, 5), *bounds, ints(-1), step], {}


def pad(chance):
    mode = chance.choice(["constant", "edge", "reflect", "wrap"])
    pads = ints(*(chance.randint(-1 if mode == "constant" else 0, 3) for _ in range(4)))
    return "Pad", [numbers(chance, 4, 5), pads], {"mode": mode}


def divide(chance):
    dtype = chance.choice([np.int32, np.int64, np.float32])
    kind = chance.choice(["Div", "Mod"])
    options = {"fmod": int(dtype is np.float32 or chance.random() < 0.5)} if kind == "Mod" else {}
    return kind, [dtype([-7, -6, 0, 6, 7]), dtype([[-3], [-1], [2]])], options


def reduce(chance):
    kind = chance.choice(["Sum", "Prod", "Max", "Min", "L2", "LogSumExp", "SumSquare"])
    axes = ints(*chance.sample([0, -2, 2], chance.randint(0, 3)))
    x = numbers(chance, 2, chance.choice([0, 1, 3]) if len(axes) else 3, 2)
    return f"Reduce{kind}", [x, axes], {"keepdims": chance.randint(0, 1)}


def ties(chance):
    x = np.round(numbers(chance, 3, 6))
    if chance.random() < 0.5:
        return "TopK", [x, ints(chance.randint(0, 6))], {"largest": chance.randint(0, 1)}
    options = {"axis": chance.choice([0, -1]), "select_last_index": chance.randint(0, 1)}
    return chance.choice(["ArgMax", "ArgMin"]), [x], options


def edges(chance):
    kinds = ["Round", "Sign", "Sigmoid", "Tanh", "Erf", "Relu", "Softplus", "HardSigmoid", "Elu"]
    return chance.choice([*kinds, "Exp", "Log", "Sqrt", "Reciprocal", "Floor"]), [EDGES], {}


def quantise(chance):
    zero = chance.choice([np.uint8, np.int8])(chance.randint(0, 3))
    return "QuantizeLinear", [EDGES, np.float32(chance.choice([1, 0.5])), zero], {}


def clip(chance):
    return "Clip", [EDGES, *(np.float32(chance.randint(-2, 2)) for _ in range(2))], {}


def sums(chance):
    options = {"exclusive": chance.randint(0, 1), "reverse": chance.randint(0, 1)}
    return "CumSum", [numbers(chance, 3, 4), np.int64(chance.choice([0, -1]))], options


def sample(chance):
    options = {"mode": chance.choice(["linear", "nearest", "cubic"])}
    options["padding_mode"] = chance.choice(["zeros", "reflection"])
    options["align_corners"] = chance.randint(0, 1)
    return "GridSample", [numbers(chance, 1, 2, 3, 4), numbers(chance, 1, 3, 3, 2)], options


def model_of(kind, inputs, options):
    """Only the first input is fed."""
    names = ["" if value is None else f"x{i}" for i, value in enumerate(inputs)]
    pairs = zip(inputs[1:], names[1:], strict=True)
    constants = [numpy_helper.from_array(np.asarray(value), name) for value, name in pairs if name]
    outputs = ["y", "places"] if kind == "TopK" else ["y"]
    dtype = helper.np_dtype_to_tensor_dtype(inputs[0].dtype)
    graph = helper.make_graph(
        [helper.make_node(kind, names, outputs, **options)],
        "edges",
        [helper.make_tensor_value_info("x0", dtype, inputs[0].shape)],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        constants,
    )
    opsets = [helper.make_opsetid("", 20)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=9).SerializeToString()


@pytest.mark.parametrize(
    "draw",
    [pool, transposed, resize, cut, pad, divide, reduce, ties, edges, quantise, clip, sums, sample],
)
def test_beside_onnxruntime(draw):
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = 1
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    settings.log_severity_level = 4
    compared, wrong = 0, []
    for seed in range(300 if draw is pool else 60):
        kind, inputs, options = draw(random.Random(seed))
        model, feed = model_of(kind, inputs, options), {"x0": inputs[0]}
        try:
            expected = onnxruntime.InferenceSession(model, settings).run(None, feed)
        except Exception:  # Its errors have no common base.
            continue
        compared += 1
        try:
            for ours, theirs in zip(ingot.Session(model).run(None, feed), expected, strict=True):
                np.testing.assert_allclose(ours, theirs, 1e-4, 1e-5, strict=True)
        except (AssertionError, ingot.Error) as error:
            wrong.append(f"{seed}: {kind} {inputs[0].shape} {options}: {error}")
    assert not wrong, "\n".join(wrong)
    assert compared >= 40
