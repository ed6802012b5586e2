"""The execution provider inside ONNX Runtime, beside the CPU provider, with no silent fallback."""

import os
import re
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument

import ingot
from benchmarks.plugin_sessions import open_session, partitions
from iree_tools import compiled
from plugin_models import DIAMOND, FOREIGN, assert_agrees, cpu_outputs, linear
from text_graphs import NODE_TESTS, noise, parse, stored_tensors

ROOT = Path(__file__).parents[2]


def taken(text, feed, *, optimise=False, **keywords):
    """The partitions, after a run that agrees with the CPU provider."""
    model = parse(text, **keywords).SerializeToString()
    session = open_session(model, alone=False, optimise=optimise)
    assert_agrees(session, model, feed)
    return partitions(session)


LIFE = """
import sys, numpy, onnxruntime as ort, ingot
def run():
    options = ort.SessionOptions()
    options.add_provider_for_devices(
        [d for d in ort.get_ep_devices() if d.ep_name == "IngotExecutionProvider"], {})
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    sessions = [ort.InferenceSession(sys.argv[1], options, enable_fallback=False) for _ in "ab"]
    print([s.run(None, {"x": numpy.float32([2])})[0].item() for s in sessions])
    return sessions
ort.register_execution_provider_library("first", ingot.plugin_path())
run()
ort.unregister_execution_provider_library("first")
ort.register_execution_provider_library("second", ingot.plugin_path())
alive = run()
"""


def test_registering_again_and_leaving_without_unregistering(tmp_path):
    onnx.save(parse("g (float[1] x) => (float[1] y) { y = Neg(x) }"), tmp_path / "m.onnx")
    printed = subprocess.check_output([sys.executable, "-c", LIFE, tmp_path / "m.onnx"], text=True)
    assert printed == "[-2.0, -2.0]\n" * 2


def test_only_two_symbols_are_exported():
    command = ["nm", "--dynamic", "--defined-only", "--just-symbols", ingot.plugin_path()]
    assert subprocess.check_output(command).split() == [b"CreateEpFactories", b"ReleaseEpFactory"]


@pytest.mark.parametrize(
    ("options", "message"),
    [({"compute": "int3"}, "int3"), ({"Compute": "fp32"}, 'no option "Compute"; it has compute')],
)
def test_a_bad_option(options, message):
    with pytest.raises(Exception, match=message):
        open_session(linear().SerializeToString(), options)


def node_test_outcome(case):
    def passes(session):
        feed = zip(session.get_inputs(), stored_tensors(case, "input"), strict=True)
        results = session.run(None, {port.name: array for port, array in feed})
        for result, expected in zip(results, stored_tensors(case, "output"), strict=True):
            if (result.dtype, result.shape) != (expected.dtype, expected.shape):
                return False
            if result.dtype.kind != "O" and not np.allclose(result, expected, 1e-3, 1e-7, True):
                return False
        return True

    alone = onnxruntime.SessionOptions()
    alone.intra_op_num_threads = 1
    try:
        if not passes(onnxruntime.InferenceSession(case / "model.onnx", alone)):
            return "fails without ingot"
    except Exception:
        return "fails without ingot"
    try:
        session = open_session(case / "model.onnx", threads=1, alone=False)
        if not passes(session):
            return "wrong"
    except Exception as error:
        return f"wrong: {error}"
    providers = {part.ep_name for part in session.get_provider_graph_assignment_info()}
    return "declined" if "CPUExecutionProvider" in providers else "passed"


@pytest.mark.parametrize("step", [7, pytest.param(1, marks=pytest.mark.slow)])
def test_node_tests(step):
    onnxruntime.set_default_logger_severity(4)
    outcomes = {case.name: node_test_outcome(case) for case in NODE_TESTS[::step]}
    onnxruntime.set_default_logger_severity(2)
    counts = Counter(outcomes.values())
    print(onnxruntime.__version__, counts)
    assert {name: result for name, result in outcomes.items() if "wrong" in result} == {}
    assert counts["passed"] > 4 * counts["declined"]


X = {"x": noise(2, 3)}


def test_a_foreign_node_inside_a_diamond():
    assert taken(DIAMOND, X, domains=["com.microsoft"]) == [["Abs", "Neg"], ["Add"]]


def test_disconnected_nodes_and_a_foreign_node_on_the_inputs_make_one_partition():
    text = f"""g (float[2,3] x) => (float[2,3] a, float[2,3] b)
        {{ a = Neg(x)  f = {FOREIGN}(x)  b = Abs(f) }}"""
    assert taken(text, X, domains=["com.microsoft"]) == [["Abs", "Neg"]]


def test_nothing_to_claim():
    text = f"g (float[2,3] x) => (float[2,3] y) {{ y = {FOREIGN}(x)  unread = Neg(x) }}"
    assert taken(text, X, domains=["com.microsoft"]) == []


