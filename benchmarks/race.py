"""Runs contestants in processes of their own, taking turns."""

import multiprocessing
import os
import statistics
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import replace

from benchmarks import machine
from benchmarks.contest import Contest, Contestant, Player, Turn, Variables, Work
from benchmarks.results import OURS, Reading
from benchmarks.timing import peak_megabytes

MOST_FOR_WARM_UP = 10_000

# In a contestant's process: what must end with it, such as a server.
resources = ExitStack()
_players: list[Player] = []


def _set(variables: Variables) -> None:
    os.environ.update(variables)


def new_process(variables: Variables = ()) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _set, (variables,))


def _start(contestant: Contestant) -> None:
    _players.append(contestant.start(*contestant.arguments))
    peak_megabytes()  # Forgets what starting took.


def _play(work: Work) -> Turn:
    return _players[0](work)


def _stop() -> None:
    resources.close()


def _reading(
    contest: Contest, contestant: Contestant, turns: list[Turn], reference: Turn | None
) -> Reading:
    work, seconds = contest.work, min(turn.seconds for turn in turns)
    expected = contest.expected or (reference and reference.outputs)
    error = share = limit = None
    if contest.error and expected:
        pairs = zip(expected, turns[-1].outputs, strict=True)
        error = max(contest.error(*pair) for pair in pairs)
    if contest.cost and contestant.runtime == OURS:
        share, limit = machine.share(contest.cost, seconds, contestant)
    return Reading(
        contestant.runtime,
        contestant.precision,
        contestant.interface,
        rate=(work.amount or len(work.inputs)) / seconds,
        spread=1 - seconds / statistics.median(turn.seconds for turn in turns),
        megabytes=turns[-1].megabytes,
        error=error,
        share=share,
        limit=limit,
    )


class Track:
    def __init__(self) -> None:
        self._processes: dict[Contestant, ProcessPoolExecutor] = {}

    def race(self, contest: Contest, rounds: int) -> list[Reading]:
        """The best round counts."""
        contestants, work = contest.contestants, contest.work
        self.close(keep=contestants)
        newcomers = [each for each in contestants if each not in self._processes]
        self._processes |= {each: new_process(each.variables) for each in newcomers}
        for started in [self._processes[each].submit(_start, each) for each in newcomers]:
            started.result()
        # OpenVINO compiles kernels for each new shape, so its first round is up to 40% slower.
        if rounds == 1 and len(work.inputs) > 1:
            warm_up = replace(work, inputs=work.inputs[:MOST_FOR_WARM_UP])
            for each in contestants:
                self._processes[each].submit(_play, warm_up).result()

        turns: dict[Contestant, list[Turn]] = {each: [] for each in contestants}
        for each in rounds * list(contestants):
            time.sleep(0.1)  # The last contestant's threads may still be spinning.
            turns[each].append(self._processes[each].submit(_play, work).result())
        reference = None if contestants[0].runtime == OURS else turns[contestants[0]][-1]
        return [_reading(contest, each, turns[each], reference) for each in contestants]

    def close(self, keep: Sequence[Contestant] = ()) -> None:
        with ExitStack() as stack:
            for contestant in self._processes.keys() - set(keep):
                stack.enter_context(self._processes.pop(contestant)).submit(_stop)
