"""This machine's measured limits, and how near to them a contestant comes."""

import functools
import shutil
import subprocess
from pathlib import Path

from benchmarks.contest import Contestant
from benchmarks.costs import BYTES, Cost
from benchmarks.peers import CORES
from benchmarks.store import digest, made

AVX2_ONLY = (("INGOT_ISA", "avx2"), ("ONEDNN_MAX_CPU_ISA", "AVX2"))


def _program(avx2_only: bool) -> Path:
    source = Path(__file__).with_name("peak.cc")
    headers = Path(shutil.which("g++") or "").parents[1] / "include"
    flags = ["-march=haswell", "-maes"] if avx2_only else ["-march=native", "-DHWY_WANT_AVX3_DL"]
    command = ["g++", "-std=c++20", "-O2", *flags, f"-isystem{headers}", "-pthread", str(source)]
    file = digest([source.read_text(), flags])
    return made("peak", file, lambda path: subprocess.run([*command, "-o", path], check=True))


@functools.cache
def peak(what: str | int, avx2_only: bool) -> float:
    """Operations a second in a precision, or bytes a second when that many are read over."""
    return float(subprocess.check_output([_program(avx2_only), str(CORES), str(what)]))


def describe() -> str:
    rates = ", ".join(f"{peak(each, False) / 1e9:.0f} in {each}" for each in BYTES)
    bandwidth = peak(1 << 30, False) / 1e9
    return f"The peaks of {CORES} cores: GOP/s are {rates}; memory gives {bandwidth:.0f} GB/s"


def share(cost: Cost, seconds: float, contestant: Contestant) -> tuple[float, str]:
    """The larger of its shares of the arithmetic peak and of the bandwidth, and which that is.

    The bandwidth is for as many bytes as the weights have, so it is a cache's if they fit in one.
    """
    precision = cost.precision or contestant.precision
    rate = peak(precision, contestant.variables == AVX2_ONLY)
    shares = [(cost.operations / seconds / rate, precision)]
    if cost.calls > 1:
        size = cost.weights * BYTES[precision]
        shares.append((cost.calls * size / seconds / peak(size, False), "memory"))
    return max(shares)
