"""Zips functions that plain `cargo build` made, in the layout of `make package`, for use on the emulator."""

import argparse
import shutil
import subprocess
import tempfile
import zipfile
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binaries", type=Path, help="the folder that holds the built functions")
    parser.add_argument("packages", type=Path, help="where FUNCTION/bootstrap.zip is written")
    parser.add_argument("functions", nargs="+")
    arguments = parser.parse_args()
    for function in arguments.functions:
        pack(arguments.binaries / function, arguments.packages / function / "bootstrap.zip")


def pack(binary: Path, package: Path) -> None:
    if package.exists() and package.stat().st_mtime_ns > binary.stat().st_mtime_ns:
        return
    with tempfile.TemporaryDirectory() as scratch:
        bootstrap = Path(scratch, "bootstrap")
        # With its symbols, a debug build of the scheduler can pass Lambda's limit on unzipped size.
        subprocess.run(["strip", "-o", bootstrap, binary], check=True)
        draft = Path(scratch, package.name)
        with zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            archive.write(bootstrap, bootstrap.name)
        package.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(draft, package)


if __name__ == "__main__":
    main()
