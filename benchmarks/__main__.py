"""Times ingot beside its peers. Run it while nothing else runs."""

import argparse
import sys
import traceback
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path

from benchmarks import catalog, machine, race, report, results
from benchmarks.contest import Contest
from benchmarks.results import OURS, Result, Results
from benchmarks.rows import ROWS, Row
from benchmarks.store import ROOT

AIMS = {row.name: row.targets for row in ROWS}


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("scripts/bench", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="a row, its first words, or a pattern with * or ?")
    add("--rounds", type=int, help="in place of each row's own number, which is at most 3")
    add("--peers", nargs="*", metavar="PEER", help="only these runtimes; with none, only ingot")
    add("--output", type=Path, default=ROOT / "build/bench.json", help="gets the results")
    mode = parser.add_mutually_exclusive_group().add_argument
    mode("--list", action="store_true", help="print the names of the rows")
    mode("--prepare", action="store_true", help="only download, export and compile the models")
    mode("--profile", action="store_true", help="print the time of each of ingot's operators")
    mode("--summary", nargs="+", type=Path, metavar="FILE", help="print earlier runs' results")
    mode("--catalog", action="store_true", help="rewrite the figures of `ingot catalog`")
    return parser


def _matches(row: Row, name: str) -> bool:
    is_near = fnmatch(row.name, name) or fnmatch(row.name, f"{name}-*")
    return row.name == name or (row.is_default and is_near)


def _prepare(rows: Sequence[Row]) -> dict[str, Contest]:
    """In another process, whose threads and memory are gone before anything is timed."""
    contests = {}
    with race.new_process() as workshop:
        for row in rows:
            try:
                contests[row.name] = workshop.submit(row.prepare).result()
            except Exception:
                print(
                    f"{row.name} could not be prepared\n{traceback.format_exc()}", file=sys.stderr
                )
    return contests


def _profile(contests: dict[str, Contest]) -> None:
    for name, contest in contests.items():
        if contest.profile:
            with race.new_process(contest.contestants[-1].variables) as process:
                print(f"\n{name}\n{process.submit(contest.profile, contest.work).result()}")


def _race(contests: dict[str, Contest], options: argparse.Namespace) -> Results:
    print(machine.describe())
    found: Results = {}
    with closing(race.Track()) as track:
        for row in (row for row in ROWS if row.name in contests):
            contest = contests[row.name]
            if options.peers is not None:
                kept = [c for c in contest.contestants if c.runtime in (OURS, *options.peers)]
                contest = replace(contest, contestants=kept)
            try:
                readings = track.race(contest, options.rounds or row.rounds)
            except Exception:
                print(f"{row.name} failed\n{traceback.format_exc()}", file=sys.stderr)
                track.close()
                continue
            error_name = contest.error.__name__.replace("_", " ") if contest.error else ""
            found[row.name] = Result(contest.work.unit, error_name, readings)
            report.print_row(row.name, found[row.name])
            results.save(found, options.output)
    report.print_summary(found, AIMS)
    return found


def main() -> None:
    parser = _parser()
    options = parser.parse_args()
    names = options.names or ["*"]
    if unknown := [name for name in names if not any(_matches(row, name) for row in ROWS)]:
        parser.error(f"no row matches {unknown[0]}; --list shows them")
    rows = [row for row in ROWS if any(_matches(row, name) for name in names)]

    if options.list:
        for row in rows if options.names else ROWS:
            print(row.name if row.is_default else f"{row.name} (only by its full name)")
    elif options.catalog:
        catalog.write()
    elif options.summary:
        saved = {
            name: each for path in options.summary for name, each in results.load(path).items()
        }
        if options.names:
            saved = {row.name: saved[row.name] for row in rows if row.name in saved}
        for name, result in saved.items():
            report.print_row(name, result)
        report.print_summary(saved, AIMS)
    else:
        contests = _prepare(rows)
        done = set(contests)
        if options.profile:
            _profile(contests)
        elif not options.prepare:
            done = set(_race(contests, options))
        if failed := [row.name for row in rows if row.name not in done]:
            sys.exit(f"These rows failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
