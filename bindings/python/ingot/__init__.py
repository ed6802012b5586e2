"""Runs Hugging Face and ONNX models on a CPU."""

from ingot._errors import (
    DataError,
    Error,
    InputError,
    RunError,
    TruncationWarning,
    UsageError,
    WriteError,
)
from ingot._export import Exported, Parameters, export
from ingot._model import Model, download, load
from ingot._results import Answer, Entity, Label, RankedDocument, Token
from ingot._session import Session, TensorInfo
from ingot._tokenizer import Tokenizer

__all__ = [
    "Answer",
    "DataError",
    "Entity",
    "Error",
    "Exported",
    "InputError",
    "Label",
    "Model",
    "Parameters",
    "RankedDocument",
    "RunError",
    "Session",
    "TensorInfo",
    "Token",
    "Tokenizer",
    "TruncationWarning",
    "UsageError",
    "WriteError",
    "download",
    "export",
    "load",
]
