# Reads the few things in a contract that decide infrastructure, and makes no resource. The scheduler validates the rest
# during apply. No expression here may fail on a bad contract: what is wrong goes into the `problems` output.

locals {
  contract = yamldecode(var.text)

  name         = try(coalesce(tostring(local.contract.name)), "default")
  clean_source = upper(trimspace(lookup(local.options, "cleansource", "OFF")))

  lists_only = try(
    lower(trimspace(local.options.usenotifications)) == "false",
    lower(trimspace(local.contract.source.discovery.strategy)) == "file_listing",
    false,
  )

  has_glue = try(local.contract.target.glue != null, false)
  glue     = try({ for key in ["database", "table"] : key => lower(local.contract.target.glue[key]) }, null)

  # The names that are in use, as YAML gave them.
  names = merge(
    try({ "`name`" = coalesce(local.contract.name) }, {}),
    try({ for key in keys(local.glue) : "`target.glue.${key}`" => local.contract.target.glue[key] }, {}),
    { for key, value in local.catalog_names : "`target.${key}`${key == "schema" ? " or `layer`" : ""}" => value if local.by_catalog },
  )

  # Without quotes, Terraform and landfall disagree on `no`, `007`, `2024_01` and `2024-01-01`.
  number_or_date = "(?i)^[-+]?(0[box][0-9a-f_]+|[0-9.][0-9._e+-]*(t[0-9:.+-]+z?)?)$"
  unclear_names = [
    for key, value in local.names : key if !startswith(jsonencode(value), "\"") ||
    can(regex(local.number_or_date, value)) && !strcontains(replace(var.text, "'", "\""), jsonencode(value))
  ]
}
