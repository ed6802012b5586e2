"""The build backend that pip calls. It leaves the work to scripts/package."""

import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def _require_a_machine_that_can_build() -> None:
    machine = (platform.python_implementation(), platform.system(), platform.machine())
    if machine != ("CPython", "Linux", "x86_64") or platform.libc_ver()[0] != "glibc":
        sys.exit(
            f"ingot builds for CPython on x86-64 Linux with glibc; this is {' '.join(machine)}."
        )
    if missing := [tool for tool in ("bash", "flock", "sha256sum") if not shutil.which(tool)]:
        sys.exit(
            f"Building ingot needs {', '.join(missing)}. Install bash, util-linux and coreutils."
        )


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: str | None = None
) -> str:
    _require_a_machine_that_can_build()
    # pip's own path would hide the packages of the tools that the script installs.
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    command = ["bash", str(ROOT / "scripts/package"), "{}.{}".format(*sys.version_info)]
    done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode != 0:
        sys.exit(
            "ingot did not build; the cause is above. The build fetches its compiler and libraries "
            "from conda-forge, with micromamba or else with python3 and pip, and needs about 4 GB "
            "under $INGOT_TOOLS (by default ~/.cache/ingot-tools)."
        )
    return Path(shutil.copy(done.stdout.strip(), wheel_directory)).name
