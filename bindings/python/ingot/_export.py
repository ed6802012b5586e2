"""Ways out of ingot: ONNX and Torch-MLIR files."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

from ingot import _core
from ingot._model import _name_of


class Parameters(NamedTuple):
    """Which values leave the text of a module, for `<stem>_params.safetensors`."""

    least_elements: int = 100
    # The inputs from this index on too. The file has no data for them.
    first_input: int | None = None
    scope: str = "model"


class Exported(NamedTuple):
    # The path of the ONNX file in the model, or "checkpoint".
    source: str
    task: str | None
    opset: int
    files: list[Path]
    notes: list[str]


def export(
    name: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    task: str | None = None,
    runtime: str | None = "auto",
    revision: str | None = None,
    opset: int | None = None,
    sizes: Mapping[str, int] | None = None,
    data_folder: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    external_data_from: int = 100 << 20,
    propagate_data: bool = True,
    expand_functions: bool = False,
    parameters: Parameters | None = None,
) -> Exported:
    """Writes a hub model, a folder or an ONNX file as `output`, an .onnx or an .mlir file.

    The last three keywords are for MLIR. `sizes` pins axes, such as "batch_size".
    """
    outside = _core.ParameterOptions(*parameters) if parameters else None
    options = _core.ExportOptions(
        task or "",
        runtime or "",
        revision or "",
        opset,
        dict(sizes or {}),
        data_folder or "",
        overwrite,
        external_data_from,
        _core.MlirOptions(propagate_data, expand_functions, outside),
    )
    return Exported(*_core.export(_name_of(name), output, options))
