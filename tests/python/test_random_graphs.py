"""A random graph gives ONNX Runtime's results at every size, with all rules and with none."""

from collections import Counter

import numpy as np
import pytest
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument, RuntimeException

import ingot
from random_convolutions import RandomConvolutions
from random_formulas import RandomFormulas
from random_graphs import RandomGraph, reference


def check(graph, label):
    """Returns how often each rule that is only an optimisation fired."""
    model = graph.model()
    optimised, plain = (ingot.Session(model, optimize=choice) for choice in (True, False))
    theirs = reference(model)
    for sizes in graph.sizes:
        feed = graph.feed(*sizes)
        try:
            expected = theirs.run(None, feed)
        except (Fail, InvalidArgument, RuntimeException):
            assert sizes != graph.sizes[0]  # The others need not fit the graph.
            continue
        for ours in (optimised, plain):
            for found, value in zip(ours.run(None, feed), expected, strict=True):
                message = f"{label}, {sizes}, optimised: {ours is optimised}"
                np.testing.assert_allclose(found, value, 1e-4, 1e-4, err_msg=message, strict=True)
    return {
        rule: count for rule, count in optimised.rewrites().items() if rule not in plain.rewrites()
    }


@pytest.mark.parametrize(
    "seeds", [range(120), pytest.param(range(120, 2000), marks=pytest.mark.slow)], ids=str
)
def test_random_graphs_agree_and_fire_every_rule(seeds):
    fired = Counter()
    for kind in (RandomGraph, RandomFormulas, RandomConvolutions):
        for seed in seeds:
            fired.update(check(kind(seed), f"{kind.__name__}({seed})"))
    assert len(fired) > 40
    assert [rule for rule, count in fired.items() if count == 0] == []
