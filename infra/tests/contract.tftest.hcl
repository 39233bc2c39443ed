# What the module reads from a contract. It must agree with the contract crate, or a policy would miss a location.

run "the_smallest_contract_gets_the_defaults" {
  command = plan
  module { source = "./modules/contract" }
  variables { text = "{source: {path: 's3a://lake/in/orders'}, target: {path: 's3://lake/out/orders/'}}" }

  assert {
    condition     = jsonencode(output.stream.source) == jsonencode({ bucket = "lake", prefix = "in/orders/", keys = ["in/orders"] })
    error_message = "The source is ${jsonencode(output.stream.source)}."
  }
  assert {
    condition     = output.stream.writes == [{ bucket = "lake", folder = "out/orders/" }] && !output.stream.cleans_source
    error_message = "Only the table may be written."
  }
  assert {
    condition     = output.stream.run_schedule == null && output.stream.backfill_schedule == "rate(1440 minutes)" && !output.stream.lists_only
    error_message = "It must run on arrival and be listed daily."
  }
}

run "volumes_take_the_longest_mount_that_ends_on_a_folder" {
  command = plan
  module { source = "./modules/contract" }
  variables {
    mounts    = "/Volumes/main=s3://wide, /Volumes/main/raw/=s3://narrow/r/,/Volumes/main/op=s3://wrong"
    warehouse = "s3://house/w/"
    text      = <<-YAML
      source:
        path: dbfs:/Volumes/main/raw/eu/day-[0-9]*/x
        read: {checkpoint_location: /Volumes/main/ops/cp}
      target: {catalog: sales, schema: raw, table: orders}
    YAML
  }

  assert {
    condition     = jsonencode(output.stream.source) == jsonencode({ bucket = "narrow", prefix = "r/eu/day-", keys = [] })
    error_message = "The source is ${jsonencode(output.stream.source)}."
  }
  assert {
    condition     = [for at in output.stream.writes : "${at.bucket}/${at.folder}"] == ["house/w/sales/raw/orders/", "wide/ops/cp/", "house/w/sales/ops/"]
    error_message = "It writes to ${jsonencode(output.stream.writes)}."
  }
}

run "the_newer_dialect_with_a_default_catalog_and_schema" {
  command = plan
  module { source = "./modules/contract" }
  variables {
    warehouse = "s3://house"
    text      = <<-YAML
      source:
        path: s3://lake
        state: {location: {path: "s3://ops/cp"}}
        discovery: {strategy: file_listing}
      layer: silver
      target: {table: orders}
      evidence: {path: "s3://ops/evidence"}
    YAML
  }

  assert {
    condition     = [for at in output.stream.writes : "${at.bucket}/${at.folder}"] == ["house/main/silver/orders/", "ops/cp/", "ops/evidence/"]
    error_message = "It writes to ${jsonencode(output.stream.writes)}."
  }
  assert {
    condition     = output.stream.source.prefix == "" && output.stream.run_schedule == "rate(5 minutes)" && output.stream.backfill_schedule == null
    error_message = "The whole bucket must be listed every five minutes, and on no other schedule."
  }
}

run "options_are_found_in_any_spelling" {
  command = plan
  module { source = "./modules/contract" }
  variables {
    text = <<-YAML
      trigger: {min_interval: 30s}
      source:
        path: s3://lake/in
        read: {CLOUDFILES.USENOTIFICATIONS: "False", partitionColumns: [a, b], header: null}
        options: {backfill_interval: interval 1 Day 90 minutes, cleansource: move, cleanSourceMoveDestination: "s3://lake/done"}
      target: {path: "s3://lake/out"}
    YAML
  }

  assert {
    condition     = output.stream.lists_only && output.stream.run_schedule == "rate(1 minute)" && output.stream.backfill_schedule == "rate(1530 minutes)"
    error_message = "The stream is ${jsonencode(output.stream)}."
  }
  assert {
    condition     = output.stream.cleans_source && output.stream.move_destination.folder == "done/"
    error_message = "The stream is ${jsonencode(output.stream)}."
  }
}

run "clean_source_off_grants_nothing_even_with_a_destination" {
  command = plan
  module { source = "./modules/contract" }
  variables {
    text = <<-YAML
      trigger: {schedule: "cron(0 2 ? * MON *)"}
      source:
        path: s3://lake/in
        options: {cleanSource: OFF, cleanSource.moveDestination: "s3://lake/done"}
      target: {path: "s3://lake/out"}
    YAML
  }

  assert {
    condition     = !output.stream.cleans_source && output.stream.move_destination == null
    error_message = "The stream is ${jsonencode(output.stream)}."
  }
  assert {
    condition     = output.stream.longest_wait_seconds == 7 * 86400
    error_message = "A file may wait a week for a weekly schedule."
  }
}

