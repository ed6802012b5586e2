"""Times calls in this process, and whole processes."""

import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

from benchmarks.contest import Player, Turn, Work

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


def seconds_and_megabytes(command: Sequence[str | Path]) -> tuple[float, float]:
    seconds, peak = subprocess.check_output([sys.executable, "-S", "-c", MEASURE, *command]).split()
    return float(seconds), float(peak)


def peak_megabytes(process: int | str = "self") -> float:
    """Since the last call."""
    status = Path(f"/proc/{process}/status").read_text()
    Path(f"/proc/{process}/clear_refs").write_text("5")
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024


def total_seconds(work: Work, calls: Sequence[float]) -> float:
    return sum(calls) if work.amount else len(calls) * statistics.median(calls)


def timed(run: Callable[[Sequence[Any]], Iterable[Any]]) -> Player:
    """`run` gives an output for each input. What it leaves to an iterator is not timed."""

    def play(work: Work) -> Turn:
        calls = [work.inputs] if work.bulk else [[one] for one in work.inputs]
        times: list[float] = []
        outputs: list[Any] = []
        for index, inputs in enumerate(calls):
            start = time.perf_counter()
            results = run(inputs)
            times.append(time.perf_counter() - start)
            if index % work.step == 0:
                outputs += list(results)[:: work.step]
            del results
        return Turn(total_seconds(work, times), outputs, peak_megabytes())

    return play
