"""ONNX's node tests, each with one thing changed. This is a script, since it may crash."""

import random
import resource
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

import ingot

CASES = Path(onnx.__file__).parent / "backend/test/data/node"


class Values(NamedTuple):
    """What a number may be changed to."""

    integers: list
    floats: list


EXTREMES = Values(
    [-(2**63), -(2**31), -7, -2, -1, 0, 0, 1, 1, 2, 3, 5, 2**31 - 1, 2**32, 2**63 - 1],
    [np.nan, np.inf, -1e30, 1e30, 0, -1, 2.5],
)


def cases():
    for folder in sorted(CASES.iterdir()):
        model = onnx.load(folder / "model.onnx")
        # A Loop without its count would only run into the limit on turns.
        if (
            len(model.graph.node) == 1
            and model.graph.node[0].op_type != "Loop"
            and all(i.type.HasField("tensor_type") for i in model.graph.input)
        ):
            files = sorted(folder.glob("test_data_set_0/input_*.pb"), key=lambda f: int(f.stem[6:]))
            yield (
                folder.name,
                model,
                [numpy_helper.to_array(onnx.load_tensor(file)) for file in files],
            )


def change_array(array, chance, values):
    kind = chance.choice(["size", "size", "rank", "number", "number"])
    shape = list(array.shape)
    if kind == "number" and array.size and array.dtype.kind in "if":
        array = array.copy()
        number = chance.choice(values.integers if array.dtype.kind == "i" else values.floats)
        with np.errstate(all="ignore"):
            array.flat[chance.randrange(array.size)] = np.array(number).astype(array.dtype)
        return array
    if kind == "size" and shape:
        axis = chance.randrange(len(shape))
        shape[axis] = chance.choice([0, 1, shape[axis] + 1, 2 * shape[axis]])
    else:
        shape = chance.choice([shape[1:], [*shape, 1], [2, *shape]])
    return (
        np.resize(array, shape)
        if array.size
        else np.full(shape, "" if array.dtype.kind == "O" else 0, array.dtype)
    )


def change_attribute(attribute, chance, values):
    if attribute.type == attribute.INT:
        attribute.i = chance.choice(values.integers)
    elif attribute.ints and chance.random() < 0.8:
        attribute.ints[chance.randrange(len(attribute.ints))] = chance.choice(values.integers)
    elif attribute.type == attribute.INTS:
        attribute.ints[:] = chance.choice([attribute.ints[1:], [*attribute.ints, 1]])
    elif attribute.type == attribute.FLOAT:
        attribute.f = chance.choice(values.floats)


def mutated(model, inputs, seed, values=EXTREMES):
    """A model and its feed. Some inputs become constants, and some sizes unknown."""
    chance = random.Random(seed)
    model, inputs = onnx.load_from_string(model.SerializeToString()), list(inputs)
    [node] = model.graph.node
    choice = chance.random()
    if node.attribute and choice < 0.4:
        change_attribute(chance.choice(node.attribute), chance, values)
    elif node.input and choice > 0.93:
        node.input[chance.randrange(len(node.input))] = ""
    elif inputs:
        index = chance.randrange(len(inputs))
        inputs[index] = change_array(inputs[index], chance, values)
    feed = {}
    for port, array in zip(list(model.graph.input), inputs, strict=True):
        model.graph.input.remove(port)
        if chance.random() < 0.3:
            model.graph.initializer.append(numpy_helper.from_array(array, port.name))
            continue
        shape = [chance.choice([size, size, None]) for size in array.shape]
        model.graph.input.append(
            helper.make_tensor_value_info(port.name, port.type.tensor_type.elem_type, shape)
        )
        feed[port.name] = array
    for output in model.graph.output:
        output.ClearField("type")
    return model.SerializeToString(), feed


def main(first_seed, end_seed):
    """Names each case before it runs."""
    resource.setrlimit(resource.RLIMIT_AS, (3 << 30, 3 << 30))
    for name, model, inputs in cases():
        for seed in range(first_seed, end_seed):
            print(name, seed, flush=True)
            changed, feed = mutated(model, inputs, f"{name} {seed}")
            try:
                ingot.Session(changed, threads=1).run(None, feed)
            except (ingot.Error, MemoryError):
                continue


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
