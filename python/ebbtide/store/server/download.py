"""A program that installs a conda-forge package in FOLDER/prefix: `PACKAGE FOLDER`."""

import asyncio
import os
import sys
from pathlib import Path

from rattler import Gateway, VirtualPackage, install, solve
from rattler.exceptions import GatewayError, InstallerError, SolverError


async def download(package: str, folder: Path) -> None:
    records = await solve(
        ["conda-forge"],
        [package],
        gateway=Gateway(cache_dir=folder / "index"),
        virtual_packages=VirtualPackage.detect(),
    )
    await install(
        records,
        folder / "prefix",
        cache_dir=folder / "packages",
        show_progress=False,
        # The prefix is about to move, and may be longer than the room for it in a binary.
        # Programs find their libraries by relative paths.
        alternative_target_prefix="/nonexistent",
    )


if __name__ == "__main__":
    try:
        asyncio.run(download(sys.argv[1], Path(sys.argv[2])))
    except (GatewayError, InstallerError, SolverError) as error:
        sys.exit(str(error))
    # py-rattler's threads can crash an interpreter that is shutting down.
    os._exit(0)