def test_a_local_function():
    text = """g (float[2,3] x) => (float[2,3] y) { y = local.F(x) }
        <domain: "local", opset_import: ["": 17]> F(a) => (c) { b = Abs(a)  c = Neg(b) }"""
    assert taken(text, X, domains=["local"]) == [["Abs", "Neg"]]


def test_a_sequence_stays_off_the_edges():
    text = """g (float[2,3] x) => (float[2,3] y) <int64 one = {1}>
        { a = Neg(x)  s = SequenceConstruct(x, a)  b = SequenceAt(s, one)  y = Abs(b) }"""
    assert taken(text, X) == [["Abs"], ["Neg"]]


WIRING = {
    "another order": """g (float[2,3] z, float[2,3] x) => (float[2,3] c, float[2,3] a)
        { a = Neg(x)  b = Sub(a, z)  c = Div(b, x) }""",
    "omitted inputs and outputs": """g (float[2,3] z, float[2,3] x) => (float[2,3] y, float[2,1] r)
        <float top = {0.1}, float[3] w = {1, 2, 3}>
        { a = Clip(x, "", top)  b = Add(a, z)  y, "", r = LayerNormalization(b, w) }""",
    "inputs and constants as outputs": """g (float[2,3] z, float[2,3] x)
        => (float[2,3] x, float[1] w, float[2,3] y) <float[1] w = {2}>
        { a = Mul(x, w)  y = Add(a, z) }""",
}


@pytest.mark.parametrize("name", WIRING)
def test_wiring(name):
    model = parse(WIRING[name]).SerializeToString()
    assert_agrees(open_session(model, optimise=False), model, X | {"z": noise(2, 3, seed=1)})


def test_an_initializer_that_a_run_may_replace():
    text = (
        "g (float[2,3] x, float[3] w) => (float[2,3] y) <float[3] w = {1, 2, 3}> { y = Mul(x, w) }"
    )
    model = parse(text).SerializeToString()
    session = open_session(model)
    for feed in X, X | {"w": noise(3)}, X:
        assert_agrees(session, model, feed)


def test_external_weights_outlive_their_file(tmp_path):
    model = linear().SerializeToString()
    onnx.save(linear(), tmp_path / "m.onnx", save_as_external_data=True, location="weights")
    session = open_session(tmp_path / "m.onnx")
    (tmp_path / "weights").write_bytes(b"")
    assert_agrees(session, model, {"x": noise(5, 64)})


IF = """g (bool c, float[2,3] x) => (float[2,3] y) <float[3] w = {1, 2, 3}>
    { n = Neg(x)  y = If(c) <
    then_branch = t () => (float[2,3] a) { own = Relu(n)  a = Mul(own, w) },
    else_branch = e () => (float[2,3] b) <float k = {4}> { own = Abs(x)  b = Add(own, k) }> }"""


@pytest.mark.parametrize("optimise", [False, True])
def test_control_flow_is_taken_whole(optimise):
    for condition in False, True:
        feed = X | {"c": np.array(condition)}
        assert taken(IF, feed, optimise=optimise) == [["If", "Neg"]]
    loop = """g (int64 n, float[2,3] x) => (float[2,3] y) <float[3] w = {1, 2, 3}, bool go = {1}> {
        y = Loop(n, go, x) <body = b (int64 i, bool c, float[2,3] v) => (bool on, float[2,3] next)
            { on = Identity(c)  m = Mul(v, w)  next = Add(m, x) }> }"""
    assert taken(loop, X | {"n": np.array(3)}, optimise=optimise) == [["Loop"]]


def test_control_flow_with_a_foreign_node_is_left_whole():
    text = IF.replace("Relu", FOREIGN)
    assert taken(text, X | {"c": np.array(True)}, domains=["com.microsoft"]) == [["Neg"]]


def test_changing_and_empty_shapes():
    model = linear().SerializeToString()
    session = open_session(model)
    for rows in 3, 0, 200, 1:
        assert_agrees(session, model, {"x": noise(rows, 64)})


def test_axes_whose_names_mislead():
    text = "g (int64[n,m] a, int64[n,k] b) => (int64[2] s) { c = Mul(a, b)  s = Shape(c) }"
    model = parse(text).SerializeToString()
    session = open_session(model, optimise=False)
    for a, b in [((2, 3), (2, 3)), ((2, 1), (2, 3)), ((1, 3), (4, 3))]:
        feed = {"a": np.ones(a, np.int64), "b": np.ones(b, np.int64)}
        assert session.run(None, feed)[0].tolist() == list(np.broadcast_shapes(a, b))


def test_a_scalar_and_an_unknown_rank():
    model = parse("g (float s, float x) => (float y) { y = Add(x, s) }")
    for port in model.graph.input[1], model.graph.output[0]:
        port.type.tensor_type.ClearField("shape")
    session = open_session(model.SerializeToString())
    for shape in (2, 3), (), (4,), (5, 3):
        assert_agrees(
            session, model.SerializeToString(), {"s": np.array(1.5, "f"), "x": np.ones(shape, "f")}
        )


