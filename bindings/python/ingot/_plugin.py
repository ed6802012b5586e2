"""The execution provider for ONNX Runtime."""

from pathlib import Path


def plugin_path() -> str:
    """The library to register with ONNX Runtime, which then offers "IngotExecutionProvider"."""
    return str(Path(__file__).with_name("libingot_onnxruntime.so"))
