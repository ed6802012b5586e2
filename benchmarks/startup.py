"""From a new process to the first vector, with the model already on disk."""

import statistics
import subprocess
import sys
import time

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
PEAK = """
import os, sys
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
print(os.wait4(os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet), 0)[2][2])
"""


def _seconds(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def run() -> None:
    files = [hf_hub_download(EXPORT, file) for file in ("onnx/model.onnx", "tokenizer.json")]
    commands = {
        "Python, ONNX Runtime": [sys.executable, "-c", PEER, *files, TEXT],
        "Python, ingot": [sys.executable, "-c", OURS, MODEL, TEXT],
        "ingot run": ["ingot", "run", MODEL, "--text", TEXT],
    }
    rounds = [[_seconds(command) for command in commands.values()] for _ in range(RUNS + 1)][1:]
    medians = [statistics.median(times) for times in zip(*rounds, strict=True)]
    print(
        f"\n{MODEL}: new process to first vector\n{'':22}{'ms':>10}{'peak MB':>9}{'x faster':>10}"
    )
    for (name, command), median in zip(commands.items(), medians, strict=True):
        kilobytes = int(subprocess.check_output([sys.executable, "-S", "-c", PEAK, *command]))
        print(f"{name:22}{median * 1e3:10.1f}{kilobytes / 1024:9.0f}{medians[0] / median:10.1f}")
