"""Raw tensors, in the call shape of onnxruntime.InferenceSession."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ingot import _core
from ingot._errors import DataError, at_least


@dataclass(frozen=True)
class TensorInfo:
    """An input or an output. A size is a number, a name, or None if it has neither."""

    name: str
    type: str
    shape: list[int | str | None]


def _describe(info: _core.TensorInfo) -> TensorInfo:
    element = {"float32": "float", "float64": "double"}.get(info.dtype, info.dtype)
    shape = [None if size == "" else size for size in info.shape or []]
    return TensorInfo(info.name, f"tensor({element})", shape)


class Session:
    """Runs an ONNX graph, given as a path or as its bytes. Threads may share it."""

    def __init__(
        self,
        path_or_bytes: str | os.PathLike[str] | bytes,
        compute: str = "fp32",
        threads: int | None = None,
    ) -> None:
        count = at_least(1, "threads", threads) or 0
        if isinstance(path_or_bytes, bytes):
            self._native = _core.open_bytes(path_or_bytes, compute, count)
        else:
            self._native = _core.open_file(path_or_bytes, compute, count)
        self._dtypes = {i.name: i.dtype for i in self._native.inputs() if i.dtype != "unknown"}

    def get_inputs(self) -> list[TensorInfo]:
        return [_describe(info) for info in self._native.inputs()]

    def get_outputs(self) -> list[TensorInfo]:
        return [_describe(info) for info in self._native.outputs()]

    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, ArrayLike]
    ) -> list[NDArray[Any]]:
        """Returns the outputs that are named, or all of them, with the GIL released."""
        arrays = {name: self._as_array(name, value) for name, value in input_feed.items()}
        return self._native.run(list(output_names or ()), arrays)

    def plan(self) -> str:
        """The steps that run, a line each."""
        return self._native.plan()

    def _as_array(self, name: str, value: ArrayLike) -> NDArray[Any]:
        # A list has no type of its own, so it takes the model's.
        dtype = self._dtypes.get(name) if isinstance(value, list) else None
        array = np.asarray(value, dtype, order="C")
        if array.dtype.kind not in "biuf" or not array.dtype.isnative:
            raise DataError(f'the input "{name}" has the unsupported element type {array.dtype}')
        return array
