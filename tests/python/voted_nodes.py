"""Changes ONNX's node tests, and prints those where ingot differs from two references that agree.

This is a script, and forks, since some changes crash ONNX Runtime.
"""

import os
import random
import resource
import sys
import warnings
from collections import defaultdict

import numpy as np
import onnx
import onnxruntime
from onnx.reference import ReferenceEvaluator

import ingot
import mutated_nodes

# The standard leaves open what becomes of numbers out of range, and of random draws.
VALUES = mutated_nodes.Values(integers=[-2, -1, 0, 0, 1, 1, 2, 3, 5], floats=[0.5, 1, 2.5])
LEFT_OUT = ["bernoulli", "random", "training_dropout", "test_cast", "ai_onnx_ml"]
FLAGS = ["keepdims", "periodic"]  # Runtimes read other numbers in their own ways.
SEEDS_PER_PROCESS = 30


def are_same(found, expected):
    if isinstance(found, list):
        return len(found) == len(expected) and all(map(are_same, found, expected))
    found, expected = np.asarray(found), np.asarray(expected)
    if found.shape != expected.shape or found.dtype.kind != "f":
        return np.array_equal(found, expected)
    tolerance = 1e-2 if found.dtype == np.float16 else 1e-3
    size = np.abs(expected[np.isfinite(expected)]).max(initial=0.01)
    return np.allclose(found, expected, tolerance, tolerance * size / 10, equal_nan=True)


def varied(model, inputs, chance):
    """With other numbers, perhaps in an older opset, and with flags that the test leaves out."""
    model = onnx.load_from_string(model.SerializeToString())
    [node], opset = model.graph.node, model.opset_import[0]
    if chance.random() < 0.4:
        opset.version = chance.randint(min(7, opset.version), opset.version)
    given = {attribute.name for attribute in node.attribute}
    for key, attribute in onnx.defs.get_schema(node.op_type, opset.version).attributes.items():
        is_flag = attribute.type == attribute.type.INT and attribute.default_value.HasField("i")
        if is_flag and key not in given and "type" not in key and chance.random() < 0.25:
            node.attribute.append(onnx.helper.make_attribute(key, chance.choice([0, 1])))
    numbers = np.random.default_rng(chance.getrandbits(32))
    return model, [
        (numbers.integers(-8, 9, x.shape) / 4).astype(x.dtype)  # With ties and zeros.
        if x.dtype.kind == "f" and x.size > 8 and chance.random() < 0.6
        else x
        for x in inputs
    ]


def changed(name, model, inputs, seed):
    chance = random.Random(f"{name} {seed}")
    return mutated_nodes.mutated(*varied(model, inputs, chance), chance.random(), VALUES)


def by_onnxruntime(model, feed):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(model, options).run(None, feed)


def verdict(*case):
    try:
        model, feed = changed(*case)
        proto = onnx.load_from_string(model)
        for attribute in proto.graph.node[0].attribute:
            assert attribute.name not in FLAGS or attribute.i in (0, 1)
        onnx.shape_inference.infer_shapes(proto, check_type=True, strict_mode=True)
        expected = by_onnxruntime(model, feed)
        if not are_same(expected, ReferenceEvaluator(proto).run(None, feed)):
            return "undecided"
    except Exception:
        return "invalid"
    try:
        found = ingot.Session(model, threads=1).run(None, feed)
    except ingot.Error as error:
        return f"refused {error}"
    return "agrees" if are_same(found, expected) else "differs"


def main(seeds):
    """Each operator gets that many seeds, spread over its tests."""
    warnings.simplefilter("ignore")
    onnxruntime.set_default_logger_severity(4)
    by_operator = defaultdict(list)
    for name, model, inputs in mutated_nodes.cases():
        if sum(x.size for x in inputs) < 3000 and not any(word in name for word in LEFT_OUT):
            by_operator[model.graph.node[0].op_type].append((name, model, inputs))
    verdict(*by_operator["Abs"][0], 0)  # Loads what each child would have to.
    for cases in by_operator.values():
        for first in range(0, seeds, SEEDS_PER_PROCESS):
            if os.fork() == 0:
                resource.setrlimit(resource.RLIMIT_CPU, (5, 5))
                for seed in range(first, min(first + SEEDS_PER_PROCESS, seeds)):
                    case = cases[seed % len(cases)]
                    print(case[0], seed, verdict(*case, seed), flush=True)
                os._exit(0)
            os.wait()


if __name__ == "__main__":
    main(int(sys.argv[1]))