run "every_problem_is_named" {
  command = plan
  module { source = "./modules/contract" }
  variables {
    text = <<-YAML
      trigger: {schedule: "cron(0 2 * * *)"}
      source:
        path: /Volumes/main/in
        read: {cleanSource: MOVE, backfillInterval: daily}
      target: {table: 007, glue: {database: bronze}}
    YAML
  }

  assert {
    condition = length(output.problems) == 7 && alltrue([
      for cause in ["`trigger.schedule`", "`mounts`", "moveDestination", "`backfillInterval`", "`warehouse`", "`target.table`", "`target.glue`"] :
      strcontains(join(" ", output.problems), cause)
    ])
    error_message = "The problems are ${jsonencode(output.problems)}."
  }
}

run "a_contract_of_the_wrong_shape_has_problems_and_no_error" {
  command = plan
  module { source = "./modules/contract" }
  variables { text = "{source: [1], target: null, trigger: 3}" }

  assert {
    condition     = length(output.problems) == 2
    error_message = "The problems are ${jsonencode(output.problems)}."
  }
}

run "options_are_found_in_nested_mappings" {
  command = plan
  module { source = "./modules/contract" }
  variables {
    text = <<-YAML
      source:
        path: s3://lake/in
        read:
          cloudFiles: {useNotifications: false, cleanSource: MOVE, checkpoint_location: "s3://ops/cp", schemaHints: {}}
        options:
          spark: {databricks: {cloudFiles: {backfillInterval: 2 hours, cleanSource: {moveDestination: "s3://lake/done"}}}}
      target: {path: "s3://lake/out"}
    YAML
  }

  assert {
    condition     = output.stream.lists_only && output.stream.backfill_schedule == "rate(120 minutes)" && length(output.problems) == 0
    error_message = "The stream is ${jsonencode(output.stream)}, with the problems ${jsonencode(output.problems)}."
  }
  assert {
    condition     = [for at in concat(output.stream.writes, output.stream.move_destination[*]) : at.folder] == ["out/", "cp/", "done/"]
    error_message = "The stream is ${jsonencode(output.stream)}."
  }
}

run "options_are_found_behind_prefixes_and_spaces_and_in_lists" {
  command = plan
  module { source = "./modules/contract" }
  variables {
    text = <<-YAML
      source:
        path: s3://lake/in
        discovery: {strategy: " File_Listing "}
        options:
          spark.databricks.cloudFiles.backfillInterval: [2 hours]
          CLEANSOURCE: null
          cloud_files.clean_source: MOVE
          cleanSource: {moveDestination: "s3://lake/done"}
          " spark.databricks.checkpointLocation ": s3://ops/cp
      target: {path: "s3://lake/out"}
    YAML
  }

  assert {
    condition     = output.stream.lists_only && output.stream.backfill_schedule == "rate(120 minutes)" && length(output.problems) == 0
    error_message = "The stream is ${jsonencode(output.stream)}, with the problems ${jsonencode(output.problems)}."
  }
  assert {
    condition     = [for at in concat(output.stream.writes, output.stream.move_destination[*]) : at.folder] == ["out/", "cp/", "done/"]
    error_message = "The stream is ${jsonencode(output.stream)}."
  }
}

run "what_terraform_would_read_differently_is_a_problem" {
  command = plan
  module { source = "./modules/contract" }
  variables {
    warehouse = "s3://house"
    text      = <<-YAML
      name: off
      source:
        path: s3://lake/in
        read: {cleanSource: MOVE, cleanSource.moveDestination: "s3://lake/done"}
        options: {cleanSource.moveDestination: "s3://lake/Done", backfillInterval: .5 days}
        <<: {path: "s3://lake/other"}
      layer: 2024-01-01
      target: {catalog: 0b11, table: 2024_01, glue: {database: no, table: 1.10}}
    YAML
  }

  assert {
    condition = length(output.problems) == 9 && alltrue([
      for cause in [
        "`name`", "twice", "`backfillInterval`", "`<<`", "`layer`", "`target.catalog`", "`target.table`", "`target.glue.database`",
        "`target.glue.table`",
      ] : strcontains(join(" ", output.problems), cause)
    ])
    error_message = "The problems are ${jsonencode(output.problems)}."
  }
}

run "names_in_quotes_or_with_a_word_are_text" {
  command = plan
  module { source = "./modules/contract" }
  variables {
    warehouse = "s3://house"
    text      = <<-YAML
      name: "off"
      source: {path: "s3://lake/in"}
      target: {catalog: 2024_sales, schema: "2024-01-01", table: '2024_01'}
    YAML
  }

  assert {
    condition     = output.stream.table.folder == "2024_sales/2024-01-01/2024_01/" && length(output.problems) == 0
    error_message = "The table is ${jsonencode(output.stream.table)}, with the problems ${jsonencode(output.problems)}."
  }
}
