"""ingot.Session: the call shape of ONNX Runtime, and a clear error for all that can go wrong."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper

import ingot

WEIGHTS = np.arange(12, dtype=np.float32).reshape(3, 4)
X = np.ones((2, 3), np.float32)


def parse(graph, opset=17):
    return onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : {opset}]> {graph}')


def two_outputs():
    model = parse(
        """g (float[n, 3] x, int64[n] picks) => (float[n, 4] y, float[n, 4] rows)
        { y = MatMul(x, w) rows = Gather(w, picks) }"""
    )
    model.graph.initializer.append(numpy_helper.from_array(WEIGHTS, "w"))
    return model


@pytest.fixture(scope="module")
def session():
    return ingot.Session(two_outputs().SerializeToString())


def test_it_describes_itself_as_onnxruntime_does(session):
    reference = onnxruntime.InferenceSession(two_outputs().SerializeToString())
    ours = session.get_inputs() + session.get_outputs()
    theirs = reference.get_inputs() + reference.get_outputs()
    assert [(p.name, p.type, p.shape) for p in ours] == [(p.name, p.type, p.shape) for p in theirs]


def test_it_takes_lists_views_and_empty_arrays(session):
    x = np.arange(6, dtype=np.float32).reshape(3, 2).T
    rows, y = session.run(["rows", "y"], {"x": x, "picks": [-1, 0]})
    np.testing.assert_array_equal(y, x @ WEIGHTS)
    np.testing.assert_array_equal(rows, WEIGHTS[[-1, 0]])
    assert session.run(None, {"x": X[:0], "picks": []})[0].shape == (0, 4)


@pytest.mark.parametrize(
    ("feed", "message"),
    [
        ({"x": X}, '"picks" is missing'),
        ({"x": X, "picks": [0, 0], "z": X}, 'no input "z"; it has x, picks'),
        ({"x": X.astype(float), "picks": [0, 0]}, '"x" must be float32, but is float64'),
        ({"x": X.T, "picks": [0, 0, 0]}, r'"x" must be float32\[\w+,3\], but is float32\[3,2\]'),
        ({"x": X, "picks": [0, 3]}, "index 3 is outside an axis of size 3"),
        ({"x": np.array([1j]), "picks": [0]}, "unsupported element type"),
    ],
)
def test_a_bad_feed_is_named(session, feed, message):
    with pytest.raises(ingot.DataError, match=message):
        session.run(None, feed)


def test_axes_that_share_a_name_may_differ():
    """Exporters reuse names carelessly, and ONNX Runtime runs such models."""
    model = parse("g (float[n] a, float[n] b) => (float[n] y) { s = Shape(b) y = Expand(a, s) }")
    session = ingot.Session(model.SerializeToString())
    for size in (1, 3):
        [y] = session.run(None, {"a": [2.0], "b": [0.0] * size})
        np.testing.assert_array_equal(y, [2.0] * size)


def test_all_unsupported_operators_are_listed_at_once():
    model = parse("g (float[2] x) => (float[2] y) { a = some.Thing(x) y = Unheard(a) }")
    with pytest.raises(ingot.DataError, match=r"not supported: Unheard, some\.Thing"):
        ingot.Session(model.SerializeToString())


@pytest.mark.parametrize(
    ("opset", "node", "expected"),
    [
        (7, "Slice<starts=[1], ends=[9], axes=[2]>(x)", lambda x: x[:, :, 1:]),
        (7, "Clip<min=0.5>(x)", lambda x: np.maximum(x, 0.5)),
        (11, "Unsqueeze<axes=[-1]>(x)", lambda x: x[..., None]),
        (11, "ReduceSum<axes=[0], keepdims=0>(x)", lambda x: x.sum(0)),
        (11, "Softmax(x)", lambda x: np.exp(x) / np.exp(x).sum((1, 2), keepdims=True)),
        (27, "Softmax(x)", lambda x: np.exp(x) / np.exp(x).sum(2, keepdims=True)),
    ],
)
def test_each_opset_keeps_its_meaning(opset, node, expected):
    x = np.random.default_rng(0).normal(size=(2, 3, 4)).astype(np.float32)
    model = parse(f"g (float[2, 3, 4] x) => (float y) {{ y = {node} }}", opset)
    [y] = ingot.Session(model.SerializeToString()).run(None, {"x": x})
    np.testing.assert_allclose(y, expected(x), rtol=1e-5)


def test_every_prefix_of_a_file_is_refused_as_cut_off(tmp_path):
    whole = two_outputs().SerializeToString()
    for size in range(len(whole)):
        (tmp_path / "model.onnx").write_bytes(whole[:size])
        with pytest.raises(ingot.DataError, match="cut off" if size else "is empty") as raised:
            ingot.Session(tmp_path / "model.onnx")
        assert "opset" not in str(raised.value)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"<!DOCTYPE html><html>", "not an ONNX model"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (parse("g (float x) => (float y) { y = Neg(x) }", 28).SerializeToString(), "opset 28"),
    ],
)
def test_another_kind_of_file_is_named(tmp_path, content, message):
    (tmp_path / "model.onnx").write_bytes(content)
    with pytest.raises(ingot.DataError, match=message):
        ingot.Session(tmp_path / "model.onnx")


@pytest.fixture
def external(tmp_path):
    path = tmp_path / "model.onnx"
    onnx.save(two_outputs(), path, save_as_external_data=True, location="w.data", size_threshold=0)
    return path


def test_external_data_is_read_beside_a_linked_model(external, tmp_path):
    (tmp_path / "blobs").mkdir()
    external.symlink_to(external.rename(tmp_path / "blobs/1234"))
    [y] = ingot.Session(external).run(["y"], {"x": X, "picks": [0, 0]})
    np.testing.assert_array_equal(y, X @ WEIGHTS)


def test_external_data_may_not_link_elsewhere(external, tmp_path, tmp_path_factory):
    data = tmp_path / "w.data"
    data.symlink_to(data.rename(tmp_path_factory.mktemp("other") / "w.data"))
    with pytest.raises(ingot.DataError, match="leads out of the model's folder"):
        ingot.Session(external)


def test_short_external_data_is_named(external, tmp_path):
    (tmp_path / "w.data").write_bytes(b"1234")
    with pytest.raises(ingot.DataError, match=r"w\.data: the file is cut off"):
        ingot.Session(external)


@pytest.mark.parametrize("location", ["../w.data", "a/../w.data", "/w.data", "a\\w.data"])
def test_external_data_stays_in_the_folder(external, location):
    model = onnx.load(external, load_external_data=False)
    model.graph.initializer[0].external_data[0].value = location
    external.write_bytes(model.SerializeToString())
    with pytest.raises(ingot.DataError, match="inside the model's folder"):
        ingot.Session(external)


def test_threads_share_a_session(session):
    def run(size):
        x = np.full((size, 3), size, np.float32)
        return np.array_equal(session.run(None, {"x": x, "picks": [0] * size})[0], x @ WEIGHTS)

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(run, range(400)))


def test_python_runs_during_a_call():
    """With thread switches off, this thread can go on only if the other gives up the GIL."""
    model = parse("g (float[n, n] x) => (float[n, n] y) { y = MatMul(x, x) }")
    session = ingot.Session(model.SerializeToString(), threads=1)
    feed, results = {"x": np.ones((2000, 2000), np.float32)}, []
    worker = threading.Thread(target=lambda: results.append(session.run(None, feed)))
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        worker.start()
        finished_first = bool(results)
        worker.join()
    finally:
        sys.setswitchinterval(interval)
    assert not finished_first
    assert results
