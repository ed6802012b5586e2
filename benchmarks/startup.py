"""From a new process to the first vector, with the model already on disk."""

import statistics
import subprocess
import sys

from huggingface_hub import hf_hub_download

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
EXPORT = "Xenova/all-MiniLM-L6-v2"
TEXT = "A first sentence."
RUNS = 15

PEER = """
import sys, numpy, onnxruntime, tokenizers
tokenizer = tokenizers.Tokenizer.from_file(sys.argv[2])
tokenizer.no_padding()
ids = numpy.array([tokenizer.encode(sys.argv[3]).ids])
feed = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
print(onnxruntime.InferenceSession(sys.argv[1]).run(None, feed)[0][0].mean(0))
"""
OURS = "import sys, ingot; print(ingot.load(sys.argv[1]).embed(sys.argv[2]))"
# A child inherits its parent's peak memory, so a parent with almost none has to start it.
MEASURE = """
import os, sys, time
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
start = time.perf_counter()
child = os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet)
_, status, usage = os.wait4(child, 0)
print(time.perf_counter() - start, usage.ru_maxrss / 1024)
sys.exit(status != 0)
"""


def seconds_and_megabytes(command: list[str]) -> tuple[float, float]:
    seconds, peak = subprocess.check_output([sys.executable, "-S", "-c", MEASURE, *command]).split()
    return float(seconds), float(peak)


def run() -> None:
    files = [hf_hub_download(EXPORT, file) for file in ("onnx/model.onnx", "tokenizer.json")]
    commands = {
        "Python, ONNX Runtime": [sys.executable, "-c", PEER, *files, TEXT],
        "Python, ingot": [sys.executable, "-c", OURS, MODEL, TEXT],
        "ingot run": ["ingot", "run", "-q", MODEL, "--text", TEXT],
    }
    rounds = [[seconds_and_megabytes(each) for each in commands.values()] for _ in range(RUNS + 1)]
    medians = [statistics.median_low(runs) for runs in zip(*rounds[1:], strict=True)]
    print(f"\n{MODEL}: new process to first vector")
    print(f"{'':22}{'ms':>10}{'peak MB':>9}{'x faster':>10}")
    for name, (seconds, peak) in zip(commands, medians, strict=True):
        print(f"{name:22}{seconds * 1e3:10.1f}{peak:9.0f}{medians[0][0] / seconds:10.1f}")
