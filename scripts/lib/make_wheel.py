"""Usage: make_wheel.py BUILD MODULE_BUILD. Packs a wheel for this Python, and prints its path."""

import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PACKAGE = ROOT / "bindings/python/ingot"
PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
TAG = f"cp{PYTHON.replace('.', '')}"
VERSION = re.findall(r"project\(ingot VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[0]


def run(*command: str | Path) -> None:
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if result.returncode != 0:
        sys.exit(result.stdout)


def stage(folder: Path, files: list[Path]) -> None:
    (folder / "ingot").mkdir(parents=True)
    for file in files:
        shutil.copy(file, folder / "ingot")
    info = folder / f"ingot-{VERSION}.dist-info"
    info.mkdir()
    platform = sysconfig.get_platform().replace("-", "_")
    (info / "WHEEL").write_text(
        f"Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {TAG}-{TAG}-{platform}\n"
    )
    (info / "METADATA").write_text(
        f"Metadata-Version: 2.1\nName: ingot\nVersion: {VERSION}\n"
        "Summary: Runs Hugging Face and ONNX models on a CPU\n"
        "Requires-Python: >=3.11\nRequires-Dist: numpy\n"
        f"Description-Content-Type: text/markdown\n\n{(ROOT / 'README.md').read_text()}"
    )


def move_program_to_bin(folder: Path) -> None:
    """Left to auditwheel, a script would be replaced by a Python shim, which starts slowly."""
    scripts = folder / f"ingot-{VERSION}.data/scripts"
    scripts.mkdir(parents=True)
    program = (folder / "ingot/ingot").rename(scripts / "ingot")
    libraries = [
        f"$ORIGIN/../{lib}/python{PYTHON}/{site}-packages/ingot.libs"
        for lib, site in [("lib", "site"), ("lib64", "site"), ("lib", "dist")]
    ]
    run("patchelf", "--force-rpath", "--set-rpath", ":".join(libraries), program)


def make_wheel(files: list[Path], work: Path) -> Path:
    stage(work / "staged", files)
    run("wheel", "pack", work / "staged", "-d", work)
    # This bundles every library under a private name, so none can clash with a host's.
    run("auditwheel", "repair", "-z", "0", *work.glob("*.whl"), "-w", work / "repaired")
    [repaired] = work.glob("repaired/*.whl")
    run("wheel", "unpack", repaired, "-d", work)
    move_program_to_bin(work / f"ingot-{VERSION}")
    run("wheel", "pack", work / f"ingot-{VERSION}", "-d", repaired.parent)
    return repaired


def main(build: Path, module_build: Path) -> None:
    files = [build / "ingot", build / "libingot_onnxruntime.so", *PACKAGE.glob("*.*")]
    files += module_build.glob("_core.*.so")
    changed = max(path.stat().st_mtime for path in [*files, build / "libingot.so", Path(__file__)])
    dist = ROOT / "dist"
    dist.mkdir(exist_ok=True)
    wheel = next(dist.glob(f"ingot-{VERSION}-{TAG}-*.whl"), None)
    if wheel is None or wheel.stat().st_mtime < changed:
        with tempfile.TemporaryDirectory(dir=dist) as work:
            made = make_wheel(files, Path(work))
            if wheel:
                wheel.unlink()
            wheel = made.rename(dist / made.name)
    print(wheel)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
