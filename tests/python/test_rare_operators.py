"""Forms of standard operators that ONNX's own tests leave out, beside ONNX Runtime."""

import numpy as np
import pytest

import ingot
from test_onnxruntime_operators import build, check, normal


@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize(
    ("kind", "gates", "options"),
    [
        ("RNN", 1, {"clip": 0.7}),
        ("GRU", 3, {}),
        ("GRU", 3, {"linear_before_reset": 1}),
        ("LSTM", 4, {"clip": 0.9}),
        ("LSTM", 4, {"input_forget": 1}),
    ],
    ids=str,
)
def test_recurrent_layers(kind, gates, options, direction):
    chance = np.random.default_rng(0)
    ways, size = 1 + (direction == "bidirectional"), 5
    shapes = [
        (6, 3, 4),
        (ways, gates * size, 4),
        (ways, gates * size, size),
        (ways, 2 * gates * size),
        (ways, 3, size),
    ]
    shapes += [(ways, 3, size), (ways, 3 * size)] if kind == "LSTM" else []
    inputs = [normal(chance, *shape, scale=0.6) for shape in shapes]
    inputs.insert(4, np.array([6, 2, 4], np.int32))
    outputs = ["y", "state", "cell"][: 3 if kind == "LSTM" else 2]
    check(kind, inputs, [0, 4], outputs=outputs, hidden_size=size, direction=direction, **options)


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("bhqd,bhkd->bhqk", [(2, 3, 4, 5), (2, 3, 6, 5)]),
        ("...ij,...jk", [(2, 1, 3, 4), (5, 4, 2)]),
        ("ij,jk,kl->li", [(2, 3), (3, 4), (4, 5)]),
        ("iij,k->j", [(3, 3, 2), (4,)]),
        ("Ba", [(2, 3)]),
    ],
)
def test_einsum(equation, shapes):
    inputs = [normal(np.random.default_rng(0), *shape) for shape in shapes]
    model, feed = build("Einsum", inputs, [0], equation=equation)
    np.testing.assert_allclose(
        ingot.Session(model).run(None, feed)[0],
        np.einsum(equation, *inputs),
        atol=1e-5,
        strict=True,
    )


@pytest.mark.parametrize("length", [1, 7, 60, 127, 131, 400, 2 * 521])
def test_fourier_transforms(length):
    x = normal(np.random.default_rng(0), 2, length, 2, dtype=np.float64)
    model, feed = build("DFT", [x], [0])
    expected = np.fft.fft(x.view(np.complex128), axis=1).view(np.float64)
    np.testing.assert_allclose(ingot.Session(model).run(None, feed)[0], expected, atol=1e-11)


@pytest.mark.parametrize("inverse", [0, 1])
def test_a_long_prime_transform(inverse):
    """Summed directly, this would take minutes."""
    x = normal(np.random.default_rng(0), 1, 200_003, 2, dtype=np.float64)
    model, feed = build("DFT", [x], [0], inverse=inverse)
    expected = (np.fft.ifft if inverse else np.fft.fft)(x.view(np.complex128), axis=1)
    found = ingot.Session(model).run(None, feed)[0].view(np.complex128)
    assert np.linalg.norm(found - expected) < 1e-13 * np.linalg.norm(expected)


def test_a_length_for_each_item_of_a_large_batch():
    chance = np.random.default_rng(0)
    check("ReverseSequence", [normal(chance, 3, 70_000), chance.integers(0, 4, 70_000)], [0, 1])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(3, 1), (3, 3), (1,)], ids=str)
def test_the_weights_of_a_norm_broadcast(shape, dtype):
    chance = np.random.default_rng(0)
    inputs = [normal(chance, *sizes, dtype=dtype) for sizes in [(3, 3), shape, shape]]
    check("LayerNormalization", inputs, [0])


def test_a_setting_of_two_numbers_is_refused():
    inputs = [np.zeros((1, 1, 4), "f4"), np.ones((1, 1, 1), "f4"), np.int64([3, 3])]
    with pytest.raises(ingot.DataError, match="must have one element"):
        ingot.Session(build("NonMaxSuppression", inputs, [0, 1])[0])


def test_regions_are_pooled():
    regions = np.array([[0, 0, 0, 9, 7], [1, 3, 2, 20, 5], [1, 4, 4, 4, 4]], np.float32)
    check(
        "MaxRoiPool",
        [normal(np.random.default_rng(0), 2, 3, 6, 7), regions],
        [0, 1],
        pooled_shape=[2, 3],
        spatial_scale=0.6,
    )


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("corners", [0, 1])
def test_grids_reach_outside_their_image(mode, padding, corners):
    import torch

    chance = np.random.default_rng(0)
    inputs = [normal(chance, 2, 3, 5, 4), normal(chance, 2, 6, 7, 2, scale=1.5)]
    model, feed = build(
        "GridSample", inputs, [0, 1], mode=mode, padding_mode=padding, align_corners=corners
    )
    name = mode if mode == "nearest" else f"bi{mode}"
    expected = torch.nn.functional.grid_sample(
        *map(torch.from_numpy, inputs), name, padding, bool(corners)
    )
    np.testing.assert_allclose(ingot.Session(model).run(None, feed)[0], expected, atol=2e-5)


def test_random_numbers_have_their_distribution_and_follow_their_seed():
    model, feed = build(
        "RandomNormalLike", [np.zeros(50_000, np.float32)], [0], mean=3.0, scale=2.0, seed=1.0
    )
    session = ingot.Session(model)
    [first], [second] = session.run(None, feed), session.run(None, feed)
    assert (first.mean(), first.std()) == pytest.approx((3, 2), abs=0.05)
    assert not np.array_equal(first, second)
    np.testing.assert_array_equal(ingot.Session(model).run(None, feed)[0], first)

    model, feed = build(
        "Multinomial", [np.log(np.array([[1, 6, 3]], np.float32))], [0], sample_size=20_000
    )
    counts = np.bincount(ingot.Session(model).run(None, feed)[0][0])
    np.testing.assert_allclose(counts / 20_000, [0.1, 0.6, 0.3], atol=0.02)
