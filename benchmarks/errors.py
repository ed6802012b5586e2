"""How far one output is from the expected one. Reports show each function's name."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from benchmarks.peers import Array


def cosine_distance(a: Array, b: Array) -> float:
    a, b = a.astype(np.float64), b.astype(np.float64)
    return float(1 - a @ b / np.sqrt((a @ a) * (b @ b)))


def score_error(a: Any, b: Any) -> float:
    return float(np.abs(np.subtract(a, b)).max())


def differs(a: Any, b: Any) -> float:
    return float(not np.array_equal(a, b))


def relative_error(expected: Sequence[Array], found: Sequence[Array]) -> float:
    """The worst tensor's distance, over its norm."""
    pairs = zip(expected, found, strict=True)
    return max(float(np.linalg.norm(a - b) / np.linalg.norm(a)) for a, b in pairs)
