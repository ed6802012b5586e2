"""Runs the build commands, and makes small ONNX files for them."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

FAULTS = Path(__file__).parents[2] / "build/release/tests/libfaults.so"


def fault(call, number, path):
    """The environment in which a call fails on the files whose path holds `path`."""
    assert FAULTS.exists()
    values = {"LD_PRELOAD": FAULTS, "FAULT_CALL": call, "FAULT_ERRNO": number, "FAULT_PATH": path}
    return {name: str(value) for name, value in values.items()}


def run(*arguments, environment=None, **options):
    command = ["ingot", *map(str, arguments)]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
    return subprocess.run(command, env=os.environ | (environment or {}), check=False, **options)


def report(*arguments, code=0, **options):
    """Whatever happens, standard output must be one JSON object."""
    done = run(*arguments, "--format", "json", **options)
    assert done.returncode == code, done.stderr

    def refuse(word):
        raise AssertionError(f"{word} is not JSON")

    result = json.loads(done.stdout, parse_constant=refuse)
    assert result["schema_version"] == 1
    return result


def complaint(*arguments, code, **options):
    return report(*arguments, code=code, **options)["error"]["message"]


def statuses(build):
    return {stage["name"]: stage["status"] for stage in build["stages"]}


def contents(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def noise(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def node(kind, inputs, output, **attributes):
    """Named as its output."""
    return helper.make_node(kind, inputs.split(), [output], name=output, **attributes)


def save(path, nodes, weights, shape, *, rank=2, opset=17, **options):
    """A graph from `x` to the last node's output."""
    output = helper.make_tensor_value_info(nodes[-1].output[0], 1, [None] * rank)
    tensors = [numpy_helper.from_array(array, name) for name, array in weights.items()]
    graph = helper.make_graph(
        nodes, "test", [helper.make_tensor_value_info("x", 1, shape)], [output], tensors
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=8)
    helper.set_model_props(model, {"licence": "test"})
    onnx.save(model, path, **options)
    return path


def layers(path, count=3, width=32, seed=0, batch="batch", change=None, **options):
    """MatMul, Add and Tanh, so many times."""
    nodes, weights, last = [], {}, "x"
    for i in range(count):
        weights[f"w{i}"] = noise(width, width, seed=seed + i) / np.float32(width**0.5)
        weights[f"b{i}"] = noise(width, seed=seed + i) / 4
        nodes += [
            node("MatMul", f"{last} w{i}", f"product{i}"),
            node("Add", f"product{i} b{i}", f"sum{i}"),
            node("Tanh", f"sum{i}", last := f"layer{i}"),
        ]
    if change:
        change(weights)
    return save(path, nodes, weights, [batch, 4, width], rank=3, **options)


def convolutions(path):
    norm = {"scale": noise(8) / 4 + 1, "shift": noise(8, seed=1), "mean": noise(8, seed=2)}
    weights = norm | {"variance": noise(8) ** 2 + 1, "w0": noise(8, 3, 3, 3) / 5}
    weights |= {"w1": noise(8, 8, 3, 3) / 8, "b1": noise(8), "w2": noise(128, 10), "b2": noise(10)}
    nodes = [
        node("Conv", "x w0", "first", pads=[1] * 4),
        node("BatchNormalization", "first scale shift mean variance", "norm"),
        node("Relu", "norm", "relu"),
        node("MaxPool", "relu", "pool", kernel_shape=[2, 2], strides=[2, 2]),
        node("Conv", "pool w1 b1", "second", pads=[1] * 4),
        node("Add", "second pool", "residual"),
        node("Flatten", "residual", "flat"),
        node("MatMul", "flat w2", "product"),
        node("Add", "product b2", "y"),
    ]
    return save(path, nodes, weights, ["batch", 3, 8, 8])


def in_onnxruntime(path, feed, optimized=None):
    """The first output, as the file says to compute it unless `optimized` names a file to keep."""
    onnx.checker.check_model(path, full_check=True)
    options = onnxruntime.SessionOptions()
    levels = onnxruntime.GraphOptimizationLevel
    options.graph_optimization_level = (
        levels.ORT_ENABLE_EXTENDED if optimized else levels.ORT_DISABLE_ALL
    )
    options.optimized_model_filepath = str(optimized or "")
    return onnxruntime.InferenceSession(path, options).run(None, feed)[0]


def operators(path):
    return [each.op_type for each in onnx.load(path, load_external_data=False).graph.node]


def relative_error(result, exact):
    return np.linalg.norm(result - exact) / np.linalg.norm(exact)


def write_rows(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path
