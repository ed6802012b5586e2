"""Runs Hugging Face and ONNX models on a CPU."""

from ingot._errors import DataError, Error, RunError, UsageError, WriteError
from ingot._model import Model, load
from ingot._session import Session, TensorInfo
from ingot._tokenizer import Tokenizer

__all__ = [
    "DataError",
    "Error",
    "Model",
    "RunError",
    "Session",
    "TensorInfo",
    "Tokenizer",
    "UsageError",
    "WriteError",
    "load",
]
