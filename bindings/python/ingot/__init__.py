"""Runs Hugging Face and ONNX models on a CPU."""

from ingot._errors import DataError, Error, RunError, UsageError, WriteError
from ingot._model import Model, load
from ingot._session import Session, TensorInfo

__all__ = [
    "DataError",
    "Error",
    "Model",
    "RunError",
    "Session",
    "TensorInfo",
    "UsageError",
    "WriteError",
    "load",
]
