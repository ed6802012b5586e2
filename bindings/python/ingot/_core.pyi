import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

class LoadOptions:
    def __init__(
        self, task: str, runtime: str, revision: str, compute: str, threads: int, profile: bool, /
    ) -> None: ...

class Model:
    def info(self) -> str: ...
    def details(self) -> dict[str, Any]: ...
    def run(
        self, method: str, inputs: tuple[object, ...], seconds: tuple[object, ...], options: str, /
    ) -> tuple[list[Any], list[int]]: ...
    def embed(
        self,
        inputs: tuple[object, ...],
        prompt_name: str | None,
        dimensions: int | None,
        normalize: bool | None,
        /,
    ) -> tuple[NDArray[np.float32], list[int]]: ...
    def tokenize(self, texts: tuple[str, ...], /) -> list[list[int]]: ...
    def plan(self) -> str: ...
    def profile(self) -> str: ...

class TensorInfo:
    name: str
    dtype: str
    shape: list[int | str] | None
    containers: list[str]

class TokenizedText:
    ids: list[int]
    offsets: list[tuple[int, int]]

class ModelInput:
    ids: list[int]
    type_ids: list[int]
    truncated: bool

class Tokenizer:
    def split(self, text: str, /) -> TokenizedText: ...
    def encode(self, text: str, pair: str | None, max_tokens: int | None, /) -> ModelInput: ...
    def decode(self, token_id: int, /) -> str: ...

class Session:
    def inputs(self) -> list[TensorInfo]: ...
    def outputs(self) -> list[TensorInfo]: ...
    def defaulted_inputs(self) -> list[TensorInfo]: ...
    def rewrites(self) -> dict[str, int]: ...
    def run(self, names: list[str], inputs: dict[str, Any], /) -> list[Any]: ...
    def plan(self) -> str: ...

class ParameterOptions:
    def __init__(self, least_elements: int, first_input: int | None, scope: str, /) -> None: ...

class MlirOptions:
    def __init__(
        self, propagate_data: bool, expand_functions: bool, parameters: ParameterOptions | None, /
    ) -> None: ...

class ExportOptions:
    def __init__(
        self,
        task: str,
        runtime: str,
        revision: str,
        opset: int | None,
        sizes: dict[str, int],
        data_folder: str | os.PathLike[str],
        overwrite: bool,
        external_data_from: int,
        mlir: MlirOptions,
        /,
    ) -> None: ...

def export(
    name: str, output: str | os.PathLike[str], options: ExportOptions, /
) -> tuple[str, str | None, int, list[Path], list[str]]: ...
def load(name: str, options: LoadOptions, /) -> Model: ...
def download(name: str, options: LoadOptions, folder: str | os.PathLike[str], /) -> Path: ...
def open_file(
    path: str | os.PathLike[str], compute: str, threads: int, optimize: bool, /
) -> Session: ...
def open_bytes(model: bytes, compute: str, threads: int, optimize: bool, /) -> Session: ...
def load_tokenizer(name: str, revision: str, /) -> Tokenizer: ...
def operator_table() -> str: ...
