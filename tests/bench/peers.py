"""Loads a dataset with another tool: `peers.py PEER FORMAT DATASET OUTPUT` prints the seconds that it took.

The time leaves out starting Python and importing the tool. DuckDB and Polars write only Parquet, with no Delta commit.
No peer keeps file state, rescues values or syncs to disk. A peer imports no other, so that its memory is its own.
"""

import json
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

# In no generated line, so a CSV reader told to split on it gives whole lines.
NO_DELIMITER = "\x01"

Load = Callable[[list[str], Path], object]


def main() -> None:
    peer, kind, dataset, output = sys.argv[1], sys.argv[2], Path(sys.argv[3]), Path(sys.argv[4])
    load = {"duckdb": with_duckdb, "polars": with_polars, "delta-rs": with_delta_rs}[peer](kind, dataset)
    output.mkdir(parents=True)
    started = time.perf_counter()
    load(sorted(map(str, (dataset / "files").iterdir())), output)
    print(time.perf_counter() - started)


def with_duckdb(kind: str, dataset: Path) -> Load:
    import duckdb

    db = duckdb.connect(config={"autoinstall_known_extensions": False, "preserve_insertion_order": False})
    db.execute("SET enable_progress_bar = false")
    columns = {"columns": json.loads((dataset / "duckdb.json").read_text())}
    csv = "read_csv($files, columns = $columns, auto_detect = false"
    source, parameters = {
        "json": ("read_json($files, columns = $columns, format = 'newline_delimited')", columns),
        "csv": (f"{csv}, header = true, quote = '\"', escape = '\"')", columns),
        "text": (f"{csv}, header = false, quote = '', delim = '{NO_DELIMITER}')", columns),
        "parquet": ("read_parquet($files)", {}),
        "binaryFile": ("read_blob($files)", {}),
    }[kind]

    def load(files: list[str], output: Path) -> None:
        query = f"COPY (FROM {source}) TO $output (FORMAT parquet, PER_THREAD_OUTPUT)"
        db.execute(query, {"files": files, "output": str(output), **parameters})

    return load


def with_polars(kind: str, dataset: Path) -> Load:
    import polars as pl

    schema = pl.read_ipc_stream(dataset / "schema.arrow").schema
    scans: dict[str, Callable[[list[str]], Any]] = {
        "json": lambda files: pl.scan_ndjson(files, schema=schema),
        "csv": lambda files: pl.scan_csv(files, schema=schema),
        "text": lambda files: pl.scan_lines(files, name="value"),
        "parquet": pl.scan_parquet,
        "avro": lambda files: pl.concat([pl.read_avro(file) for file in files]).lazy(),
    }
    # Snappy is faster than Polars's default, and is what DuckDB and delta-rs use.
    return lambda files, output: scans[kind](files).sink_parquet(output / "all.parquet", compression="snappy")


def with_delta_rs(kind: str, dataset: Path) -> Load:
    from xml.etree import ElementTree

    import pyarrow as pa
    import pyarrow.csv
    import pyarrow.dataset as ds
    import pyarrow.json
    from deltalake import write_deltalake

    schema = pa.ipc.open_stream(dataset / "schema.arrow").schema
    formats = {
        "json": ds.JsonFileFormat(parse_options=pa.json.ParseOptions(schema, unexpected_field_behavior="ignore")),
        "csv": ds.CsvFileFormat(convert_options=pa.csv.ConvertOptions(column_types=schema)),
        "text": ds.CsvFileFormat(
            pa.csv.ParseOptions(delimiter=NO_DELIMITER, quote_char=False),
            read_options=pa.csv.ReadOptions(column_names=["value"]),
        ),
        "parquet": ds.ParquetFileFormat(),
        "orc": ds.OrcFileFormat(),
    }
    blob_schema = pa.schema({"path": pa.string(), "content": pa.binary()})

    def xml_batches(files: list[str]) -> Iterator[pa.RecordBatch]:
        zoneless = [
            field.with_type(pa.timestamp("us")) if pa.types.is_timestamp(field.type) else field for field in schema
        ]
        for file in files:
            rows = [{cell.tag: cell.text for cell in row} for row in ElementTree.parse(file).getroot()]
            yield pa.RecordBatch.from_pylist(rows).cast(pa.schema(zoneless)).cast(schema)

    def blob_batches(files: list[str]) -> Iterator[pa.RecordBatch]:
        for start in range(0, len(files), 100):
            some = files[start : start + 100]
            yield pa.record_batch([some, [Path(file).read_bytes() for file in some]], schema=blob_schema)

    def load(files: list[str], output: Path) -> None:
        if kind == "xml":
            batches = pa.RecordBatchReader.from_batches(schema, xml_batches(files))
        elif kind == "binaryFile":
            batches = pa.RecordBatchReader.from_batches(blob_schema, blob_batches(files))
        else:
            batches = ds.dataset(files, schema, formats[kind]).scanner().to_reader()
        write_deltalake(output, batches)

    return load


if __name__ == "__main__":
    main()
