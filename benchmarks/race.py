"""Runs contestants in processes of their own, taking turns, and prints how they compare."""

import multiprocessing
import re
import statistics
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

ROUNDS = 3

Run = Callable[[Sequence[Any]], Any]


@dataclass(frozen=True)
class Contestant:
    runtime: str
    precision: str
    # Called in the contestant's process, so it must be picklable.
    start: Callable[[], Run]


@dataclass(frozen=True)
class Work:
    title: str
    inputs: Sequence[Any]
    # If not, each input is a call of its own. The median call then counts, unless `amount` is set.
    bulk: bool = True
    unit: str = "texts"
    # What the inputs amount to, if not their number.
    amount: int | None = None


@dataclass
class Result:
    rates: list[float] = field(default_factory=list)
    outputs: Any = None
    megabytes: float = 0

    @property
    def rate(self) -> float:
        return max(self.rates)


_started: list[Run] = []


def peak_megabytes(status: str) -> float:
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024


def _start(contestant: Contestant) -> None:
    _started.append(contestant.start())


def _take_turn(work: Work) -> tuple[float, Any, float]:
    calls = [work.inputs] if work.bulk else [[one] for one in work.inputs]
    times, outputs = [], []
    for inputs in calls:
        start = time.perf_counter()
        result = _started[0](inputs)
        times.append(time.perf_counter() - start)
        outputs.extend(result)
    seconds = sum(times) if work.amount else len(calls) * statistics.median(times)
    rate = (work.amount or len(work.inputs)) / seconds
    return rate, outputs, peak_megabytes(Path("/proc/self/status").read_text())


def race(
    contestants: list[Contestant],
    works: list[Work],
    error: Callable[[Any, Any], float] | None = None,
    error_name: str = "",
) -> dict[tuple[str, Contestant], float]:
    """Returns the rates, by the title of the work. Errors are against the first contestant."""
    rates: dict[tuple[str, Contestant], float] = {}
    spawn = multiprocessing.get_context("spawn")
    with ExitStack() as stack:
        pools = [stack.enter_context(ProcessPoolExecutor(1, spawn)) for _ in contestants]
        for pool, contestant in zip(pools, contestants, strict=True):
            pool.submit(_start, contestant).result()
        for work in works:
            results = [Result() for _ in contestants]
            for _ in range(ROUNDS):
                for pool, result in zip(pools, results, strict=True):
                    time.sleep(0.1)  # The last contestant's threads may still be spinning.
                    rate, result.outputs, result.megabytes = pool.submit(_take_turn, work).result()
                    result.rates.append(rate)
            reference = results[0].outputs
            errors = [
                f"{max(map(error, reference, r.outputs)):.1e}" if error else "" for r in results
            ]
            _print(work, list(zip(contestants, results, errors, strict=True)), error_name)
            rates |= {(work.title, c): r.rate for c, r in zip(contestants, results, strict=True)}
    return rates


def _print(work: Work, rows: list[tuple[Contestant, Result, str]], error_name: str) -> None:
    best: dict[str, float] = {}
    for contestant, result, _ in rows:
        if contestant.runtime != "ingot":
            best[contestant.precision] = max(best.get(contestant.precision, 0), result.rate)
    print(f"\n{work.title}")
    ratios = "".join(f"{'x ' + precision:>9}" for precision in best)
    print(f"{'':22}{work.unit + '/s':>10}{'spread':>8}{error_name:>14}{'peak MB':>9}{ratios}")
    for contestant, result, error in rows:
        line = f"{contestant.runtime + ' ' + contestant.precision:22}{result.rate:10.1f}"
        line += f"{1 - statistics.median(result.rates) / result.rate:8.1%}"
        line += f"{error:>14}{result.megabytes:9.0f}"
        if contestant.runtime == "ingot":
            line += "".join(f"{result.rate / rate:9.2f}" for rate in best.values())
        print(line, flush=True)
