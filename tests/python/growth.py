"""Prints the CPU time and peak memory of `ingot run` on large inputs, and on ten times as much."""

import json
import math
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from onnx import helper, numpy_helper

MODEL = "sentence-transformers/all-MiniLM-L6-v2"


def saved(whole, feed):
    onnx.save(helper.make_model(whole, opset_imports=[helper.make_opsetid("", 17)]), "a.onnx")
    np.savez("a.npz", **feed)
    return ["a.onnx", "--file", "a.npz", "-o", "b.npz"]


def graph(nodes, last):
    port = helper.make_tensor_value_info("v0", onnx.TensorProto.FLOAT, ["n", 4, 4])
    constants = {"c": np.float32(1.0001), "w": np.eye(4, dtype="f4")}
    initializers = [numpy_helper.from_array(value, name) for name, value in constants.items()]
    outputs = [helper.make_empty_tensor_value_info(last)]
    whole = helper.make_graph(nodes, "g", [port], outputs, initializers)
    return saved(whole, {"v0": np.ones((1, 4, 4), "f4")})


def chain(count, steps):
    nodes = []
    for i in range(count):
        kind, *more = steps[i % len(steps)].split()
        nodes.append(helper.make_node(kind, [f"v{i}", *more], [f"v{i + 1}"]))
    return nodes


def layers(count):
    steps = ["MatMul w", "Add c", "Tanh", "Transpose", "Softmax", "Transpose", "Add v0"]
    return graph(chain(count, steps), f"v{count}")


def scales(count):
    ending = [helper.make_node("Softmax", [f"v{count}"], ["p"])]
    ending += [helper.make_node("MatMul", ["p", "v0"], ["y"])]
    return graph([*chain(count, ["Mul c"]), *ending], "y")


def branches(count):
    nodes = [helper.make_node("Elu", ["v0"], [f"b{i}"], alpha=float(i)) for i in range(count)]
    return graph(
        [*nodes, helper.make_node("Concat", [n.output[0] for n in nodes], ["y"], axis=0)], "y"
    )


def ports(count):
    names = [f"x{i}" for i in range(count)]
    inputs = [helper.make_tensor_value_info(x, onnx.TensorProto.FLOAT, [None]) for x in names]
    outputs = [helper.make_empty_tensor_value_info(f"y{x}") for x in names]
    nodes = [helper.make_node("Neg", [x], [f"y{x}"]) for x in names]
    return saved(
        helper.make_graph(nodes, "g", inputs, outputs), dict.fromkeys(names, np.ones(2, "f4"))
    )


def transform(length):
    """Of the first prime length from there on."""
    while any(length % factor == 0 for factor in range(2, math.isqrt(length) + 1)):
        length += 1
    whole = onnx.parser.parse_graph("g (float[1, n, 1] x) => (y) { y = DFT(x) }")
    return saved(whole, {"x": np.ones((1, length, 1), "f4")})


def table(name, text):
    Path(name).write_text(text)
    return [MODEL, "--file", name, "-o", "b.npy"]


def config(count):
    source = Path(hf_hub_download(MODEL, "config.json", local_files_only=True)).parent
    subprocess.run(["cp", "-rsf", f"{source}/.", "model"], check=True)
    settings = json.loads((source / "config.json").read_text())
    settings["id2label"] = {str(i): f"label {i}" for i in range(count)}
    Path("model/config.json").unlink()
    Path("model/config.json").write_text(json.dumps(settings))
    return ["./model", "--text", "a"]


CASES = {
    "nodes in a chain": (layers, 10_000),
    "products by a scalar in a chain": (scales, 10_000),
    "nodes side by side": (branches, 10_000),
    "inputs, and as many outputs": (ports, 3_000),
    "points, or the next prime, in a `DFT`": (transform, 100_000),
    "bytes in one word": (lambda size: table("a.txt", "a" * size), 1_000_000),
    "bytes after an unclosed quote": (
        lambda size: table("a.csv", 'text\n"' + "a b\n" * (size // 4)),
        50_000_000,
    ),
    "rows": (lambda count: table("a.csv", "text\n" + "a dog\n" * count), 2_000),
    "labels in a config": (config, 20_000),
}


def measured(arguments):
    """GNU time starts the program, because a child of Python would inherit Python's peak."""
    command = ["time", "-f", "%U %S %M", "ingot", "run", *arguments, "--threads", "1", "-q"]
    done = subprocess.run(command, capture_output=True, text=True)
    user, system, peak = map(float, done.stderr.splitlines()[-1].split())
    assert done.returncode in (0, 3), done.stderr[-500:]
    return f"{user + system:.2f} s, {peak / 1000:.0f} MB" + ", refused" * (done.returncode == 3)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        measured([MODEL, "--text", "compiles the model"])
        for name in sys.argv[1:] or CASES:
            make, size = CASES[name]
            results = " | ".join(measured(make(count)) for count in (size, 10 * size))
            print(f"| {size:,} {name} | {results} |", flush=True)
