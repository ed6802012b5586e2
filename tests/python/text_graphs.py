"""Small ONNX models from ONNX's own text syntax, and ONNX's node tests."""

from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

NODE_TESTS = sorted((Path(onnx.__file__).parent / "backend/test/data/node").iterdir())


def parse(text, opset=17, domains=(), **initializers):
    imports = ", ".join([f'"": {opset}', *(f'"{domain}": 1' for domain in domains)])
    model = onnx.parser.parse_model(f"<ir_version: 10, opset_import: [{imports}]>\n{text}")
    for name, array in initializers.items():
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(array), name))
    return model


def stored_tensors(case, role):
    folder = case / "test_data_set_0"
    files = [folder / f"{role}_{i}.pb" for i in range(len(list(folder.glob(f"{role}_*.pb"))))]
    return [numpy_helper.to_array(onnx.load_tensor(file)) for file in files]


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)
