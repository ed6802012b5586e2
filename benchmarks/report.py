"""Prints a row's readings, all rows with the worst first, and how they stand to the targets."""

import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatch

from benchmarks import targets
from benchmarks.results import Reading, Result, Results
from benchmarks.targets import ANY, Target

# The targets of each row, by its name.
Aims = Mapping[str, Sequence[Target]]


@dataclass(frozen=True)
class Standing:
    row: str
    ours: Reading
    peer: Reading
    target: Target | None

    @property
    def ratio(self) -> float:
        return self.ours.rate / self.peer.rate

    @property
    def goal(self) -> float:
        """With no target, it is to be level."""
        return (self.target and (self.target.least or self.target.mean)) or 1


def _best(peers: Sequence[Reading], precision: str) -> Reading | None:
    fitting = [peer for peer in peers if precision in (ANY, peer.precision)]
    return max(fitting, key=lambda peer: peer.rate, default=None)


def _error(reading: Reading) -> str:
    return "" if reading.error is None else f"{reading.error:.0e}"


def _share(reading: Reading) -> str:
    return "" if reading.share is None else f"{reading.share:.0%} {reading.limit:6}"


def print_row(name: str, result: Result) -> None:
    kinds = dict.fromkeys(peer.precision for peer in result.peers)
    best = {kind: peer.rate for kind in kinds if (peer := _best(result.peers, kind))}
    ratios = "".join(f"{'x ' + kind:>13}" for kind in best)
    heading = f"\n{name:44}{result.unit + '/s':>12}{'spread':>8}{result.error_name:>18}"
    print(f"{heading}{'peak MB':>9}{'of peak':>13}{ratios}")
    for each in result.readings:
        line = f"  {each.runtime:22}{each.precision:>10} {each.interface[:7]:9}{each.rate:12.2f}"
        line += f"{each.spread:8.1%}{_error(each):>18}{each.megabytes:9.0f}{_share(each):>13}"
        if each in result.ours:
            line += "".join(f"{each.rate / rate:13.2f}" for rate in best.values())
        print(line.rstrip(), flush=True)


def standings(results: Results, aims: Aims) -> Iterator[Standing]:
    """One for each of ingot's readings and each target that it falls under."""
    for name, result in results.items():
        for ours in result.ours:
            under = [
                target
                for target in aims.get(name, ())
                if target.ours == ours.precision and target.interface in (ANY, ours.interface)
            ]
            for target in under:
                rows = [row for row in results if fnmatch(row, target.best_of)] or [name]
                peers = [peer for row in rows for peer in results[row].peers]
                if peer := _best(peers, target.theirs):
                    yield Standing(name, ours, peer, target)
            # Our int16 gives fp32's answers, so it is not held against rounder ones.
            kind = "fp32" if ours.precision == "int16" else ours.precision
            if not under and (peer := _best(result.peers, kind) or _best(result.peers, ANY)):
                yield Standing(name, ours, peer, None)


def _print_worst_first(found: Sequence[Standing]) -> None:
    heading = f"\n{'Worst first, by ratio over goal':38}{'ingot':20}{'best peer':28}"
    print(f"{heading}{'ratio':>7}{'goal':>6}{'error':>8}{'of peak':>13}")
    for each in sorted(found, key=lambda each: each.ratio / each.goal):
        ours, peer = each.ours, each.peer
        line = f"{each.row:38}{ours.precision + ' ' + ours.interface:20}"
        line += f"{peer.runtime + ' ' + peer.precision:28}{each.ratio:7.2f}"
        line += f"{each.goal if each.target else '':>6}{_error(ours):>8}{_share(ours):>13}"
        print(line.rstrip())


def _verdict(is_met: bool) -> str:
    return "met" if is_met else "SHORT"


def _print_targets(found: Sequence[Standing], aims: Aims) -> None:
    print(f"\n{'Target':36}{'rows':>7}{'mean':>7}{'goal':>6}{'least':>7}{'goal':>6}")
    for target in targets.ALL:
        under = [each for each in found if each.target == target]
        rows = f"{len({each.row for each in under})}/{sum(target in row for row in aims.values())}"
        if ratios := [each.ratio for each in under]:
            mean, least = statistics.geometric_mean(ratios), min(ratios)
            verdict = _verdict(mean >= (target.mean or 0) and least >= (target.least or 0))
            line = f"{mean:7.2f}{target.mean or '':>6}{least:7.2f}{target.least or '':>6}"
            print(f"{target.title:36}{rows:>7}{line}  {verdict}")
        else:
            print(f"{target.title:36}{rows:>7}{'':26}  not run")


def _print_memory(results: Results) -> None:
    if all(name in results for name in targets.MEMORY_ROWS):
        small, middle, large = (results[name].ours[0].megabytes for name in targets.MEMORY_ROWS)
        is_met = large - middle <= targets.MOST_MEMORY_GROWTH * (middle - small)
        peaks = f"{small:.0f}, {middle:.0f} and {large:.0f} MB"
        print(f"Linear memory, {', '.join(targets.MEMORY_ROWS)}: {peaks}  {_verdict(is_met)}")


def print_summary(results: Results, aims: Aims) -> None:
    found = list(standings(results, aims))
    _print_worst_first(found)
    _print_targets(found, aims)
    _print_memory(results)
