"""Whole processes as contestants."""

import statistics
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from benchmarks.contest import COMMAND_LINE, Contestant, Player, Turn, Work
from benchmarks.timing import seconds_and_megabytes, total_seconds

# In an argument, this stands for a folder that is new in each run.
FOLDER = "<folder>"

# Gives a run's output from what it left in its folder.
Read = Callable[[Path], Any]


def _start(command: Sequence[str], read: Read | None) -> Player:
    def play(work: Work) -> Turn:
        runs, outputs = [], []
        for _ in work.inputs:
            with tempfile.TemporaryDirectory() as folder:
                runs.append(seconds_and_megabytes([a.replace(FOLDER, folder) for a in command]))
                outputs.append(read(Path(folder)) if read else None)
        times, peaks = zip(*runs, strict=True)
        return Turn(total_seconds(work, times), outputs, statistics.median(peaks))

    return play


def contestant(
    runtime: str,
    precision: str,
    command: Sequence[object],
    read: Read | None = None,
    interface: str = COMMAND_LINE,
) -> Contestant:
    """It runs the command once for each input, whatever that is."""
    return Contestant(runtime, precision, _start, (tuple(map(str, command)), read), interface)
