"""The rival runtimes at their best settings, from text to the model's output."""

import importlib
import os
import site
import sysconfig
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmarks.store import overlay

CORES = len(os.sched_getaffinity(0))
TOKENS_PER_BATCH = 512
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


def import_ctranslate2() -> Any:
    site.addsitedir(sysconfig.get_path("purelib", vars={"base": overlay("ctranslate2")}))
    return importlib.import_module("ctranslate2")


def ctranslate2(path: Path, precision: str, bulk: bool) -> tuple[list[str], Infer]:
    """It has encoders, but none of their heads."""
    library = import_ctranslate2()
    encoder = library.Encoder(
        str(path),
        compute_type={"fp32": "float32", "int8": "int8"}[precision],
        inter_threads=CORES if bulk else 1,
        intra_threads=1 if bulk else CORES,
    )

    def infer(feed: dict[str, Array]) -> Array:
        arrays = [feed["input_ids"].astype("i4"), feed["attention_mask"].sum(1, "i4")]
        output = encoder.forward_batch(*map(library.StorageView.from_array, arrays))
        return np.array(output.last_hidden_state)

    return ["input_ids", "attention_mask"], infer


RUNTIMES: dict[str, Callable[[Path, str, bool], tuple[list[str], Infer]]] = {
    "ONNX Runtime": onnxruntime,
    "OpenVINO": openvino,
    "CTranslate2": ctranslate2,
    # For one short query in int8, its threads can cost more than they give.
    "CTranslate2, 1 thread": lambda path, precision, _: ctranslate2(path, precision, bulk=True),
}


def runs_here(precision: str) -> bool:
    return precision != "bf16" or "avx512_bf16" in Path("/proc/cpuinfo").read_text()


def _batches(lengths: list[int], tokens_per_batch: int, streams: int) -> Iterator[list[int]]:
    """The last batches are smaller, so that the streams end together."""
    order = sorted(range(len(lengths)), key=lambda index: -lengths[index])
    first, tokens_left = 0, sum(lengths)
    while first < len(order):
        tokens = min(tokens_per_batch, max(tokens_left / streams, tokens_per_batch / 8))
        batch = order[first : first + max(1, round(tokens / lengths[order[first]]))]
        yield batch
        first += len(batch)
        tokens_left -= sum(lengths[index] for index in batch)


class Pipeline:
    """In bulk: texts sorted by length, in small batches, on a single-threaded stream per core."""

    def __init__(
        self,
        tokenizer: Any,
        inputs: list[str],
        infer: Infer,
        tokens_per_batch: int = TOKENS_PER_BATCH,
        bulk: bool = True,
    ) -> None:
        self._tokenizer, self._inputs, self._infer = tokenizer, inputs, infer
        self._stream_count = CORES if bulk else 1
        self._streams = ThreadPoolExecutor(self._stream_count)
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
            batches = _batches(lengths, self._tokens_per_batch, self._stream_count)
            list(self._streams.map(run, batches))
        return [results[index] for index in range(len(texts))]
