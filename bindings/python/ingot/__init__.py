"""Runs Hugging Face and ONNX models on a CPU."""

import importlib
from types import ModuleType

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
from ingot._plugin import plugin_path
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
    "plugin_path",
]


def __getattr__(name: str) -> ModuleType:
    # These import packages that ingot does not otherwise need.
    if name in ("backend", "compat", "ray"):
        return importlib.import_module(f"ingot.{name}")
    raise AttributeError(f"module 'ingot' has no attribute {name!r}")
