"""How results are held to a reference."""

import numpy as np
import pytest


def distances(a, b):
    """1 - cosine, row by row."""
    a, b = np.asarray(a, np.float64), np.asarray(b, np.float64)
    return 1 - (a * b).sum(1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)


def assert_ranked(results, expected, key, tolerance):
    """`results` are the best of `expected`, which maps each key to its score, and in order."""
    scores = [result["score"] for result in results]
    assert scores == sorted(scores, reverse=True)
    assert scores == pytest.approx([expected[result[key]] for result in results], abs=tolerance)
    best = sorted(expected.values(), reverse=True)[: len(scores)]
    assert scores == pytest.approx(best, abs=tolerance)


def by_label(predictions):
    return {prediction["label"]: prediction["score"] for prediction in predictions}


def assert_same_entities(entities, expected, text, tolerance):
    """`expected` is from the token-classification pipeline."""
    assert [(e["label"], e["start"], e["end"], e["text"]) for e in entities] == [
        (e["entity_group"], e["start"], e["end"], text[e["start"] : e["end"]]) for e in expected
    ]
    scores = [entity["score"] for entity in entities]
    assert scores == pytest.approx([entity["score"] for entity in expected], abs=tolerance)
