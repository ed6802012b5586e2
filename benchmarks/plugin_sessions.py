"""ONNX Runtime sessions with ingot's execution provider, for benchmarks and tests."""

import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import onnxruntime

PROVIDER = "IngotExecutionProvider"


@functools.cache
def devices() -> list[Any]:
    import ingot

    onnxruntime.register_execution_provider_library("ingot", ingot.plugin_path())
    return [device for device in onnxruntime.get_ep_devices() if device.ep_name == PROVIDER]


def session_options(
    options: Mapping[str, str] | None = None,
    config: Mapping[str, str] | None = None,
    *,
    alone: bool = True,
    optimise: bool = True,
    threads: int = 0,
) -> Any:
    """With `alone`, a node that the provider does not take is an error."""
    settings = onnxruntime.SessionOptions()
    settings.add_provider_for_devices(devices(), dict(options or {}))
    settings.intra_op_num_threads = threads
    settings.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    settings.add_session_config_entry("session.disable_cpu_ep_fallback", str(int(alone)))
    for key, value in (config or {}).items():
        settings.add_session_config_entry(key, value)
    if not optimise:
        settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return settings


def open_session(model: Path | bytes, *arguments: Any, **keywords: Any) -> Any:
    """Python would otherwise answer a failure by running on the CPU provider."""
    settings = session_options(*arguments, **keywords)
    return onnxruntime.InferenceSession(model, settings, enable_fallback=False)


def partitions(session: Any) -> list[list[str]]:
    """The sorted operators of each partition that the provider took."""
    return sorted(
        sorted(node.op_type for node in part.get_nodes())
        for part in session.get_provider_graph_assignment_info()
        if part.ep_name == PROVIDER
    )
