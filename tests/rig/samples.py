"""The contents of small source files."""

import io
import json

import pyarrow as pa
import pyarrow.parquet as pq


def json_lines(*records: object) -> bytes:
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def with_ids(*ids: str) -> bytes:
    """A JSON file with one record for each id."""
    return json_lines(*({"id": value} for value in ids))


def parquet_file(table: pa.Table, **options: object) -> bytes:
    content = io.BytesIO()
    pq.write_table(table, content, **options)
    return content.getvalue()
