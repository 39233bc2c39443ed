# Turns each location in the contract into a bucket and a key.

locals {
  target_path = try(coalesce(tostring(local.contract.target.path)), null)
  by_catalog  = local.target_path == null && try(local.contract.target.table != null, false)
  warehouse   = replace(var.warehouse, "//+$/", "")

  catalog_names = {
    catalog = try(coalesce(local.contract.target.catalog), "main")
    schema  = try(coalesce(local.contract.target.schema), coalesce(local.contract.layer), "bronze")
    table   = try(local.contract.target.table, null)
  }

  # Null where the contract is silent. The default checkpoint and evidence lie under the table or the checkpoint.
  written = {
    source = try(coalesce(tostring(local.contract.source.path)), null)
    table  = local.by_catalog ? try(join("/", concat([local.warehouse], values(local.catalog_names))), null) : local.target_path
    checkpoint = try(
      coalesce(local.options.checkpointlocation),
      coalesce(tostring(local.contract.source.progress_location)),
      coalesce(tostring(local.contract.source.state.location.path)),
      null,
    )
    evidence = try(
      coalesce(tostring(local.contract.evidence.path)),
      local.by_catalog && local.warehouse != "" ? "${local.warehouse}/${local.catalog_names.catalog}/ops" : null,
      null,
    )
    move_destination = local.clean_source == "MOVE" ? lookup(local.options, "cleansourcemovedestination", null) : null
  }

  paths = { for role, path in local.written : role => trimprefix(path, "dbfs:") if path != null }

  mounts = {
    for mount in compact(split(",", var.mounts)) :
    replace(trimspace(split("=", mount)[0]), "//+$/", "") => replace(trimspace(regex("=(.*)", mount)[0]), "//+$/", "")...
  }

  # Mounts that match one path are prefixes of each other, so the last in sorted order is the longest.
  mounted = {
    for role, path in local.paths : role => concat([path], [
      for prefix, urls in local.mounts : "${urls[0]}${trimprefix(path, prefix)}" if startswith("${path}/", "${prefix}/")
    ])
  }

  urls = { for role, paths in local.mounted : role => try(regex("(?s)^s3[an]?://([A-Za-z0-9._-]+)(?:/(.*))?$", reverse(paths)[0]), null) }

  locations = {
    for role, url in local.urls : role => { bucket = url[0], key = url[1] == null ? "" : replace(url[1], "//+$/", "") } if url != null
  }

  # `folder` is what every key below the location starts with.
  folders = { for role, at in local.locations : role => { bucket = at.bucket, folder = at.key == "" ? "" : "${at.key}/" } }

  # A glob's plain start: the folders above the first name with a wildcard, then that name up to any special character.
  source_key     = try(local.locations.source.key, "")
  source_is_glob = can(regex("[*?\\[{]", local.source_key))
  source_literal = regex("^(?:[^*?\\[{/]*/)*[^*?\\[\\]{}\\\\]*", local.source_key)

  source = {
    bucket = try(local.locations.source.bucket, "")
    # Every file of the stream starts with `prefix` or is in `keys`: a path with no final slash may name a single file.
    prefix = local.source_is_glob ? local.source_literal : try(local.folders.source.folder, "")
    keys   = local.source_is_glob || try(endswith(local.written.source, "/"), true) ? [] : compact([local.source_key])
  }
}
