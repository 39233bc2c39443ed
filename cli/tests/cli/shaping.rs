//! The keys that change rows on their way in, and the table's partitions.

use serde_json::json;

use crate::harness::{Lake, assert_has, assert_names, sorted};

#[test]
fn derived_columns_see_earlier_ones_and_are_seen_by_rules() {
    let lake = Lake::json(json!({"schema": "price BIGINT, count BIGINT"}));
    lake.amend(json!({
        "derived_columns": {"cost": "price * `count`", "dear": "cost > 10", "origin": "upper(_metadata.file_name)"},
        "quality_rules": {"not_null": "cost"},
        "on_quality_fail": "quarantine",
    }));
    lake.put_rows("a.json", json!([{"price": 2, "count": 3}, {"price": 4}, {"price": 4, "count": 5}]));
    lake.run();
    assert_eq!(lake.select("cost dear origin"), json!([[6, false, "A.JSON"], [20, true, "A.JSON"]]));
}

#[test]
fn a_derived_column_can_join_a_loaded_table() {
    let lake = Lake::plain();
    lake.put_ids("a.json", "a");
    lake.run();
    lake.amend(json!({"derived_columns": {"loud": "upper(id)"}}));
    lake.put_ids("b.json", "b");
    lake.run();
    assert_eq!(lake.select("loud"), json!([null, "B"]));
    lake.ask(0, &["replay", "--all"]);
    assert_eq!(lake.select("loud"), json!(["A", "B"]));
}

#[test]
fn a_filter_drops_false_and_null_before_the_rules_see_them() {
    let lake = Lake::plain();
    lake.amend(json!({"filter_expression": "level >= 3", "quality_rules": {"not_null": "id"}}));
    lake.put_rows("a.json", json!([{"level": 1}, {"id": "unknown"}, {"id": "kept", "level": 10}]));
    assert_has(&lake.run(), json!({"total_rows_read": 3, "total_rows_dropped": 2}));
    assert_eq!(lake.select("id _metadata.row_index"), json!([["kept", 2]]));
    lake.ask(0, &["verify"]);
}

#[test]
fn columns_left_out_are_neither_added_nor_rescued() {
    let lake = Lake::plain();
    lake.amend(json!({"select_columns": ["id", "Post Code"], "column_mapping": {"Post Code": "zip"}}));
    lake.put_rows("a.json", json!([{"id": "a", "Post Code": "1", "secret": "s"}]));
    lake.run();
    lake.put_rows("b.json", json!([{"id": "b", "post code": "2", "later": "l"}]));
    lake.run();
    assert_eq!(lake.table().types(), json!({"id": "string", "zip": "string"}));
    assert_eq!(lake.select("id zip _rescued_data"), json!([["a", "1", null], ["b", "2", null]]));
}

#[test]
fn a_mapped_column_has_its_new_name_in_rules() {
    let lake = Lake::new("csv", json!({}));
    lake.amend(json!({
        "column_mapping": {"Ref": "id"}, "quality_rules": {"not_null": "id"}, "on_quality_fail": "quarantine",
    }));
    lake.put("a.csv", "Ref,size\na,1\n,2\n");
    assert_eq!(lake.run()["total_rows_quarantined"], 1);
    assert_eq!(lake.select("id size"), json!([["a", "1"]]));
}

#[test]
fn partitions_hold_any_value_through_undo_and_compaction() {
    let lake = Lake::json(json!({"schema": "id STRING, zone STRING, day DATE", "maxFilesPerTrigger": 2}));
    lake.amend(json!({"target": {"partition_by": ["zone", "day"]}}));
    for id in ["a", "b", "c"] {
        let rows = json!([{"id": id, "zone": "../50% a=b", "day": "2024-02-29"}, {"id": id}]);
        lake.put_rows(&format!("{id}.json"), rows);
    }
    lake.run();
    lake.ask(0, &["undo", "a.json"]);
    lake.ask(0, &["maintain"]);
    let expected = json!([
        ["b", "../50% a=b", "2024-02-29"],
        ["b", null, null],
        ["c", "../50% a=b", "2024-02-29"],
        ["c", null, null],
    ]);
    assert_eq!(sorted(lake.select("id zone day")), expected);
    assert_eq!(lake.table().metadata["partitionColumns"], json!(["zone", "day"]));
    assert_eq!(lake.table().files.len(), 2);

    lake.amend(json!({"target": {"partition_by": ["id"]}}));
    lake.put_ids("d.json", "d");
    assert_names(lake.refusal(&["run"]), "partition_by");
}

#[test]
fn a_partition_date_past_the_year_9999_fails_only_its_file() {
    let lake = Lake::json(json!({"schema": "p INT"}));
    lake.amend(json!({"derived_columns": {"d": "CAST(p AS DATE)"}, "target": {"partition_by": ["d"]}}));
    lake.put_rows("far.json", json!([{"p": 1}, {"p": 1_700_000_000}]));
    lake.put_rows("near.json", json!([{"p": 19_723}]));
    lake.ask(3, &["run"]);
    assert_eq!(lake.states(), json!({"far.json": "FAILED", "near.json": "INGESTED"}));
    assert_names(&lake.file("far.json")["error"], "`d` 9999");
    assert_eq!(lake.select("p d"), json!([[19_723, "2024-01-01"]]));
}

#[test]
fn a_field_that_is_read_and_not_stored_is_null_in_a_batch_that_lacks_it() {
    let replaced = json!({"derived_columns": {"n": "coalesce(n + 1, 0)"}});
    let left_out = json!({"derived_columns": {"n": "coalesce(`Raw_N` + 1, 0)"}, "select_columns": ["id"]});
    for (shaping, header) in [(replaced, "id,n"), (left_out, "id,Raw N")] {
        for mode in ["addNewColumns", "rescue"] {
            let lake = Lake::new("csv", json!({"inferColumnTypes": true, "schemaEvolutionMode": mode}));
            lake.amend(shaping.clone());
            for (name, text) in
                [("a", format!("{header}\na,1")), ("b", "id\nb".into()), ("c", format!("{header}\nc,5"))]
            {
                lake.put(&format!("{name}.csv"), text);
                lake.run();
            }
            assert_eq!(lake.select("id n _rescued_data"), json!([["a", 2, null], ["b", 0, null], ["c", 6, null]]));
            lake.amend(json!({"filter_expression": "misspelt > 1"}));
            assert_names(lake.refusal(&["run"]), "misspelt");
        }
    }
}

#[test]
fn a_field_that_is_read_and_not_stored_keeps_its_type_and_its_names() {
    for mode in ["addNewColumns", "rescue"] {
        let lake = Lake::json(json!({"inferColumnTypes": true, "schemaEvolutionMode": mode}));
        lake.amend(json!({"select_columns": ["id"], "derived_columns": {"n": "sale.Unit_price * 2"}}));
        for (id, price) in [("a", json!(3)), ("b", json!(null)), ("c", json!(4))] {
            lake.put_rows(&format!("{id}.json"), json!([{"id": id, "sale": {"Unit price": price}}]));
            lake.run();
        }
        assert_eq!(lake.select("n _rescued_data"), json!([[6, null], [null, null], [8, null]]));
    }
}
