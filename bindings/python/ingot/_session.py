"""Raw tensors, in the call shape of onnxruntime.InferenceSession."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from ingot import _core
from ingot._errors import at_least

_ONNX_NAMES = {
    "float32": "float",
    "float64": "double",
    "float4_e2m1fn": "float4e2m1",
    "float8_e8m0fnu": "float8e8m0",
    "sequence": "seq",
}


@dataclass(frozen=True)
class TensorInfo:
    """An input or an output. A size is a number, a name, or None if it has neither."""

    name: str
    type: str
    shape: list[int | str | None]


def _describe(info: _core.TensorInfo) -> TensorInfo:
    kind = f"tensor({_ONNX_NAMES.get(info.dtype, info.dtype.replace('_', ''))})"
    for container in reversed(info.containers):
        kind = f"{_ONNX_NAMES.get(container, container)}({kind})"
    shape = [None if size == "" else size for size in info.shape or []]
    return TensorInfo(info.name, kind, shape)


class Session:
    """Runs an ONNX graph, given as a path or as its bytes. Threads may share it."""

    def __init__(
        self,
        path_or_bytes: str | os.PathLike[str] | bytes,
        compute: str = "fp32",
        threads: int | None = None,
        *,
        optimize: bool = True,
    ) -> None:
        count = at_least(1, "threads", threads) or 0
        source = (
            path_or_bytes if isinstance(path_or_bytes, bytes) else os.path.abspath(path_or_bytes)
        )
        self._reopen = partial(Session, source, compute, threads, optimize=optimize)
        if isinstance(path_or_bytes, bytes):
            self._native = _core.open_bytes(path_or_bytes, compute, count, optimize)
        else:
            self._native = _core.open_file(path_or_bytes, compute, count, optimize)

    def __reduce__(self) -> tuple[object, ...]:
        return self._reopen, ()

    def get_inputs(self) -> list[TensorInfo]:
        return [_describe(info) for info in self._native.inputs()]

    def get_outputs(self) -> list[TensorInfo]:
        return [_describe(info) for info in self._native.outputs()]

    def get_overridable_initializers(self) -> list[TensorInfo]:
        return [_describe(info) for info in self._native.defaulted_inputs()]

    def run(self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any]) -> list[Any]:
        """Returns the outputs that are named, or all of them, with the GIL released.

        A tensor is an array, a sequence is a list, and an empty optional is None.
        """
        return self._native.run(list(output_names or ()), dict(input_feed))

    def plan(self) -> str:
        """The steps that run, a line each."""
        return self._native.plan()

    def rewrites(self) -> dict[str, int]:
        """How often each of the optimiser's rules changed the graph."""
        return self._native.rewrites()
