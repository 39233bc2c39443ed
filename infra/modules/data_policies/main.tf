# Turns one function's grants into as many policies as they need, and makes no resource.

locals {
  actions = {
    list   = ["s3:ListBucket"]
    read   = ["s3:GetObject"]
    remove = ["s3:DeleteObject"]
    write  = ["s3:AbortMultipartUpload", "s3:DeleteObject", "s3:GetObject", "s3:PutObject"]
    # A copy carries its object's tags along.
    move_from = ["s3:GetObjectTagging"]
    move_to   = ["s3:AbortMultipartUpload", "s3:GetObject", "s3:PutObject", "s3:PutObjectTagging"]
    catalog   = ["glue:CreateTable", "glue:GetTable", "glue:UpdateTable"]
  }

  # Sorted, so grants with the same `statement` are neighbours.
  grants = flatten([
    for access, patterns in var.access : [
      for pattern in patterns : { access = access, pattern = pattern, statement = access == "list" ? "list ${split("/", pattern)[0]}" : access }
    ]
  ])

  # An upper bound on what each grant adds to a policy: its pattern, the start of its ARN, and a statement if it opens one.
  characters = [
    for index, grant in local.grants : sum([
      length(jsonencode(grant.pattern)),
      lookup({ list = 0, catalog = 50 }, grant.access, 22),
      try(local.grants[index - 1].statement, "") == grant.statement ? 0 : 140,
    ])
  ]

  # A managed policy has 6,144 characters. Grants are laid end to end, and each goes into the policy in whose stretch it
  # starts. A stretch leaves room for the longest grant to hang over its end, and for a statement to be opened again.
  stretch = max(1000, 5800 - max(0, local.characters...))

  grants_by_policy = {
    for index, grant in local.grants : 1 + floor(sum(concat([0], slice(local.characters, 0, index))) / local.stretch) => grant...
  }

  statements_by_policy = {
    for number, grants in local.grants_by_policy : number => concat(
      [
        for access, patterns in { for grant in grants : grant.access => grant.pattern... if grant.access != "list" } : {
          Effect   = "Allow"
          Action   = local.actions[access]
          Resource = formatlist("%s%s", access == "catalog" ? var.arn_starts.glue : var.arn_starts.s3, patterns)
        }
      ],
      [
        for bucket, patterns in { for grant in grants : split("/", grant.pattern)[0] => grant.pattern... if grant.access == "list" } : merge(
          { Effect = "Allow", Action = local.actions.list, Resource = ["${var.arn_starts.s3}${bucket}"] },
          # A listing of the whole bucket may come with no prefix, which no condition on the prefix would admit.
          contains(patterns, "${bucket}/*") ? null : {
            Condition = { StringLike = { "s3:prefix" = [for pattern in patterns : trimprefix(pattern, "${bucket}/")] } }
          },
        )
      ],
    )
  }
}
