"""Another engine can follow a table as landfall changes it, and landfall one that another engine changes."""

from pathlib import Path

import pyarrow as pa
from deltalake import DeltaTable, write_deltalake

from rig import logs, tables
from rig.samples import json_lines, with_ids


def load_one_commit_each(stream, ids):
    stream.read["maxFilesPerTrigger"] = 1
    for value in ids:
        stream.source.put(f"{value}.json", with_ids(value))
    assert stream.run()["batches_processed"] == len(ids)


def test_new_fields_are_null_in_older_rows_at_every_depth(stream):
    stream.read["inferColumnTypes"] = True
    stream.source.put("old.json", json_lines({"id": 1, "box": {"w": 2}, "parts": [{"n": 3}]}))
    stream.run()
    before = DeltaTable(stream.table).version()
    new = {"id": 2, "box": {"w": 4, "h": 5}, "parts": [{"n": 6, "ok": True}], "note": "x"}
    stream.source.put("new.json", json_lines(new))

    stream.run()

    old = {"id": 1, "box": {"w": 2, "h": None}, "parts": [{"n": 3, "ok": None}], "note": None}
    assert [{name: row[name] for name in new} for row in tables.rows(stream.table)] == [old, new]
    assert DeltaTable(stream.table).version() == before + 1
    assert "note" not in tables.read(stream.table, before).column_names


def test_a_table_that_another_engine_made_keeps_its_types_and_partitions(stream):
    made = pa.table({"id": pa.array([1], pa.int32()), "region": ["north pole"], "tags": [["old"]]})
    write_deltalake(stream.table, made, partition_by=["region"])
    stream.source.put("a.json", json_lines({"id": "2", "region": "north pole", "tags": ["new"]}, {"id": 3}))

    stream.run()

    assert [(row["id"], row["region"], row["tags"]) for row in tables.rows(stream.table)] == [
        (1, "north pole", ["old"]),
        (2, "north pole", ["new"]),
        (3, None, None),
    ]
    assert tables.read(stream.table).schema.field("id").type == pa.int32()
    assert DeltaTable(stream.table).metadata().partition_columns == ["region"]


def test_another_engine_may_delete_compact_and_checkpoint_between_runs(stream):
    load_one_commit_each(stream, ["a", "b", "c"])
    other = DeltaTable(stream.table)
    other.delete("id = 'b'")
    other.optimize.compact()
    other.create_checkpoint()
    stream.forget_state()
    stream.source.put("d.json", with_ids("d"))

    assert stream.run()["files_ingested"] == 1

    assert tables.column(stream.table, "id") == ["a", "c", "d"]


def test_a_checkpoint_stands_in_for_the_commits_before_it(stream):
    stream.target["properties"] = {"delta.checkpointInterval": "3"}
    load_one_commit_each(stream, list("abcdefgh"))
    checkpoints = sorted(Path(stream.table, "_delta_log").glob("*.checkpoint*.parquet"))
    assert checkpoints
    replaced = [commit for commit in logs.commits(stream.table) if commit.stem < checkpoints[-1].name[:20]]
    assert replaced
    for commit in replaced:
        commit.unlink()

    assert tables.column(stream.table, "id") == list("abcdefgh")

    stream.source.put("i.json", with_ids("i"))
    assert stream.run()["files_ingested"] == 1
    assert tables.column(stream.table, "id") == list("abcdefghi")


def test_compaction_changes_the_files_and_no_row(stream):
    load_one_commit_each(stream, list("abcdefghijkl"))
    before, known = tables.rows(stream.table), len(logs.commits(stream.table))

    stream.ask("maintain")

    assert len(DeltaTable(stream.table).file_uris()) == 1
    assert tables.rows(stream.table) == before
    commits = logs.commits(stream.table)[known:]
    changes = [action for commit in commits for kind in ("add", "remove") for action in logs.actions(commit, kind)]
    # A streaming reader would take the rows of a data change for new ones.
    assert {action["dataChange"] for action in changes} == {False}


def test_undo_takes_one_file_out_of_a_data_file_that_it_shares(stream):
    for value in "abc":
        stream.source.put(f"{value}.json", with_ids(f"{value}1", f"{value}2"))
    stream.run()
    kept = [row for row in tables.rows(stream.table) if not row["id"].startswith("b")]

    stream.ask("undo", "b.json")

    assert len(kept) == 4
    assert tables.rows(stream.table) == kept


def test_the_evidence_tables_agree_with_the_target(stream):
    stream.top |= {"quality_rules": {"not_null": ["name"]}, "on_quality_fail": "quarantine"}
    stream.source.put("a.json", json_lines({"id": "1", "name": "kept"}, {"id": "2"}))

    stream.run()

    evidence = f"{stream.table}/_landfall/default/ops/ctrl_ingestion_"
    [batch], [held], [rule] = (tables.rows(evidence + name, "run_id") for name in ("runs", "quarantine", "quality"))
    [origin] = tables.column(stream.table, "_metadata")
    assert batch["run_id"] == held["run_id"] == rule["run_id"] == origin["run_id"]
    assert (batch["rows_written"], batch["rows_quarantined"], rule["failed_count"]) == (1, 1, 1)
    assert held["rule_name"] == "name_not_null"
    [run] = tables.rows(evidence + "streams", "stream_run_id")
    assert (run["stream_run_id"], run["status"]) == (batch["parent_run_id"], "SUCCESS")
