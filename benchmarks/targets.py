"""The speed targets: ratios of ingot's rate to the best peer's."""

from dataclasses import dataclass

from benchmarks.contest import COMMAND_LINE, HTTP, PLUGIN, PYTHON

ANY = "any"
ONE_THREAD = "one thread"


@dataclass(frozen=True)
class Target:
    title: str
    # The precisions that are compared.
    ours: str
    theirs: str
    # For each reading, and for their geometric mean.
    least: float | None = None
    mean: float | None = None
    interface: str = ANY
    # If set, the peers' best rate on any row that matches it stands for theirs on each.
    best_of: str = ""


BULK = Target("Bulk text", "int16", "fp32", least=2, mean=2.3)
INT8 = Target("Bulk text in int8, to int8", "int8", "int8", mean=1.3)
INT8_TO_BF16 = Target("Bulk text in int8, to bf16", "int8", "bf16", mean=2)
SMALL_QUERY = Target("One short query, MiniLM", "int16", "fp32", 3)
BASE_QUERY = Target("One short query, BERT-base", "int16", "fp32", 2)
LONG = Target("ModernBERT at 8,192 tokens", "int16", "fp32", 3)
FILTER_SENTENCE = Target("Privacy filter, one sentence", "int16", "8-bit", 1.5)
FILTER_512 = Target("Privacy filter, 512 tokens", "int16", "8-bit", 2.5)
FILTER_BULK = Target("Privacy filter in bulk", "int16", "8-bit", 3, best_of="redact-*")
FILTER_INT8 = Target("Privacy filter in bulk, int8", "int8", "8-bit", 4, best_of="redact-*")
FILTER_CHECKPOINT = Target("Privacy filter's checkpoint", "int16", "fp32", 10)
FILTER_PLUGIN = Target("Privacy filter in the plugin", "int16", "8-bit", 5)
IMAGES = Target("Images", "int16", "fp32", 2)
RAW = Target("Raw ONNX in fp32", "fp32", ANY, 1, interface=PYTHON)
PLUGIN_FP32 = Target("The plugin in fp32", "fp32", "fp32", 1.2, interface=PLUGIN)
PLUGIN_INT16 = Target("The plugin in int16", "int16", "fp32", 2, interface=PLUGIN)
AVX2 = Target("AVX2 only", "int16", "fp32", 1.5)
FIRST_LOAD = Target("First load, to OpenVINO's compile", "int16", "fp32", 1)
THREADS = Target("All threads, to one", "int16", ONE_THREAD, 1.9, interface=PYTHON)
SERVING = Target("Serving, to infinity-emb's fp32", "int16", "fp32", 3, interface=HTTP)
SERVING_INT8 = Target("Serving in int8, to its fastest", "int8", ANY, 3, interface=HTTP)
START = Target("New process to first answer", "int16", ANY, 10, interface=COMMAND_LINE)
TOKENIZING = Target("Tokenising", "exact", ANY, 5)
IMPORTING = Target("ONNX to MLIR", "exact", ANY, 5)

ALL = [value for value in list(globals().values()) if isinstance(value, Target)]

# Each of these rows has twice the tokens of the last. Memory that is linear in them grows twice as
# much in the second step as in the first, and quadratic memory four times.
MEMORY_ROWS = ("modernbert-2048", "modernbert-4096", "modernbert-8192")
MOST_MEMORY_GROWTH = 2.5
