"""ingot on a model's task, through each interface that users call."""

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import serving
from benchmarks.contest import COMMAND_LINE, HTTP, PYTHON, Contestant, Player, Turn, Work
from benchmarks.models import Model
from benchmarks.results import OURS
from benchmarks.targets import ONE_THREAD
from benchmarks.tasks import TASKS
from benchmarks.timing import seconds_and_megabytes, timed

# An interface, or ONE_THREAD, and a `compute`.
Entry = tuple[str, str]


def _start_python(model: Model, compute: str, threads: int | None = None) -> Player:
    import ingot

    task = TASKS[model.task]
    loaded = ingot.load(model.source(), model.task, compute=compute, threads=threads)
    return timed(lambda inputs: map(task.ours, task.call(loaded, inputs)))


def _write(inputs: Sequence[Any], folder: Path) -> Path:
    """Images as a folder; texts, or questions with their texts, as JSON Lines."""
    if isinstance(inputs[0], bytes):
        for index, file in enumerate(inputs):
            (folder / f"{index:06}.jpg").write_bytes(file)
        return folder
    rows = [
        {"text": one} if isinstance(one, str) else {"question": one[0], "text": one[1]}
        for one in inputs
    ]
    path = folder / "inputs.jsonl"
    path.write_text("".join(f"{json.dumps(row, ensure_ascii=False)}\n" for row in rows), "utf-8")
    return path


def _start_command_line(model: Model, compute: str) -> Player:
    """The whole process is timed, from its start to the written file."""
    task = TASKS[model.task]
    command = ["ingot", "run", model.source(), "-q", f"--task={model.task}", f"--compute={compute}"]

    def play(work: Work) -> Turn:
        with tempfile.TemporaryDirectory() as given, tempfile.TemporaryDirectory() as written:
            output = Path(written, "results.jsonl" if task.in_line else "results.npy")
            files = [f"--file={_write(work.inputs, Path(given))}", f"--output={output}"]
            seconds, megabytes = seconds_and_megabytes([*command, *task.options, *files])
            if task.in_line:
                lines = output.read_bytes().splitlines()
                results = [task.in_line(json.loads(line)) for line in lines]
            else:
                results = list(np.load(output))
        return Turn(seconds, [task.ours(each) for each in results[:: work.step]], megabytes)

    return play


def _start_server(model: Model, compute: str) -> Player:
    options = [f"--task={model.task}", f"--compute={compute}"]
    return serving.start(["ingot", "serve", f"m={model.source()}", *options], TASKS[model.task])


_STARTS = {PYTHON: _start_python, COMMAND_LINE: _start_command_line, HTTP: _start_server}


def contestants(model: Model, entries: Sequence[Entry]) -> list[Contestant]:
    """Also compiles the model, so that no contestant's time or memory includes that."""
    import ingot

    for compute in {compute for _, compute in entries}:
        ingot.load(model.source(), model.task, compute=compute)
    return [
        Contestant(f"{OURS} {compute}", ONE_THREAD, _start_python, (model, compute, 1))
        if interface == ONE_THREAD
        else Contestant(OURS, compute, _STARTS[interface], (model, compute), interface)
        for interface, compute in entries
    ]


def profile(model: Model, compute: str, work: Work) -> str:
    import ingot

    loaded = ingot.load(model.source(), model.task, compute=compute, profile=True)
    timed(lambda inputs: TASKS[model.task].call(loaded, inputs))(work)
    return "\n".join([*loaded.info.get("notes", []), loaded.profile()])
