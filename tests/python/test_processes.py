"""The Python package across threads, fork, pickle and Ctrl-C."""

import multiprocessing
import os
import pickle
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest

import ingot
import tiny_models

TEXTS = [f"a dog {'and the city ' * count}" for count in range(12)] * 20
LOOP = """<ir_version: 9, opset_import: ["" : 17]> g (int64 n, float[200, 200] x) => (float y) {
    y = Loop(n, , x) <body = b (int64 i, bool c, float[200, 200] s) => (bool d, float[200, 200] t) {
        d = Identity(c) t = MatMul(s, s) }> }"""


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("model")
    tiny_models.save(folder, "bert")
    return ingot.load(folder, compute="int8", threads=2)


@pytest.fixture(scope="module")
def session():
    return ingot.Session(onnx.parser.parse_model(LOOP).SerializeToString())


def test_threads_share_a_model(model):
    expected = model.embed(TEXTS)
    with ThreadPoolExecutor(6) as pool:
        for first, found in enumerate(
            pool.map(lambda first: model.embed(TEXTS[first:]), range(40))
        ):
            np.testing.assert_array_equal(found, expected[first:])


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_forked_during_calls_can_embed_and_exit(model):
    expected = model.embed(TEXTS)
    stop = threading.Event()

    def keep_busy():
        while not stop.is_set():
            model.embed(TEXTS[:2])

    def child():
        np.testing.assert_array_equal(model.embed(TEXTS), expected)

    with ThreadPoolExecutor(1) as pool:
        pool.submit(keep_busy)
        children = [
            multiprocessing.get_context("fork").Process(target=child, daemon=True)
            for _ in range(10)
        ]
        for process in children:
            process.start()
            process.join(20)
        stop.set()
    assert [process.exitcode for process in children] == [0] * 10


def test_a_pickle_loads_in_another_folder_with_the_same_options(model, session, monkeypatch):
    folder = model.info["name"]
    monkeypatch.chdir(os.path.dirname(folder))
    name = os.path.basename(folder)
    pickled = pickle.dumps((ingot.load(name, compute="int8"), ingot.Tokenizer(name), session))
    monkeypatch.chdir("/")
    copy, tokenizer, reopened = pickle.loads(pickled)
    np.testing.assert_array_equal(copy.embed(TEXTS), model.embed(TEXTS))
    assert tokenizer.encode("a dog").ids == model.tokenize("a dog")
    assert reopened.get_inputs() == session.get_inputs()


def test_a_pickle_pins_the_commit():
    model = ingot.load("sentence-transformers/all-MiniLM-L6-v2")
    assert model.info["revision"].encode() in pickle.dumps(model)
    assert pickle.loads(pickle.dumps(model)).info == model.info


def test_ctrl_c_ends_a_long_call_and_leaves_it_usable(model, session):
    """Either call would take many minutes."""
    # A shell starts its background jobs with the signal ignored.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    feed = {"n": np.array(9_000_000), "x": np.eye(200, dtype=np.float32)}
    slow = ingot.load("sentence-transformers/all-MiniLM-L6-v2")
    for call in (lambda: session.run(None, feed), lambda: slow.embed(["a dog " * 120] * 200_000)):
        threading.Timer(0.4, signal.raise_signal, [signal.SIGINT]).start()
        start = time.monotonic()
        with pytest.raises(KeyboardInterrupt):
            call()
        assert time.monotonic() - start < 30
    np.testing.assert_array_equal(session.run(None, feed | {"n": np.array(2)})[0], feed["x"])
    assert np.linalg.norm(slow.embed("a dog")) == pytest.approx(1)
