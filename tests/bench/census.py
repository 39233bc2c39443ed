"""Prints the rows and bytes in the data files of an output folder, by their Parquet footers."""

import json
import sys
from pathlib import Path

import pyarrow.parquet as pq
from deltalake import DeltaTable


def main() -> None:
    output = Path(sys.argv[1])
    if (output / "_delta_log").exists():
        files = [Path(uri.removeprefix("file://")) for uri in DeltaTable(output).file_uris()]
    else:
        files = list(output.glob("*.parquet"))
    rows = sum(pq.read_metadata(file).num_rows for file in files)
    print(json.dumps({"rows": rows, "size_bytes": sum(file.stat().st_size for file in files)}))


if __name__ == "__main__":
    main()
