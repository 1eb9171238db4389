"""Installs conda-forge packages without a conda program: install_env.py PREFIX SPEC..."""

import asyncio
import os
import sys

from rattler import MatchSpec, VirtualPackage, install, solve


async def create(prefix: str, specs: list[str]) -> None:
    wanted = [MatchSpec(spec, strict=False) for spec in specs]  # the strict syntax has no name=version=build
    records = await solve(["conda-forge"], wanted, virtual_packages=VirtualPackage.detect())
    await install(records, target_prefix=prefix, show_progress=sys.stderr.isatty())


if __name__ == "__main__":
    asyncio.run(create(sys.argv[1], sys.argv[2:]))
    os._exit(0)  # rattler's threads can abort the interpreter while it shuts down
