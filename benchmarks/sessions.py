"""Raw ONNX files: ingot's Session and its plugin, beside ONNX Runtime with all optimisations."""

import subprocess
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import costs, errors
from benchmarks.contest import PLUGIN, Contest, Contestant, Player, Work
from benchmarks.peers import CORES
from benchmarks.raw_graphs import CASES
from benchmarks.results import OURS
from benchmarks.timing import timed

SECONDS = 0.3
FEWEST_RUNS, MOST_RUNS = 3, 2000


def _running(session: Any) -> Player:
    return timed(lambda feeds: [session.run(None, feed) for feed in feeds])


def _start_onnxruntime(path: Path) -> Player:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = CORES
    return _running(onnxruntime.InferenceSession(path, options))


def _start_session(path: Path) -> Player:
    import ingot

    return _running(ingot.Session(path))


def _start_plugin(path: Path, compute: str) -> Player:
    from benchmarks.plugin_sessions import open_session

    return _running(open_session(path, {"compute": compute}, threads=CORES))


def peer(path: Path, precision: str) -> Contestant:
    return Contestant("ONNX Runtime", precision, _start_onnxruntime, (path,))


def plugins(path: Path) -> list[Contestant]:
    computes = ("fp32", "int16")
    return [Contestant(OURS, each, _start_plugin, (path, each), PLUGIN) for each in computes]


def _profile(path: Path, work: Work) -> str:
    """`ingot perf` runs a file's rows one at a time, so a batch is given to it by its sizes."""
    import ingot

    feed = work.inputs[0]
    batch = len(next(iter(feed.values())))
    sizes = {
        f"--shape={axis}={size}"
        for port in ingot.Session(path).get_inputs()
        for axis, size in zip(port.shape[1:], feed[port.name].shape[1:], strict=True)
        if isinstance(axis, str)
    }
    with tempfile.NamedTemporaryFile(suffix=".npz") as file:
        np.savez(file.name, **feed)
        inputs = [f"--batch={batch}", *sizes] if batch > 1 else [f"--inputs={file.name}"]
        command = ["ingot", "perf", str(path), "-qv", "--warm-up=1", "--runs=3", *inputs]
        return subprocess.check_output(command, text=True)


def contest(case: str, size: str, with_plugin: bool) -> Contest:
    path, feed = CASES[case].path(), CASES[case].feeds[size]()
    cost = costs.of_graph(path, feed)
    count = min(MOST_RUNS, max(FEWEST_RUNS, round(cost.fitting(SECONDS))))
    contestants = [peer(path, cost.precision or "fp32")]
    contestants.append(Contestant(OURS, "fp32", _start_session, (path,)))
    return Contest(
        contestants + plugins(path) if with_plugin else contestants,
        Work([feed] * count, bulk=False, unit="runs", most_compared=1),
        errors.relative_error,
        cost=cost.times(count, bulk=False),
        profile=partial(_profile, path),
    )
