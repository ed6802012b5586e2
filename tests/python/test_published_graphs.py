"""Published files and fresh exports of speech, text and vision models agree with ONNX Runtime."""

import numpy as np
import onnxruntime
import pytest

import ingot
from benchmarks.errors import relative_error
from benchmarks.raw_graphs import CASES
from random_graphs import reference

QUICK = ("minilm", "minilm-quantised", "piper")


@pytest.mark.parametrize(
    "name",
    [name if name in QUICK else pytest.param(name, marks=pytest.mark.slow) for name in CASES],
)
def test_agreement(name, tmp_path, monkeypatch):
    monkeypatch.setenv("INGOT_BENCH_MODELS", str(tmp_path))
    path = str(CASES[name].path())
    ours, theirs = ingot.Session(path), onnxruntime.InferenceSession(path)
    for make in CASES[name].feeds.values():
        feed = make()
        if name == "piper":
            # One last bit of an embedding moves ONNX Runtime's own sound by 1e-5 to 3e-4, so a
            # single utterance says little.
            feeds = [feed | {"input": np.roll(feed["input"], shift)} for shift in range(7)]
            errors = [relative_error(theirs.run(None, f), ours.run(None, f)) for f in feeds]
            assert np.median(errors) < 1e-4
            assert max(errors) < 1e-3
            continue
        expected = theirs.run(None, feed)
        limit = 2e-4
        if "quantised" in name:
            # A last bit can tip a value over a step, and each later layer then rounds differently.
            # The limit is how far ONNX Runtime is from itself, or a tenth of what rounding costs.
            exact = ingot.Session(CASES["minilm"].path()).run(None, feed)
            limit = max(
                1.2 * relative_error(expected, reference(path).run(None, feed)),
                relative_error(exact, expected) / 10,
            )
        assert relative_error(expected, ours.run(None, feed)) < limit
