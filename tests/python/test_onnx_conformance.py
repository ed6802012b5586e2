"""ONNX's own tests, through its own runner: each passes at its own tolerance or is refused."""

import re
import subprocess
import sys
import unittest
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx.backend.test import BackendTest

import ingot
import ingot.backend

NODE_TESTS = Path(onnx.__file__).parent / "backend/test/data/node"
# The tests that are refused, by the start of their names, and the operator that is named.
REFUSED = {
    "adagrad": "Adagrad",
    "adam": "Adam",
    "momentum": "Momentum",
    "nesterov_momentum": "Momentum",
    "gradient_of": "Gradient",
    "ai_onnx_ml": "ai.onnx.ml",
    "image_decoder": "ImageDecoder",
    "flexattention_(causal|soft_cap|prob_mod|score_mod|relative)": "FlexAttention",
}
# The runner cannot judge these. Each has a test of its own below.
UNJUDGED = "bernoulli|dft_inverse(_opset19)?_cpu|loop16_seq_none"


def outcome(test):
    try:
        test.debug()
    except ingot.DataError as error:
        return f"refused: {error}"
    except (AssertionError, TypeError):
        return "wrong"
    return "passed"


@pytest.mark.parametrize(
    ("suite", "least"),
    [("Node", 1727), ("Simple", 21), ("PyTorchConverted", 82), ("PyTorchOperator", 35)],
)
def test_each_passes_or_is_refused(suite, least):
    case = BackendTest(ingot.backend, __name__).test_cases[f"OnnxBackend{suite}ModelTest"]
    names = [name for name in unittest.TestLoader().getTestCaseNames(case) if name.endswith("_cpu")]
    outcomes = {name.removeprefix("test_"): outcome(case(name)) for name in names}
    failures = {name: why for name, why in outcomes.items() if why != "passed"}
    for name, why in failures.items():
        if not re.match(UNJUDGED, name):
            operators = [operator for start, operator in REFUSED.items() if re.match(start, name)]
            assert operators, (name, why)
            assert re.search(f"^refused: .*not supported.*{operators[0]}", why), (name, why)
    assert len(outcomes) - len(failures) >= least


@pytest.mark.parametrize("seeds", [(0, 4), pytest.param((4, 100), marks=pytest.mark.slow)], ids=str)
def test_a_changed_node_runs_or_is_refused(seeds):
    script = Path(__file__).with_name("mutated_nodes.py")
    done = subprocess.run(
        [sys.executable, script, *map(str, seeds)], capture_output=True, text=True
    )
    assert done.returncode == 0, (done.stdout.splitlines()[-1], done.stderr)


@pytest.mark.parametrize("seeds", [15, pytest.param(600, marks=pytest.mark.slow)])
def test_a_changed_node_agrees_where_two_references_do(seeds):
    command = [sys.executable, Path(__file__).with_name("voted_nodes.py"), str(seeds)]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
    assert [line for line in lines if line.endswith(" differs")] == []
    assert sum(line.endswith(" agrees") for line in lines) > 80 * seeds


def test_the_most_negative_size_is_refused():
    with pytest.raises(ingot.DataError, match="cannot reshape"):
        ingot.backend.run_node(
            onnx.helper.make_node("Reshape", ["x", "s"], ["y"]), [np.ones(4), np.array([-(2**63)])]
        )


def model_of(name):
    return onnx.load(NODE_TESTS / f"test_{name}" / "model.onnx")


@pytest.mark.parametrize("name", ["bernoulli", "bernoulli_double", "bernoulli_seed"])
@pytest.mark.parametrize("form", ["", "_expanded"])
def test_bernoulli_draws_with_the_given_chances(name, form):
    """ONNX expects one particular draw. Its expanded graph is written with the opposite chances."""
    chances = numpy_helper.to_array(
        onnx.load_tensor(NODE_TESTS / f"test_{name}/test_data_set_0/input_0.pb")
    )
    prepared = ingot.backend.prepare(model_of(name + form))
    draws = np.array([prepared.run(chances)[0] for _ in range(4000)])
    assert set(draws.flat) == {0, 1}
    np.testing.assert_allclose(draws.mean(0), 1 - chances if form else chances, atol=0.05)


def test_the_inverse_transform_is_exact():
    """ONNX expects the rounding noise of a float32 transform, 2e-7 where the answer is 0."""
    x = np.arange(200, dtype=np.float32).reshape(1, 10, 10, 2)
    [found] = ingot.backend.run_model(model_of("dft_inverse_opset19"), x)
    expected = np.fft.ifft(x.astype(np.float64).view(np.complex128), axis=1).view(np.float64)
    np.testing.assert_allclose(found, expected, 1e-6, 1e-12)


def test_a_loop_fills_an_optional_sequence():
    """The runner cannot compare a sequence that holds a scalar."""
    inputs = [np.array(3), np.array(True), [np.array(0, np.float32)]]
    [found] = ingot.backend.run_model(model_of("loop16_seq_none"), inputs)
    assert [item.tolist() for item in found] == [0, [1], [1, 2], [1, 2, 3]]


def test_a_node_runs_by_itself():
    node = onnx.helper.make_node("Sub", ["a", "b"], ["c"])
    assert ingot.backend.run_node(node, [np.array([5, 7]), np.array([1, 2])]).c.tolist() == [4, 5]


def test_the_manual_lists_the_operators_that_the_code_has():
    """To renew it: python -c 'import ingot._core as c; print(c.operator_table())'"""
    manual = (Path(__file__).parents[2] / "docs/operators.md").read_text()
    assert manual.endswith(ingot._core.operator_table())
