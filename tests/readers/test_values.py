"""Another reader sees the values, partitions and statistics that landfall meant to write."""

import json
import math
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.dataset as ds
from deltalake import DeltaTable

from rig import logs, tables
from rig.samples import json_lines, parquet_file


def ids_where(table, condition):
    """The dataset passes over each data file whose statistics or partition values rule the condition out."""
    return sorted(DeltaTable(table).to_pyarrow_dataset().to_table(["id"], filter=condition)["id"].to_pylist())


def test_each_simple_type_reads_back_at_the_lowest_protocol(stream):
    cases = {
        "tiny": ("TINYINT", -128, -128),
        "small": ("SMALLINT", 32767, 32767),
        "medium": ("INT", -(2**31), -(2**31)),
        "large": ("BIGINT", 2**63 - 1, 2**63 - 1),
        "single": ("FLOAT", 0.5, 0.5),
        "twice": ("DOUBLE", 0.1, 0.1),
        "price": ("DECIMAL(7,2)", "-12345.67", Decimal("-12345.67")),
        "vast": ("DECIMAL(38,4)", "9" * 34 + ".0001", Decimal("9" * 34 + ".0001")),
        "flag": ("BOOLEAN", False, False),
        "words": ("STRING", 'say "𠮷"\n', 'say "𠮷"\n'),
        "born": ("DATE", "1969-12-31", date(1969, 12, 31)),
        "seen": ("TIMESTAMP", "2026-03-01T01:00:00.000007+02:00", datetime(2026, 2, 28, 23, 0, 0, 7, UTC)),
    }
    stream.read["schema"] = "id INT, " + ", ".join(f"{name} {case[0]}" for name, case in cases.items())
    stream.source.put("a.json", json_lines({"id": 1} | {name: case[1] for name, case in cases.items()}, {"id": 2}))

    stream.run()

    full, empty = tables.rows(stream.table)
    assert {name: full[name] for name in cases} == {name: case[2] for name, case in cases.items()}
    assert [empty[name] for name in cases] == [None] * len(cases)
    protocol = DeltaTable(stream.table).protocol()
    assert (protocol.min_reader_version, protocol.min_writer_version) == (1, 2)


def test_null_and_empty_stay_apart_at_every_depth(stream):
    stream.read["schema"] = (
        "id INT, box STRUCT<label:STRING,parts:ARRAY<STRUCT<n:BIGINT,tags:ARRAY<STRING>>>>, "
        "grid ARRAY<ARRAY<INT>>, counts MAP<STRING,BIGINT>"
    )
    parts = [{"n": 1, "tags": ["x", None, ""]}, None, {"n": None, "tags": []}, {"n": 4, "tags": None}]
    boxes = [{"label": "a", "parts": parts}, {"label": None, "parts": []}, {"label": "", "parts": None}, None]
    grids = [[[1, None], [], None, [2]], [], None, [[]]]
    counts = [{"a": 1, "b": None}, {}, None, {"c": 3}]
    # Enough rows for several pages and batches, whose edges fall inside the pattern.
    total = 30_001
    records = [{"id": n, "box": boxes[n % 4], "grid": grids[n % 4], "counts": counts[n % 4]} for n in range(total)]
    stream.source.put("a.json", json_lines(*records))

    stream.run()

    read = [
        {"id": row["id"], "box": row["box"], "grid": row["grid"]}
        | {"counts": None if row["counts"] is None else dict(row["counts"])}
        for row in tables.rows(stream.table)
    ]
    assert read == records


def test_repeated_and_distinct_values_survive_their_encodings(stream):
    stream.read["schema"] = "id BIGINT, same STRING, few STRING, shifting STRING, sparse DOUBLE"
    records = [
        {
            "id": n,
            "same": "constant",
            "few": f"kind {n % 7}",
            "shifting": "early" if n < 25_000 else f"{n:040}",
            "sparse": n / 8 if n % 1000 == 0 else None,
        }
        for n in range(60_000)
    ]
    stream.source.put("a.json", json_lines(*records))

    stream.run()

    assert [{name: row[name] for name in records[0]} for row in tables.rows(stream.table)] == records


