"""ONNX Runtime and OpenVINO at their best settings, from text to the model's output."""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

CORES = len(os.sched_getaffinity(0))
FIELDS = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}

Array = NDArray[Any]
Infer = Callable[[dict[str, Array]], Array]


def onnxruntime(path: Path, precision: str, bulk: bool) -> tuple[list[str], Infer]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1 if bulk else CORES
    session = onnxruntime.InferenceSession(path, options)
    return [port.name for port in session.get_inputs()], lambda feed: session.run(None, feed)[0]


def openvino(path: Path, precision: str, bulk: bool) -> tuple[list[str], Infer]:
    import openvino

    settings = {"NUM_STREAMS": CORES if bulk else 1, "INFERENCE_NUM_THREADS": CORES}
    # For int8, the layers that stay in float get the CPU's fastest.
    hint = {"fp32": "f32", "bf16": "bf16"}.get(precision)
    model = openvino.compile_model(
        path, "CPU", settings | ({"INFERENCE_PRECISION_HINT": hint} if hint else {})
    )
    local = threading.local()

    def infer(feed: dict[str, Array]) -> Array:
        if not hasattr(local, "request"):
            local.request = model.create_infer_request()
        if bulk:
            local.request.start_async(feed, share_inputs=True)
            local.request.wait()
        else:
            local.request.infer(feed, share_inputs=True, share_outputs=True)
        output: Array = local.request.get_output_tensor().data
        return output

    return [port.any_name for port in model.inputs], infer


RUNTIMES = {"ONNX Runtime": onnxruntime, "OpenVINO": openvino}


def _batches(lengths: list[int], tokens_per_batch: int) -> Iterator[list[int]]:
    order = sorted(range(len(lengths)), key=lambda index: -lengths[index])
    while order:
        count = max(1, round(tokens_per_batch / lengths[order[0]]))
        yield order[:count]
        order = order[count:]


class Pipeline:
    """In bulk: texts sorted by length, in small batches, on a single-threaded stream per core."""

    def __init__(
        self,
        tokenizer: Any,
        inputs: list[str],
        infer: Infer,
        tokens_per_batch: int = 512,
        bulk: bool = True,
    ) -> None:
        self._tokenizer, self._inputs, self._infer = tokenizer, inputs, infer
        self._streams = ThreadPoolExecutor(CORES if bulk else 1)
        self._tokens_per_batch = tokens_per_batch

    def __call__(self, texts: Sequence[Any], finish: Callable[[Array, Any], Array]) -> list[Array]:
        """`finish` turns one text's unpadded output and its encoding into its result."""
        if len(texts) == 1 and isinstance(texts[0], str):
            encodings = [self._tokenizer.encode(texts[0])]
        else:
            encodings = self._tokenizer.encode_batch(texts)
        results: dict[int, Array] = {}

        def run(batch: list[int]) -> None:
            shape = (len(batch), len(encodings[batch[0]]))
            feed = {name: np.zeros(shape, np.int64) for name in self._inputs}
            for row, index in enumerate(batch):
                for name, array in feed.items():
                    array[row, : len(encodings[index])] = getattr(encodings[index], FIELDS[name])
            for output, index in zip(self._infer(feed), batch, strict=True):
                unpadded = output[: len(encodings[index])] if output.ndim == 2 else output
                results[index] = finish(unpadded, encodings[index])

        if len(texts) == 1:
            run([0])
        else:
            lengths = [len(encoding) for encoding in encodings]
            list(self._streams.map(run, _batches(lengths, self._tokens_per_batch)))
        return [results[index] for index in range(len(texts))]
