//! How the table's columns come about and change from run to run.

use serde_json::json;

use crate::harness::{Lake, assert_has, assert_names, items, select};

const ORDER: &str = "id STRING, buyer STRUCT<home:STRUCT<town:STRING>>, lines ARRAY<STRUCT<sku:STRING>>";

/// Loads an order that fits `ORDER`, and lands one with a new field at each depth.
fn drifting(mode: &str) -> Lake {
    let lake = Lake::json(json!({"schema": ORDER, "schemaEvolutionMode": mode}));
    lake.put_rows("a.json", json!([{"id": "a", "buyer": {"home": {"town": "Ely"}}, "lines": [{"sku": "s"}]}]));
    lake.run();
    let buyer = json!({"home": {"town": "Rye", "zip": "TN31"}});
    lake.put_rows("b.json", json!([{"id": "b", "note": "n", "buyer": buyer, "lines": [{"sku": "t", "unit": "kg"}]}]));
    lake
}

#[test]
fn new_fields_arrive_in_the_commit_that_carries_their_rows() {
    for mode in ["addNewColumns", "addNewColumnsWithTypeWidening"] {
        let lake = drifting(mode);
        let before = lake.table().version;
        lake.run();
        assert_eq!(lake.table().version, before + 1);
        let expected = json!([[null, null, [{"sku": "s", "unit": null}]], ["n", "TN31", [{"sku": "t", "unit": "kg"}]]]);
        assert_eq!(lake.select("note buyer.home.zip lines"), expected, "{mode}");
        assert_eq!(lake.rescued(), json!([null, null]));

        let history = lake.ask(0, &["schema"]);
        let change = items(&history).iter().find(|change| change["version"] == before + 1).unwrap();
        assert_names(&change["added"], "note zip unit");
        assert_names(&change["file"], "b.json");
    }
}

#[test]
fn rescue_keeps_new_fields_under_their_nesting_and_none_drops_them() {
    let rescued = json!({"note": "n", "buyer": {"home": {"zip": "TN31"}}, "lines": [{"sku": "t", "unit": "kg"}]});
    for (mode, expected) in [("rescue", rescued), ("none", json!(null))] {
        let lake = drifting(mode);
        let before = lake.table().types();
        lake.run();
        assert_eq!(lake.table().types(), before);
        assert_eq!(lake.select("buyer.home.town"), json!(["Ely", "Rye"]));
        assert_eq!(lake.rescued(), json!([null, expected]), "{mode}");
    }
}

#[test]
fn a_new_nested_field_can_stop_the_run() {
    let lake = drifting("failOnNewColumns");
    lake.put_rows("b.json", json!([{"id": "b", "lines": [{"sku": "t", "unit": "kg"}]}]));
    assert_names(&lake.ask(1, &["run"])["error_message"], "unit b.json");
    assert_eq!(lake.states(), json!({"a.json": "INGESTED", "b.json": "PENDING"}));
    lake.set_options(json!({"schemaEvolutionMode": "addNewColumns"}));
    lake.run();
    assert_eq!(lake.ids(), "a b");
}

#[test]
fn a_failed_file_adds_no_column() {
    let lake = Lake::plain();
    lake.amend(json!({"quality_rules": {"not_null": "id"}}));
    // The first round infers the schema from a sample, and the second evolves it.
    for round in ["first", "second"] {
        lake.put(&format!("{round}/cut.json"), "[{\"id\":\"x\",\"junk\":1},{\"id\":");
        lake.put_rows(&format!("{round}/rejected.json"), json!([{"id": null, "stray": 1}]));
        lake.put_ids(&format!("{round}/good.json"), round);
        assert_has(&lake.ask(3, &["run"]), json!({"files_failed": 2, "files_ingested": 1}));
        assert_eq!(lake.table().types(), json!({"id": "string"}), "{round}");
    }
}

#[test]
fn a_late_field_is_typed_from_its_whole_batch_and_then_keeps_its_type() {
    let lake = Lake::json(json!({"inferColumnTypes": true}));
    lake.put_ids("a.json", "a");
    lake.run();
    lake.put_rows("b.json", json!([{"weight": 2, "count": 1}]));
    lake.put_rows("c.json", json!([{"weight": 2.5, "count": 2}]));
    lake.run();
    lake.put_rows("d.json", json!([{"weight": 3, "count": 0.5}]));
    lake.run();
    assert_eq!(lake.select("weight count"), json!([[null, null], [2.0, 1], [2.5, 2], [3.0, null]]));
    assert_eq!(lake.rescued(), json!([null, null, null, {"count": 0.5}]));
}

#[test]
fn a_schema_overrides_hints_which_override_inference() {
    let lake = Lake::json(json!({
        "schema": "a SMALLINT", "schemaHints": "a STRING, b DECIMAL(4,1)", "inferColumnTypes": true,
        "schemaEvolutionMode": "addNewColumns",
    }));
    lake.put_rows("a.json", json!([{"a": 1, "b": 2, "c": 3}]));
    lake.run();
    assert_eq!(lake.table().types(), json!({"a": "short", "b": "decimal(4,1)", "c": "long"}));
}

#[test]
fn landfalls_columns_can_be_renamed_and_are_never_shared() {
    let lake =
        Lake::json(json!({"schemaHints": "n INT", "rescuedDataColumn": "extra", "columnNameOfCorruptRecord": "raw"}));
    lake.put("a.json", "{\"n\":\"x\",\"extra\":\"mine\",\"_metadata\":\"too\",\"unit (kg)\":\"1\"}\noops\n");
    lake.run();
    let expected = json!([["mine", "too", "1", null], [null, null, null, "oops"]]);
    assert_eq!(lake.select("extra_2 _metadata_2 unit__kg_ raw"), expected);
    assert_names(&lake.select("extra")[0], "_file_path");
    let fields = lake.table().schema()["fields"].clone();
    assert_names(select(&fields, "metadata"), "(kg)");
    assert!(!items(&select(&fields, "name")).contains(&json!("_rescued_data")));
}

#[test]
fn a_folder_wins_over_the_records_field() {
    let lake = Lake::plain();
    lake.put_rows("site=a%2Fb/1.json", json!([{"id": "same", "site": "a/b"}, {"id": "other", "site": "c"}]));
    lake.run();
    lake.put_ids("x/shift=late/site=d/2.json", "deep");
    lake.run();
    assert_eq!(
        lake.select("id site shift"),
        json!([["same", "a/b", null], ["other", "a/b", null], ["deep", "d", "late"]])
    );
    assert_eq!(lake.rescued(), json!([null, {"site": "c"}, null]));
}

#[test]
fn options_limit_and_type_the_folder_columns() {
    let cases = [
        (json!({"partitionColumns": "year"}), json!({"id": "string", "year": "string"})),
        (json!({"partitionColumns": ""}), json!({"id": "string"})),
        (json!({"schema": "id STRING, year INT"}), json!({"id": "string", "year": "integer"})),
        (json!({"inferColumnTypes": true}), json!({"id": "string", "year": "long", "site": "string"})),
    ];
    for (options, types) in cases {
        let lake = Lake::json(options.clone());
        lake.put_ids("year=2024/site=x/a.json", "a");
        lake.run();
        assert_eq!(lake.table().types(), types, "{options}");
        assert_eq!(lake.rescued(), json!([null]), "{options}");
    }
}
