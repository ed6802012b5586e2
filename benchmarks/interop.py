"""The execution provider beside ONNX Runtime's own, and the MLIR importer beside IREE's."""

import statistics
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from benchmarks import data, peer_models, peers, redaction, startup
from benchmarks.race import Contestant, Run, Work, race

MINILM = "Xenova/all-MiniLM-L6-v2"
BERT = "google-bert/bert-base-uncased"
RESNET = "microsoft/resnet-50"

Feed = dict[str, peers.Array]


def _start(path: Path, compute: str | None) -> Run:
    import onnxruntime

    from benchmarks.plugin_sessions import open_session

    if compute:
        session = open_session(path, {"compute": compute}, threads=peers.CORES)
    else:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = peers.CORES
        session = onnxruntime.InferenceSession(path, options)
    return lambda feeds: [session.run(None, feed)[0] for feed in feeds]


def _relative_error(exact: peers.Array, result: peers.Array) -> float:
    return float(np.linalg.norm(result - exact) / np.linalg.norm(exact))


def _race(path: Path, works: list[Work], computes: tuple[str, ...], stored: str = "fp32") -> None:
    contestants = [Contestant("CPU provider", stored, partial(_start, path, None))]
    contestants += [Contestant("ingot", each, partial(_start, path, each)) for each in computes]
    race(contestants, works, _relative_error, "L2 error")


def _padded(name: str, texts: list[str], batch: int) -> list[Feed]:
    """Neighbours in length share a batch."""
    tokenizer = Tokenizer.from_file(hf_hub_download(name, "tokenizer.json"))
    tokenizer.enable_padding()
    tokenizer.enable_truncation(256)
    texts = sorted(texts, key=len)
    batches = [tokenizer.encode_batch(texts[at : at + batch]) for at in range(0, len(texts), batch)]
    return [
        {
            key: np.array([getattr(one, field) for one in rows])
            for key, field in peers.FIELDS.items()
        }
        for rows in batches
    ]


def _text_works(name: str, scale: int) -> list[Work]:
    shapes = [
        ("one sentence", data.sentences()[: 10 * scale], 1),
        ("32 sentences", data.sentences()[: 32 * scale], 32),
        ("4 passages", data.passages()[: 4 * scale], 4),
    ]
    return [
        Work(f"{name}: {title} a run", _padded(name, texts, batch), amount=len(texts))
        for title, texts, batch in shapes
    ]


def plugin() -> None:
    computes = ("fp32", "int16")
    _race(Path(hf_hub_download(MINILM, "onnx/model.onnx")), _text_works(MINILM, 8), computes)
    _race(peer_models.exported(BERT, "AutoModel", "eager"), _text_works(BERT, 2), computes)
    images = np.random.default_rng(0).standard_normal((8, 1, 3, 224, 224), np.float32)
    work = Work(f"{RESNET}: one image a run", [{"pixel_values": x} for x in images], unit="images")
    _race(peer_models.exported_for_images(RESNET), [work], computes)


def plugin_filter() -> None:
    tokens = 4096
    folder = redaction.model_folder()
    tokenizer = Tokenizer.from_file(f"{folder}/tokenizer.json")
    ids = np.array([tokenizer.encode(redaction.Texts(folder).document(2 * tokens)).ids[:tokens]])
    feed = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
    work = Work(f"{redaction.NAME}: {tokens} tokens", [feed], unit="tokens", amount=tokens)
    _race(Path(folder, redaction.GRAPH), [work], ("fp32", "int16"), "8-bit")


def importing() -> None:
    """Whole processes; the median of five."""
    models = {
        MINILM: Path(hf_hub_download(MINILM, "onnx/model.onnx")),
        RESNET: peer_models.exported_for_images(RESNET),
    }
    reference = [sys.executable, "-m", "iree.compiler.tools.import_onnx"]
    print(f"\n{'ONNX to MLIR at opset 17':44}{'seconds':>9}{'peak MB':>9}{'x faster':>10}")
    for name, path in models.items():
        commands = {"iree-import-onnx": reference, "ingot export": ["ingot", "export", "-q"]}
        runs: dict[str, list[tuple[float, float]]] = {tool: [] for tool in commands}
        for tool in 5 * list(commands):
            with tempfile.TemporaryDirectory() as folder:
                arguments = [str(path), "--opset-version", "17", "-o", f"{folder}/model.mlir"]
                runs[tool].append(startup.seconds_and_megabytes([*commands[tool], *arguments]))
        medians = {tool: statistics.median_low(each) for tool, each in runs.items()}
        for tool, (seconds, peak) in medians.items():
            ratio = medians["iree-import-onnx"][0] / seconds
            print(f"{name:26}{tool:18}{seconds:9.2f}{peak:9.0f}{ratio:10.1f}", flush=True)
