import os
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ingot._results import Answer, Entity, Label, RankedDocument, Token

_Texts = tuple[str, ...]

class LoadOptions:
    def __init__(
        self, task: str, runtime: str, revision: str, compute: str, threads: int, profile: bool, /
    ) -> None: ...

class EntityOptions:
    def __init__(
        self,
        aggregation: str,
        stride: int | None,
        offsets: str,
        categories: list[str],
        calibration: str | os.PathLike[str] | None,
        /,
    ) -> None: ...

class Model:
    def info(self) -> str: ...
    def details(self) -> dict[str, Any]: ...
    def classify_pairs(
        self, firsts: _Texts, seconds: _Texts, raw_scores: bool, top_k: int | None, /
    ) -> tuple[list[list[Label]], list[int]]: ...
    def embed(
        self,
        inputs: tuple[object, ...],
        prompt_name: str | None,
        dimensions: int | None,
        normalize: bool | None,
        /,
    ) -> tuple[NDArray[np.float32], list[int]]: ...
    def rerank(
        self, query: bytes, documents: _Texts, raw_scores: bool, top_k: int | None, /
    ) -> tuple[list[RankedDocument], list[int]]: ...
    def classify(
        self,
        inputs: tuple[object, ...],
        labels: list[str],
        hypothesis_template: str,
        multi_label: bool,
        raw_scores: bool,
        top_k: int | None,
        /,
    ) -> tuple[list[list[Label]], list[int]]: ...
    def entities(self, texts: _Texts, options: EntityOptions, /) -> list[list[Entity]]: ...
    def redact(self, texts: _Texts, options: EntityOptions, placeholder: str, /) -> list[str]: ...
    def answer(
        self,
        questions: _Texts,
        contexts: _Texts,
        max_answer_length: int | None,
        allow_no_answer: bool,
        stride: int | None,
        offsets: str,
        /,
    ) -> list[Answer]: ...
    def fill_mask(
        self, texts: _Texts, top_k: int | None, /
    ) -> tuple[list[list[list[Token]]], list[int]]: ...
    def tokenize(self, texts: _Texts, /) -> list[list[int]]: ...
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
