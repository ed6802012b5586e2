"""What the tests of the execution provider share."""

import numpy as np
import onnxruntime

from text_graphs import noise, parse

# An operator that ONNX Runtime has and ingot does not.
FOREIGN = "com.microsoft.Trilu"
DIAMOND = f"""g (float[2,3] x) => (float[2,3] y)
    {{ a = Neg(x)  left = {FOREIGN}(a)  right = Abs(a)  y = Add(left, right) }}"""


def linear(width=64, seed=0):
    return parse(
        f"g (float[n,{width}] x) => (float[n,{width}] y) {{ p = MatMul(x, w)  y = Add(p, b) }}",
        w=noise(width, width, seed=seed) / np.float32(width**0.5),
        b=noise(width),
    )


def cpu_outputs(model, feed):
    return onnxruntime.InferenceSession(model).run(None, feed)


def assert_agrees(session, model, feed, tolerance=1e-5):
    for result, expected in zip(session.run(None, feed), cpu_outputs(model, feed), strict=True):
        np.testing.assert_allclose(result, expected, atol=tolerance, rtol=1e-5, strict=True)
