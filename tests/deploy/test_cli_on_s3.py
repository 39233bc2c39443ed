"""The binary on S3, with no deployment."""

import json
import random
from decimal import Decimal

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from deltalake import DeltaTable

from rig import tables
from rig.folders import LocalFolder
from rig.samples import json_lines, parquet_file, with_ids


@pytest.mark.parametrize("local", ["source", "table"])
def test_source_and_table_may_be_in_different_places(stream, holds, tmp_path, local):
    if local == "source":
        stream.source = LocalFolder(tmp_path / "in")
    else:
        stream.table = str(tmp_path / "table")
    stream.source.put("a.json", with_ids("a"))
    stream.run()
    stream.source.put("deeper/b +é.json", with_ids("b"))

    assert stream.run()["files_ingested"] == 1

    holds(stream, "a", "b")


def test_an_overwrite_is_reported_and_not_loaded(stream, holds):
    stream.source.put("a.json", with_ids("first"))
    stream.run()
    stream.source.put("a.json", with_ids("second"))

    assert stream.run(status=3)["files_overwritten"] == 1

    holds(stream, "first")
    assert stream.file("a.json")["overwritten"]


@pytest.mark.parametrize(("choice", "expected"), [("append", ["first", "second"]), ("replace", ["second"])])
def test_an_allowed_overwrite_is_loaded_once(stream, holds, choice, expected):
    stream.read |= {"allowOverwrites": True, "onOverwrite": choice}
    stream.source.put("a.json", with_ids("first"))
    stream.source.put("b.json", with_ids("bystander"))
    stream.run()
    stream.source.put("a.json", with_ids("second"))

    stream.run()
    stream.run()

    holds(stream, "bystander", *expected)


def test_the_same_bytes_under_a_new_etag_are_no_change(stream, holds):
    stream.read["allowOverwrites"] = True
    stream.source.put("a.json", with_ids("a"))
    stream.run()
    s3, place = stream.source.s3, {"Bucket": stream.source.bucket, "Key": "in/a.json"}
    old_etag = s3.head_object(**place)["ETag"]
    upload = place | {"UploadId": s3.create_multipart_upload(**place)["UploadId"]}
    part = {"PartNumber": 1, "ETag": s3.upload_part(**upload, PartNumber=1, Body=with_ids("a"))["ETag"]}
    assert s3.complete_multipart_upload(**upload, MultipartUpload={"Parts": [part]})["ETag"] != old_etag

    assert stream.run()["total_rows_written"] == 0

    holds(stream, "a")


def test_move_takes_loaded_files_only_and_overwrites_nothing(stream, holds, bucket):
    done = bucket / "done"
    stream.read |= {
        "cleanSource": "MOVE",
        "cleanSource.moveDestination": str(done),
        "cleanSource.retentionDuration": "0 seconds",
    }
    broken = b'[{"id": "never"}, {"id": '
    done.put("b.json", b"here first")
    stream.source.put("eu/a +é.json", with_ids("a"))
    stream.source.put("b.json", with_ids("b"))
    stream.source.put("broken.json", broken)

    stream.run(status=3)

    holds(stream, "a", "b")
    assert stream.source.contents() == {"broken.json": broken}
    moved = done.contents()
    assert moved.pop("eu/a +é.json") == with_ids("a")
    assert moved.pop("b.json") == b"here first"
    assert list(moved.values()) == [with_ids("b")]


def test_replay_swaps_the_rows_of_a_file_in_one_commit(stream, holds):
    stream.source.put("a.json", with_ids("wrong"))
    stream.source.put("b.json", with_ids("b"))
    stream.run()
    before = DeltaTable(stream.table).version()
    stream.source.put("a.json", with_ids("right", "more"))

    stream.ask("replay", "a.json")

    holds(stream, "b", "more", "right")
    assert DeltaTable(stream.table).version() == before + 1


def test_an_undone_file_stays_out_until_it_is_replayed(stream, holds):
    stream.source.put("a.json", with_ids("a"))
    stream.source.put("b.json", with_ids("b"))
    stream.run()

    stream.ask("undo", "a.json")
    stream.run()

    holds(stream, "b")
    assert stream.file("a.json")["ingestion_state"] == "UNDONE"

    stream.ask("replay", "a.json")
    holds(stream, "a", "b")


def test_a_large_parquet_file_arrives_whole_and_in_order(stream):
    count, width = 80_000, 1024
    # Random bytes do not compress, so both the source and the data file are too large for one request.
    blobs = pa.py_buffer(random.Random(1).randbytes(count * width))
    column = pa.FixedSizeBinaryArray.from_buffers(pa.binary(width), count, [None, blobs]).cast(pa.binary())
    written = pa.table({"id": pa.array(range(count)), "blob": column})
    stream.format = "parquet"
    stream.source.put("large.parquet", parquet_file(written, row_group_size=7_000))

    stream.run()

    read = tables.read(stream.table).sort_by("id")
    assert read.select(["id", "blob"]).cast(written.schema).equals(written)
    assert pc.struct_field(read["_metadata"], "row_index").to_pylist() == list(range(count))


def test_sail_reads_a_variant_column(stream, sail):
    stream.read["singleVariantColumn"] = "record"
    records = [{"id": "a", "box": {"sizes": [1, 2.5, None], "open": True}}, {"id": "b", "box": "é" * 100}]
    stream.source.put("a.json", json_lines(*records))

    stream.run()

    read = sail.session.read.format("delta").load(stream.table).selectExpr("to_json(record)").collect()
    assert sorted((json.loads(text) for [text] in read), key=lambda record: record["id"]) == records


def test_sail_reads_a_column_that_was_widened(stream, sail):
    stream.format = "parquet"
    stream.read["schemaEvolutionMode"] = "addNewColumnsWithTypeWidening"
    stream.target["properties"] = {"delta.enableTypeWidening": "true"}
    for name, price in ("a", pa.scalar(Decimal("1.5"), pa.decimal128(3, 1))), ("b", pa.scalar(Decimal("12345.678"))):
        stream.source.put(f"{name}.parquet", parquet_file(pa.table({"id": [name], "price": [price]})))
        stream.run()

    assert sail.rows(stream.table, "price", "_rescued_data") == [
        {"id": "a", "price": Decimal("1.5"), "_rescued_data": None},
        {"id": "b", "price": Decimal("12345.678"), "_rescued_data": None},
    ]
    [price] = [field for field in DeltaTable(stream.table).schema().fields if field.name == "price"]
    assert "delta.typeChanges" in price.metadata
