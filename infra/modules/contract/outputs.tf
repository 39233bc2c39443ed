output "stream" {
  description = "What the infrastructure needs to know of the stream. Complete only when there are no problems."
  value = {
    name                 = local.name
    source               = local.source
    table                = lookup(local.folders, "table", null)
    writes               = [for role in ["table", "checkpoint", "evidence"] : local.folders[role] if contains(keys(local.folders), role)]
    cleans_source        = contains(["DELETE", "MOVE"], local.clean_source)
    move_destination     = lookup(local.folders, "move_destination", null)
    glue                 = local.glue
    lists_only           = local.lists_only
    run_schedule         = local.run_schedule
    backfill_schedule    = local.backfill_schedule
    longest_wait_seconds = local.longest_wait_seconds
  }
}

output "problems" {
  description = "Why the contract cannot be deployed, each with its fix."
  value = compact(concat(
    [
      local.written.source == null ? "`source.path` is missing." : "",
      local.written.table == null ? "the target is missing. Set `target.path`, or `catalog`, `schema` and `table`." : "",
      local.by_catalog && local.warehouse == "" ? "the target is named by catalog. Set the module's `warehouse`." : "",
      local.clean_source == "MOVE" && local.written.move_destination == null ? "`cleanSource: MOVE` needs `cleanSource.moveDestination`." : "",
      # landfall takes the last of two that differ only in letter case, and Terraform does not keep the order of keys.
      length(distinct(lookup(local.option_values, "cleansourcemovedestination", []))) > 1 ? "`cleanSource.moveDestination` is given twice. Keep one." : "",
      # Terraform lets a merged key replace one written above it, and landfall does not.
      length(regexall("(?m)(^|[{,])[ \\t-]*<<\\s*:", var.text)) > length(regexall("(:|&\\S+|-|\\{)\\s*<<\\s*:", var.text)) ? "Terraform misreads YAML's merge key `<<` below another key. Put it first in its mapping." : "",
      local.has_glue && local.glue == null ? "`target.glue` needs a `database` and a `table`." : "",
      local.schedule != null && local.cron == null && !can(regex("^rate\\([1-9][0-9]* (minute|hour|day)s?\\)$", local.schedule)) ?
      "`trigger.schedule` is ${jsonencode(local.schedule)}. Write rate(15 minutes), or a cron of six fields such as cron(0 2 * * ? *)." : "",
    ],
    [
      for role, url in local.urls :
      "the ${replace(role, "_", " ")} ${jsonencode(local.written[role])} is not on S3. Use an s3:// URL, or map its prefix in the module's `mounts`."
      if url == null && !(role == "table" && local.by_catalog && local.warehouse == "")
    ],
    [for key in local.unclear_names : "${key} does not read as text. Put it in quotes."],
    [
      for key, text in local.durations : "`${key}` is ${jsonencode(text)}. Write a number and a unit, such as \"12 hours\"."
      if key != "schedule" && !contains(keys(local.seconds), key)
    ],
  ))
}
