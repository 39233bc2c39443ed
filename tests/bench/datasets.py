"""Sets of source files, which are generated once and kept under $TOOLS."""

import hashlib
import json
import subprocess
import sys
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from bench import shapes
from rig import environment


@dataclass(frozen=True)
class Dataset:
    format: str
    # A select list from `shapes`. Its types are the schema that every contender is given.
    columns: str
    rows: int
    files: int
    # The select list to write, if the files are to differ from the schema.
    written: str | None = None
    # An expression that gives each line of the file as it is.
    line: str | None = None
    gzip: bool = False
    # JSON only: one top-level array instead of lines.
    array: bool = False
    # JSON only: the rows are written this many times over, which makes gigabytes in seconds.
    repeats: int = 1
    # A small file stays as it is at every scale.
    fixed: bool = False

    @property
    def total_rows(self) -> int:
        return self.rows * self.repeats

    def scaled(self, scale: float) -> "Dataset":
        if self.fixed:
            return self
        rows = max(1, round(self.rows * scale))
        # Where the number of files is the point, it shrinks and their size stays.
        files = round(self.files * scale) if self.files >= 200 else self.files
        return replace(self, rows=rows, files=max(1, min(files, rows)))

    def small(self) -> "Dataset":
        return replace(self, rows=1 if self.format == "binaryFile" else 1000, files=1, fixed=True)

    def folder(self) -> Path:
        """Generates the set if need be. It holds `files/`, `schema.ddl`, `schema.arrow` and `duckdb.json`."""
        definition = json.dumps(asdict(self))
        generator = Path(__file__).with_name("generate.py").read_text()
        digest = hashlib.sha256((definition + shapes.MACROS + generator).encode()).hexdigest()
        folder = environment.tools() / "bench-data" / f"{self.format}-{digest[:16]}"
        if not folder.exists():
            print(f"generating {self.total_rows:,} rows of {self.format} in {folder}", file=sys.stderr)
            # In a process of its own, for the reason given in `measure`.
            subprocess.run([sys.executable, "-m", "bench.generate", folder], input=definition, text=True, check=True)
        return folder


ORDERS = Dataset("json", shapes.orders(), rows=1_000_000, files=24)
READINGS = Dataset("csv", shapes.READINGS, rows=3_500_000, files=16)


def tiny_files(count: int) -> Dataset:
    return replace(ORDERS, rows=count * 5, files=count)
