# Reads the few things in a contract that decide infrastructure, and makes no resource. The scheduler validates the rest
# during apply. No expression here may fail on a bad contract: what is wrong goes into the `problems` output.

locals {
  contract = yamldecode(var.text)

  # `cloudFiles.cleanSource.moveDestination` and `cleanSourceMoveDestination` both become `cleansourcemovedestination`.
  options = merge([
    for section in ["options", "read"] : {
      for key, values in {
        for key in try(keys(local.contract.source[section]), []) :
        replace(lower(key), "/^cloudfiles\\.|[._]/", "") => try(tostring(local.contract.source[section][key]), null)...
      } : key => values[0] if values[0] != null
    }
  ]...)

  name         = try(coalesce(tostring(local.contract.name)), "default")
  clean_source = upper(trimspace(lookup(local.options, "cleansource", "OFF")))

  lists_only = try(
    lower(trimspace(local.options.usenotifications)) == "false",
    lower(local.contract.source.discovery.strategy) == "file_listing",
    false,
  )

  has_glue = try(local.contract.target.glue != null, false)
  glue     = try({ for key in ["database", "table"] : key => lower(local.contract.target.glue[key]) }, null)
}
