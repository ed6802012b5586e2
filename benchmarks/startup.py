"""Starting, with the model on disk: a first load that compiles it, and a new process after that."""

import os
import sys
import tempfile
import time
from pathlib import Path

from huggingface_hub import hf_hub_download

from benchmarks import interfaces, peer_models, processes
from benchmarks.contest import PYTHON, Contest, Contestant, Player, Turn, Work
from benchmarks.models import MINILM, MINILM_EXPORT, Model
from benchmarks.results import OURS
from benchmarks.timing import peak_megabytes

TEXT = "A first sentence."
RUNS = 5

PEER_SCRIPT = """
import sys, numpy, onnxruntime, tokenizers
tokenizer = tokenizers.Tokenizer.from_file(sys.argv[2])
tokenizer.no_padding()
ids = numpy.array([tokenizer.encode(sys.argv[3]).ids])
feed = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
print(onnxruntime.InferenceSession(sys.argv[1]).run(None, feed)[0][0].mean(0))
"""
OUR_SCRIPT = "import sys, ingot; print(ingot.load(sys.argv[1]).embed(sys.argv[2]))"


def first_vector() -> Contest:
    interfaces.contestants(MINILM, [(PYTHON, "int16")])
    files = [hf_hub_download(MINILM_EXPORT, file) for file in ("onnx/model.onnx", "tokenizer.json")]
    peer = [sys.executable, "-c", PEER_SCRIPT, *files, TEXT]
    ours = [sys.executable, "-c", OUR_SCRIPT, MINILM.name, TEXT]
    contestants = [
        processes.contestant("ONNX Runtime", "fp32", peer, interface=PYTHON),
        processes.contestant(OURS, "int16", ours, interface=PYTHON),
        processes.contestant(OURS, "int16", ["ingot", "run", "-q", MINILM.name, "--text", TEXT]),
    ]
    return Contest(contestants, Work(range(RUNS), unit="runs"))


def _start_compiling(export: Path) -> Player:
    """Only the compile is timed, not the reading of the export."""
    import openvino

    core = openvino.Core()

    def play(work: Work) -> Turn:
        graph = core.read_model(export)
        start = time.perf_counter()
        _compiled = core.compile_model(graph, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
        return Turn(time.perf_counter() - start, [], peak_megabytes())

    return play


def _start_loading(model: Model) -> Player:
    import ingot

    def play(work: Work) -> Turn:
        with tempfile.TemporaryDirectory() as cache:
            os.environ["INGOT_CACHE"] = cache
            start = time.perf_counter()
            _loaded = ingot.load(model.source(), model.task)
            return Turn(time.perf_counter() - start, [], peak_megabytes())

    return play


def first_load(model: Model) -> Contest:
    if model.task.startswith("image"):
        export = peer_models.for_images(model, "OpenVINO", bulk=True)
    else:
        export = peer_models.FOR_TEXT["OpenVINO"](model, "fp32", True)
    contestants = [
        Contestant("OpenVINO", "fp32", _start_compiling, (export,)),
        Contestant(OURS, "int16", _start_loading, (model,)),
    ]
    return Contest(contestants, Work(range(1), unit="loads"))
