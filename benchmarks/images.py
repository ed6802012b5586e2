"""From JPEG bytes to labels or an embedding, beside the peers with Pillow in front of them."""

import io
import json
import random
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from benchmarks import costs, exports, interfaces, peer_models, peers
from benchmarks.contest import Contest, Contestant, Player, Variables, Work
from benchmarks.exports import IMAGE_SIDE as SIDE
from benchmarks.models import Model
from benchmarks.peers import Array
from benchmarks.tasks import TASKS
from benchmarks.texts import BULK_SECONDS, SINGLE_SECONDS, Rival
from benchmarks.timing import timed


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


def _start_peer(model: Model, rival: Rival, bulk: bool, path: Path, processor: str) -> Player:
    _, infer = peers.RUNTIMES[rival[0]](path, rival[1], bulk)
    settings, streams = json.loads(processor), ThreadPoolExecutor(peers.CORES)

    def one(file: bytes) -> Any:
        return TASKS[model.task].theirs(infer({"pixels": _pixels(settings, file)})[0], None)

    return timed(lambda files: list((streams.map if bulk else map)(one, files)))


def contest(
    model: Model,
    rivals: Sequence[Rival],
    entries: Sequence[interfaces.Entry],
    bulk: bool = True,
    variables: Variables = (),
) -> Contest:
    import transformers

    processor = transformers.AutoProcessor.from_pretrained(model.source()).to_json_string()
    contestants = [
        Contestant(*rival, _start_peer, (model, rival, bulk, path, processor))
        for rival in rivals
        if peers.runs_here(rival[1])
        for path in [peer_models.for_images(model, rival[0], bulk)]
    ]
    contestants += interfaces.contestants(model, entries)
    blank = {"pixels": np.zeros((1, 3, SIDE, SIDE), np.float32)}
    cost = costs.of_graph(exports.image_model(model, "eager"), blank)
    seconds = BULK_SECONDS if bulk else SINGLE_SECONDS
    count = peers.CORES * max(2, round(cost.fitting(seconds) / peers.CORES))
    return Contest(
        [replace(contestant, variables=variables) for contestant in contestants],
        Work(photographs(count), bulk, "images"),
        TASKS[model.task].error,
        cost=cost.times(count, bulk),
        profile=partial(interfaces.profile, model, entries[0][1]),
    )