def test_sizes_that_depend_on_data():
    text = """g (float[n] x) => (float[?] kept, int64[1,?] y)
        { c = Cast<to = 9>(x)  kept = Compress(x, c)  at = NonZero(x)  y = Neg(at) }"""
    model = parse(text).SerializeToString()
    session = open_session(model, alone=False)
    assert {"Compress", "Neg"} <= {name for part in partitions(session) for name in part}
    for x in [0, 1, 0, 2], [0, 0]:
        assert_agrees(session, model, {"x": np.float32(x)})


def test_a_bound_output():
    model, x = linear().SerializeToString(), noise(4, 64)
    session = open_session(model)
    y = np.zeros((4, 64), np.float32)
    binding = session.io_binding()
    binding.bind_cpu_input("x", x)
    binding.bind_output("y", "cpu", 0, np.float32, y.shape, y.ctypes.data)
    session.run_with_iobinding(binding)
    np.testing.assert_allclose(y, cpu_outputs(model, {"x": x})[0], atol=1e-5)


def test_a_good_run_follows_a_failed_one():
    model = parse("g (float[2,3] x, int64[1] i) => (float[1,3] y) { y = Gather(x, i) }")
    session = open_session(model.SerializeToString())
    with pytest.raises(InvalidArgument, match=r"Gather.*7"):
        session.run(None, X | {"i": np.array([7])})
    assert_agrees(session, model.SerializeToString(), X | {"i": np.array([1])})


@pytest.mark.parametrize("threads", [1, 3])
def test_concurrent_runs_give_the_same_bits(threads):
    model = linear(256).SerializeToString()
    feeds = [{"x": noise(rows, 256)} for rows in [1, 700, 33, 250] * 8]
    single = open_session(model, threads=1)
    expected = [single.run(None, feed)[0] for feed in feeds]
    session = open_session(model, threads=threads)
    with ThreadPoolExecutor(4) as callers:
        results = callers.map(lambda feed: session.run(None, feed)[0], feeds)
    assert all(map(np.array_equal, results, expected))
    assert_agrees(session, model, feeds[1])


def test_no_threads_stay_beside_the_hosts():
    before = len(os.listdir("/proc/self/task"))
    session = open_session(linear(512).SerializeToString(), threads=1)
    session.run(None, {"x": noise(300, 512)})
    assert len(os.listdir("/proc/self/task")) <= before


def test_compute_changes_the_arithmetic():
    model, feed = linear(256).SerializeToString(), {"x": noise(50, 256)}
    [exact] = cpu_outputs(model, feed)
    errors = [
        np.abs(open_session(model, {"compute": compute}).run(None, feed)[0] - exact).max()
        for compute in ("fp32", "int16", "int8")
    ]
    assert errors[0] < 1e-5 < errors[1] < 1e-3 < errors[2] < 0.1


def test_the_cache_follows_the_weights(tmp_path, monkeypatch):
    monkeypatch.setenv("INGOT_CACHE", str(tmp_path / "cache"))
    path, feed = tmp_path / "m.onnx", {"x": noise(2, 600)}

    def cached_file(seed):
        onnx.save(linear(600, seed), path)
        assert_agrees(open_session(path), path, feed)
        [file] = (tmp_path / "cache/compiled").iterdir()
        return file.stat().st_ino

    first = cached_file(0)
    assert cached_file(0) == first
    assert cached_file(1) != first
    monkeypatch.setenv("INGOT_CACHE", str(path))
    assert_agrees(open_session(path), path, feed)


def test_mlir_of_control_flow(tmp_path):
    model = parse(IF).SerializeToString()
    open_session(model, {"dump_mlir": str(tmp_path / "mlir")}, optimise=False)
    [path] = (tmp_path / "mlir").iterdir()
    text = path.read_text()
    assert "!torch.none" not in text
    run = compiled(path)
    for condition in False, True:
        feed = X | {"c": np.array(condition)}
        [result] = run([feed[name] for name in re.findall(r'"(\w+)"', text.splitlines()[1])])
        np.testing.assert_allclose(result, cpu_outputs(model, feed)[0], atol=1e-6, strict=True)


@pytest.mark.slow
def test_the_oldest_host():
    requirements = ROOT / "environments/onnxruntime-oldest.txt"
    folder = ROOT / "build/onnxruntime-oldest"
    if not folder.exists() or folder.stat().st_mtime < requirements.stat().st_mtime:
        install = ["pip", "install", "--quiet", "--no-deps", "--upgrade", "--target", folder]
        subprocess.run([sys.executable, "-m", *install, "-r", requirements], check=True)
    files = [__file__, Path(__file__).with_name("test_plugin_context.py")]
    done = subprocess.run(
        [
            sys.executable,
            "-m",
            "pytest",
            "-qs",
            "--all",
            "-k",
            "not oldest and not sanitizer",
            *files,
        ],
        env=os.environ | {"PYTHONPATH": f"{folder}:{os.environ['PYTHONPATH']}"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout
    print(re.findall(r"1\.24\.\d+ Counter.*", done.stdout)[-1])
