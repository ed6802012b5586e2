"""The benchmarks' summary, on hand-worked rates."""

import re

import pytest

from benchmarks import report, results, targets
from benchmarks.results import Reading, Result


def row(*rates, megabytes=0):
    readings = [
        Reading(*who.split(), "Python", rate, 0, megabytes, *[None] * 3) for who, rate in rates
    ]
    return Result("texts", "", readings)


def summary(found, aims, tmp_path, capsys):
    results.save(found, tmp_path / "run.json")
    report.print_summary(results.load(tmp_path / "run.json"), aims)
    return re.sub(" +", " ", capsys.readouterr().out)


@pytest.mark.parametrize(
    ("ours", "line"),
    [
        ((80, 20), "2/3 4.00 2.3 2.00 2 met"),
        ((80, 19), "2/3 3.90 2.3 1.90 2 SHORT"),
        ((22, 21), "2/3 2.15 2.3 2.10 2 SHORT"),
    ],
)
def test_a_target_is_held_to_the_best_peer_of_its_precision(ours, line, tmp_path, capsys):
    peers = [("a fp32", 5), ("b fp32", 10), ("b int8", 1000)]
    found = {
        name: row(*peers, ("ingot int16", rate)) for name, rate in zip("xy", ours, strict=True)
    }
    text = summary(found, dict.fromkeys("xyz", (targets.BULK,)), tmp_path, capsys)
    assert f"Bulk text {line}" in text
    assert text.index("\ny int16") < text.index("\nx int16")
    assert "Images 0/0 not run" in text


def test_a_row_without_peers_takes_their_best_rate_on_its_group(tmp_path, capsys):
    found = {
        "redact-short": row(("a 8-bit", 10), ("ingot int16", 50)),
        "redact-long": row(("ingot int16", 25)),
        "other": row(("a 8-bit", 100)),
    }
    text = summary(found, {"redact-long": [targets.FILTER_BULK]}, tmp_path, capsys)
    assert "Privacy filter in bulk 1/1 2.50 2.50 3 SHORT" in text


@pytest.mark.parametrize(("peaks", "verdict"), [((11, 12, 14), "met"), ((11, 14, 26), "SHORT")])
def test_memory_must_grow_linearly(peaks, verdict, tmp_path, capsys):
    pairs = zip(targets.MEMORY_ROWS, peaks, strict=True)
    found = {name: row(("ingot int16", 1), megabytes=peak) for name, peak in pairs}
    assert f"{peaks[-1]} MB {verdict}" in summary(found, {}, tmp_path, capsys)
