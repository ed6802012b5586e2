"""ONNX's own node tests: each passes at its own tolerance or is refused, and none is wrong."""

import json
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

import ingot

CASES = Path(onnx.__file__).parent / "backend/test/data/node"
# All that transformer exports use. Each must pass at least one test, and a test of it may be
# refused only for its element type, or for an option named below.
OPERATORS = set(
    """Abs Add And ArgMax ArgMin Cast Ceil Clip Concat Constant ConstantOfShape Conv Cos CumSum
    Div Equal Erf Exp Expand Flatten Floor Gather GatherElements GatherND Gelu Gemm Greater
    GreaterOrEqual Identity IsNaN Less LessOrEqual Log MatMul Max Min Mod Mul Neg Not Or Pad Pow
    RMSNormalization Range Reciprocal ReduceL2 ReduceMax ReduceMean ReduceMin ReduceProd
    ReduceSum Relu Reshape Round Shape Sigmoid Sign Sin Size Slice Softmax Split Sqrt Squeeze
    Sub Sum Swish Tanh Tile Transpose Trilu Unsqueeze Where Xor""".split()  # noqa: SIM905
)
ACCEPTED_REFUSALS = (
    "element type",
    "elements are",
    "not a tensor",
    "bfloat16",
    "opset",
)


def tensors(folder, role):
    return [numpy_helper.to_array(onnx.load_tensor(f)) for f in sorted(folder.glob(f"{role}_*.pb"))]


def outcome(case):
    try:
        session = ingot.Session(case / "model.onnx", threads=1)
        names = [port.name for port in session.get_inputs()]
        inputs = dict(zip(names, tensors(case / "test_data_set_0", "input"), strict=True))
        results = session.run(None, inputs)
    except ingot.DataError as error:
        return f"refused: {error}"
    tolerance = {"rtol": 1e-3, "atol": 1e-7}
    if (case / "data.json").exists():
        tolerance |= json.loads((case / "data.json").read_text())
    for result, expected in zip(results, tensors(case / "test_data_set_0", "output"), strict=True):
        if (result.dtype, result.shape) != (expected.dtype, expected.shape):
            return "wrong"
        if not np.allclose(result, expected, tolerance["rtol"], tolerance["atol"], equal_nan=True):
            return "wrong"
    return "passed"


def test_node_tests_pass_or_are_refused():
    outcomes = {case: outcome(case) for case in sorted(CASES.iterdir())}
    assert [case.name for case, result in outcomes.items() if result == "wrong"] == []

    passing, unexpected = set(), []
    for case, result in outcomes.items():
        used = {node.op_type for node in onnx.load(case / "model.onnx").graph.node}
        if result == "passed":
            passing |= used
        elif used <= OPERATORS and not any(reason in result for reason in ACCEPTED_REFUSALS):
            unexpected.append(result)
    assert unexpected == []
    assert passing >= OPERATORS
