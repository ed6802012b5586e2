"""From JPEG bytes to labels or an embedding, beside the peers with Pillow in front of them."""

import io
import multiprocessing
import random
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from benchmarks import peer_models, peers
from benchmarks.peers import Array
from benchmarks.race import Contestant, Run, Work, race
from benchmarks.text_tasks import EVERY_PEER, cosine_distance

SIDE = 224
BEST = 5


@dataclass(frozen=True)
class Task:
    model: str
    classifies: bool
    # How many images a round of bulk work has.
    images: int


TASKS = [
    Task("microsoft/resnet-50", True, 48),
    Task("facebook/dinov2-small", False, 40),
    Task("google/vit-base-patch16-224", True, 12),
]


def photographs(count: int) -> list[bytes]:
    """Parts of scikit-learn's two photographs, at ImageNet's usual size and quality."""
    from sklearn.datasets import load_sample_images

    originals = [Image.fromarray(pixels) for pixels in load_sample_images().images]
    chance = random.Random(0)
    files = []
    for index in range(count):
        original = originals[index % len(originals)]
        height = chance.uniform(0.5, 1) * original.height
        left = chance.uniform(0, original.width - height * 4 / 3)
        top = chance.uniform(0, original.height - height)
        file = io.BytesIO()
        box = (left, top, left + height * 4 / 3, top + height)
        original.resize((500, 375), box=box).save(file, "JPEG", quality=90)
        files.append(file.getvalue())
    return files


def _export(task: Task, attention: str, path: Path) -> None:
    """For one image of a fixed size, which both peers run fastest."""
    import torch
    import transformers

    kind = (
        transformers.AutoModelForImageClassification if task.classifies else transformers.AutoModel
    )
    model = kind.from_pretrained(task.model, attn_implementation=attention)

    class Wrapper(torch.nn.Module):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.model = model

        def forward(self, pixels: torch.Tensor) -> torch.Tensor:
            return self.model(pixels)["logits" if task.classifies else "pooler_output"]

    example = (torch.zeros(1, 3, SIDE, SIDE),)
    torch.onnx.export(
        Wrapper().eval(), example, path, input_names=["pixels"], opset_version=17, dynamo=False
    )


def _prepare(task: Task, runtime: str, bulk: bool) -> tuple[Path, dict[str, Any]]:
    import transformers
    from onnxruntime.transformers.optimizer import optimize_model

    import ingot

    ingot.load(task.model)
    config = transformers.AutoConfig.from_pretrained(task.model)
    heads = getattr(config, "num_attention_heads", 0)
    attention = "sdpa" if heads and runtime == "OpenVINO" and bulk else "eager"
    path = peer_models.made(task.model, f"{attention}.onnx", partial(_export, task, attention))

    def optimize(target: Path, source: Path = path) -> None:
        model = optimize_model(str(source), "vit", heads, config.hidden_size)
        model.save_model_to_file(str(target))

    if heads and runtime == "ONNX Runtime":
        path = peer_models.made(task.model, "optimized.onnx", optimize)
    return path, transformers.AutoProcessor.from_pretrained(task.model).to_dict()


def _pixels(settings: dict[str, Any], file: bytes) -> Array:
    """What transformers' processor gives, with nothing but the work itself."""
    image = Image.open(io.BytesIO(file))
    width = height = SIDE
    if edge := settings["size"].get("shortest_edge"):
        edge = int(edge / settings.get("crop_pct", 1))
        width, height = (edge * side // min(image.size) for side in image.size)
    left, top = (width - SIDE) // 2, (height - SIDE) // 2
    resized = np.asarray(image.resize((width, height), settings["resample"]))
    pixels = resized[top : top + SIDE, left : left + SIDE].transpose(2, 0, 1).astype("f4", "C")
    pixels -= 255 * np.array(settings["image_mean"], "f4")[:, None, None]
    pixels *= 1 / (255 * np.array(settings["image_std"], "f4")[:, None, None])
    return pixels[None]


def _start_peer(
    task: Task, runtime: str, precision: str, bulk: bool, path: Path, settings: dict[str, Any]
) -> Run:
    _, infer = peers.RUNTIMES[runtime](path, precision, bulk)
    streams = ThreadPoolExecutor(peers.CORES)

    def one(file: bytes) -> Array:
        output: Array = infer({"pixels": _pixels(settings, file)})[0].copy()
        if not task.classifies:
            return output
        shares: Array = np.exp(output - output.max())
        return np.sort(shares / shares.sum())[: -BEST - 1 : -1]

    return lambda files: list((streams.map if bulk else map)(one, files))


def _start_ingot(task: Task) -> Run:
    import ingot

    model = ingot.load(task.model)

    def classify(files: Sequence[bytes]) -> list[Array]:
        results = model.classify(files, top_k=BEST)
        return [np.array([label["score"] for label in labels]) for labels in results]

    return classify if task.classifies else model.embed


def _score_error(a: Array, b: Array) -> float:
    return float(np.abs(a - b).max())


def compare(task: Task, bulk: bool) -> None:
    has_bf16 = "avx512_bf16" in Path("/proc/cpuinfo").read_text()
    rivals = EVERY_PEER[: 3 if has_bf16 else 2]
    # Exporting and compiling happen elsewhere, so that they count in nobody's memory.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as workshop:
        files = [workshop.submit(_prepare, task, runtime, bulk).result() for runtime, _ in rivals]
    contestants = [
        Contestant(*rival, partial(_start_peer, task, *rival, bulk, *file))
        for rival, file in zip(rivals, files, strict=True)
    ] + [Contestant("ingot", "int16", partial(_start_ingot, task))]
    title = f"{task.model}: {'images in bulk' if bulk else 'one image'}"
    work = Work(title, photographs(task.images if bulk else task.images // 2), bulk, "images")
    error = (_score_error, "worst score") if task.classifies else (cosine_distance, "worst 1-cos")
    race(contestants, [work], *error)


def run() -> None:
    for task in TASKS:
        for bulk in [True, False]:
            compare(task, bulk)
