# Finds the options in every spelling that the contract crate's `Node::pairs` and `plain_key` accept.

locals {
  # A mapping adds its keys after a dot. Terraform has no recursion, and the longest name has five parts:
  # spark.databricks.cloudFiles.cleanSource.moveDestination.
  option_pairs = flatten([
    for top in [for section in ["read", "options"] : try(local.contract.source[section], {})] : [
      for a in try(keys(top), []) : [
        for b in try(keys(top[a]), [null]) : [
          for c in try(keys(top[a][b]), [null]) : [
            for d in try(keys(top[a][b][c]), [null]) : [
              for e in try(keys(top[a][b][c][d]), [null]) : {
                name  = replace(lower(trimspace(join(".", compact([a, b, c, d, e])))), "_", "")
                value = try(top[a][b][c][d][e], top[a][b][c][d], top[a][b][c], top[a][b], top[a])
              }
            ]
          ]
        ]
      ]
    ]
  ])

  # `cloudFiles.cleanSource.moveDestination` and `cleanSourceMoveDestination` both become `cleansourcemovedestination`.
  option_values = {
    for pair in local.option_pairs :
    replace(trimprefix(trimprefix(pair.name, "spark.databricks."), "cloudfiles."), ".", "") =>
    try(tostring(pair.value), join(",", pair.value), "")... if pair.value != null
  }

  options = { for name, values in local.option_values : name => values[0] }
}