def test_the_system_columns_tell_where_each_row_came_from(stream):
    stream.read["schema"] = "id INT, amount BIGINT"
    first = json_lines({"id": 1, "amount": 5}, {"id": 2, "amount": "many"})
    stream.source.put("a b.json", first)
    stream.source.put("c.json", json_lines({"id": 3}))

    stream.run()

    origins = tables.column(stream.table, "_metadata")
    assert origins[2]["file_name"] == "c.json"
    assert [origin["row_index"] for origin in origins] == [0, 1, 0]
    assert (origins[0]["file_path"], origins[0]["file_size"]) == (stream.file("a b.json")["path"], len(first))
    fitting, misfit, _ = tables.column(stream.table, "_rescued_data")
    assert fitting is None
    assert json.loads(misfit) == {"amount": "many", "_file_path": origins[1]["file_path"]}


def test_awkward_partition_values_read_back_unchanged(stream):
    places = ["a b", "a+b", "a/b", "50%", "%20", "x=y", "é東", "a:b#c?", "..", " ", 'q"\\', "line\nbreak", None]
    stream.read["schema"] = "id INT, place STRING"
    stream.target["partition_by"] = ["place"]
    stream.source.put("a.json", json_lines(*({"id": n, "place": place} for n, place in enumerate(places))))

    stream.run()

    assert DeltaTable(stream.table).metadata().partition_columns == ["place"]
    assert tables.column(stream.table, "place") == places
    assert ids_where(stream.table, ds.field("place") == "%20") == [places.index("%20")]


def test_typed_partition_values_read_back_as_their_types(stream):
    names = ["day", "moment", "level", "live"]
    stream.read["schema"] = "id INT, day DATE, moment TIMESTAMP, level INT, live BOOLEAN"
    stream.target["partition_by"] = names
    record = {"id": 1, "day": "2026-03-01", "moment": "2026-03-01T10:20:30.000456Z", "level": -3, "live": True}
    stream.source.put("a.json", json_lines(record, {"id": 2}))

    stream.run()

    assert [[row[name] for name in names] for row in tables.rows(stream.table)] == [
        [date(2026, 3, 1), datetime(2026, 3, 1, 10, 20, 30, 456, UTC), -3, True],
        [None] * 4,
    ]


def test_statistics_give_the_counts_and_bounds_of_a_file(stream):
    stream.read["schema"] = "id INT, name STRING, box STRUCT<weight:DOUBLE>"
    stream.source.put(
        "a.json",
        json_lines({"id": 7, "name": "pear", "box": {"weight": 2.5}}, {"id": -2, "name": "fig"}, {"id": 3}),
    )

    stream.run()

    [added] = [add for commit in logs.commits(stream.table) for add in logs.actions(commit, "add")]
    statistics = json.loads(added["stats"])
    assert added["size"] == Path(stream.table, added["path"]).stat().st_size
    assert statistics["numRecords"] == 3
    assert statistics["minValues"].items() >= {"id": -2, "name": "fig", "box": {"weight": 2.5}}.items()
    assert statistics["maxValues"].items() >= {"id": 7, "name": "pear", "box": {"weight": 2.5}}.items()
    assert statistics["nullCount"].items() >= {"id": 0, "name": 1, "box": {"weight": 2}}.items()


def test_shortened_statistics_hide_no_row(stream):
    stream.read |= {"schema": "id INT, name STRING, total DECIMAL(38,2)", "maxFilesPerTrigger": 1}
    names = ["m" * 300, "東" * 300, "\U0010ffff" * 300]
    totals = [Decimal(f"{n + 1}" * 30 + ".01") for n in range(3)]
    for n in range(3):
        stream.source.put(f"{n}.json", json_lines({"id": n, "name": names[n], "total": str(totals[n])}))

    stream.run()

    for n in range(3):
        assert ids_where(stream.table, ds.field("name") == names[n]) == [n]
        assert ids_where(stream.table, ds.field("total") == pa.scalar(totals[n], pa.decimal128(38, 2))) == [n]


def test_a_column_with_nan_claims_no_finite_maximum(stream):
    """Spark sorts NaN above every number, and would skip the file on a finite maximum."""
    stream.format = "parquet"
    stream.source.put("a.parquet", parquet_file(pa.table({"id": [1, 2], "ratio": [1.5, math.nan]})))

    stream.run()

    [added] = logs.actions(logs.commits(stream.table)[-1], "add")
    assert json.loads(added["stats"])["maxValues"].get("ratio") in (None, "NaN")
    assert math.isnan(tables.column(stream.table, "ratio")[1])
