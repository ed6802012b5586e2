"""The onnx.backend interface. This module, unlike the rest of ingot, needs the package onnx."""

from collections.abc import Mapping, Sequence
from typing import Any

import onnx
from onnx.backend import base

from ingot._errors import UsageError
from ingot._session import Session


class PreparedModel(base.BackendRep):  # type: ignore[misc]
    def __init__(self, session: Session) -> None:
        self.session = session

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes the inputs by name, or in order, or one alone."""
        if kwargs:
            raise UsageError(f"run() takes no options, but was given {', '.join(kwargs)}")
        if not isinstance(inputs, Mapping):
            names = [port.name for port in self.session.get_inputs()]
            values = inputs if isinstance(inputs, Sequence) else [inputs]
            if len(values) > len(names):
                raise UsageError(f"the model takes {len(names)} inputs, not {len(values)}")
            inputs = dict(zip(names, values, strict=False))
        outputs = [port.name for port in self.session.get_outputs()]
        named: type[tuple[Any, ...]] = base.namedtupledict("Outputs", outputs)
        return named(*self.session.run(None, inputs))


def supports_device(device: str) -> bool:
    return device.partition(":")[0] == "CPU"


def prepare(model: onnx.ModelProto, device: str = "CPU", **options: Any) -> PreparedModel:
    """The options are those of Session."""
    if not supports_device(device):
        raise UsageError(f"ingot runs on the CPU, not on {device}")
    return PreparedModel(Session(model.SerializeToString(), **options))


def run_model(
    model: onnx.ModelProto, inputs: Any, device: str = "CPU", **options: Any
) -> tuple[Any, ...]:
    return prepare(model, device, **options).run(inputs)


def run_node(
    node: onnx.NodeProto,
    inputs: Sequence[Any],
    device: str = "CPU",
    outputs_info: object = None,  # Types are deduced, so it is not needed.
    opset_version: int = onnx.defs.onnx_opset_version(),
    **options: Any,
) -> tuple[Any, ...]:
    feed = dict(zip(filter(None, node.input), inputs, strict=True))
    ports = [
        onnx.helper.make_tensor_value_info(
            name, onnx.helper.np_dtype_to_tensor_dtype(array.dtype), array.shape
        )
        for name, array in feed.items()
    ]
    results = [onnx.helper.make_empty_tensor_value_info(name) for name in node.output if name]
    graph = onnx.helper.make_graph([node], "node", ports, results)
    opsets = [onnx.helper.make_opsetid("", opset_version)]
    return run_model(onnx.helper.make_model(graph, opset_imports=opsets), feed, device, **options)
