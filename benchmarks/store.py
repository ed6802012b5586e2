"""What benchmarks make or install once, and keep in the folder that INGOT_BENCH_MODELS names."""

import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).parents[1]


def made(name: str, file: str, make: Callable[[Path], object]) -> Path:
    """`make` writes the path that it is given, and may write others beside it."""
    folder = Path(os.environ["INGOT_BENCH_MODELS"], name.replace("/", "--"), file)
    if not folder.exists():
        partial = folder.with_name(f"{file}.partial")
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        make(partial / file)
        partial.rename(folder)
    return folder / file


def digest(content: object) -> str:
    return hashlib.sha256(repr(content).encode()).hexdigest()[:10]


def overlay(name: str) -> Path:
    """A virtual environment with environments/NAME.txt laid over this one."""
    requirements = ROOT / f"environments/{name}.txt"
    folder = Path(os.environ["INGOT_BENCH_MODELS"], name)
    installed = folder / requirements.name
    if not installed.exists() or installed.read_text() != requirements.read_text():
        venv = ["venv", "--clear", "--system-site-packages", "--without-pip"]
        subprocess.run([sys.executable, "-m", *venv, folder], check=True)
        install = ["pip", "install", "--quiet", "--no-warn-conflicts"]
        subprocess.run([folder / "bin/python", "-m", *install, "-r", requirements], check=True)
        shutil.copy(requirements, installed)
    return folder


def conda_environment(name: str) -> Path:
    """That of environments/NAME.yml."""
    script = 'source scripts/lib/setup.sh && environment "$0" "environments/$0.yml"'
    return Path(subprocess.check_output(["bash", "-c", script, name], cwd=ROOT, text=True).strip())
