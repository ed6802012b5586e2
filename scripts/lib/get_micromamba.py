"""Installs micromamba from conda-forge into the folder given, with nothing but Python."""

import asyncio
import sys

from rattler import VirtualPackage, install, solve


async def main(prefix: str) -> None:
    records = await solve(["conda-forge"], ["micromamba"], virtual_packages=VirtualPackage.detect())
    await install(records, prefix, show_progress=False)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
