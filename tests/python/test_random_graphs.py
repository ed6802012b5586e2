"""Whatever the rules make of a random graph, it gives ONNX Runtime's results at every size."""

import numpy as np
import pytest
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument, RuntimeException

import ingot
from benchmarks.plugin_sessions import open_session
from random_graphs import SIZES, RandomGraph, feed, reference


@pytest.mark.parametrize(
    "seeds", [range(120), pytest.param(range(120, 2000), marks=pytest.mark.slow)], ids=str
)
@pytest.mark.parametrize("host", ["ingot", "onnxruntime"])
def test_random_graphs(seeds, host):
    for seed in seeds:
        model = RandomGraph(seed).model()
        theirs = reference(model)
        if host == "ingot":
            ours = ingot.Session(model, threads=1)
        else:
            ours = open_session(model, alone=False, optimise=False, threads=1)
        for sizes in SIZES:
            try:
                expected = theirs.run(None, feed(*sizes))
            except (Fail, InvalidArgument, RuntimeException):
                assert sizes != SIZES[0]  # The others need not fit the graph.
                continue
            for found, value in zip(ours.run(None, feed(*sizes)), expected, strict=True):
                np.testing.assert_allclose(
                    found, value, 1e-4, 1e-4, err_msg=f"seed {seed}, {sizes}", strict=True
                )
