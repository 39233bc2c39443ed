# What each function may do to the users' data, derived from the contracts.
#
# Grants grow with the number of streams, so they are spread over managed policies: all of a role's inline policies
# together have only 10,240 characters.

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

  # Each stream's names, by what they are to it. `below` takes in every name that starts with this one.
  names = {
    for label, stream in local.streams : label => {
      source = concat(
        [{ name = "${stream.source.bucket}/${stream.source.prefix}", below = true }],
        [for key in stream.source.keys : { name = "${stream.source.bucket}/${key}", below = false }],
      )
      # A glob may be listed from the folder that holds it.
      source_folder    = [{ name = "${stream.source.bucket}/${replace(stream.source.prefix, "/[^/]*$/", "")}", below = true }]
      writes           = [for at in stream.writes : { name = "${at.bucket}/${at.folder}", below = true }]
      move_destination = [for at in stream.move_destination[*] : { name = "${at.bucket}/${at.folder}", below = true }]
      glue = flatten([
        for glue in stream.glue[*] : [
          for name in ["catalog", "database/${glue.database}", "table/${glue.database}/${glue.table}"] : { name = name, below = false }
        ]
      ])
    }
  }

  # IAM reads `*` and `?` as wildcards and `$` as the start of a variable, unless each is wrapped as a variable itself.
  # In this replacement, `$$` is a dollar sign and `$0` the match.
  as_iam_text = join("", ["$$", "{$0}"])

  patterns = {
    for label, roles in local.names : label => {
      for role, names in roles : role => [for at in names : "${replace(at.name, "/[*?$]/", local.as_iam_text)}${at.below ? "*" : ""}"]
    }
  }

  # Whoever reads also lists: without that, S3 answers 403 instead of 404 for a missing key.
  access_by_stream = {
    # EventBridge keys may or may not be encoded; a HEAD of each reading settles which.
    file-arrival = [
      for label, of in local.patterns : { read = of.source, list = of.source }
      if !local.streams[label].lists_only && contains(local.rule_buckets, local.streams[label].source.bucket)
    ]

    backfill = [for of in local.patterns : { list = concat(of.source, of.source_folder) }]

    scheduler = [
      for label, of in local.patterns : {
        list      = concat(of.source, of.source_folder, of.writes, of.move_destination)
        read      = of.source
        write     = of.writes
        remove    = local.streams[label].cleans_source ? of.source : []
        move_from = length(of.move_destination) > 0 ? of.source : []
        move_to   = of.move_destination
        catalog   = of.glue
      }
    ]
  }

  # Sorted and without repeats. Grants with the same `statement` are neighbours.
  grants = {
    for function, streams in local.access_by_stream : function => flatten([
      for access in keys(local.actions) : [
        for pattern in toset(flatten([for stream in streams : try(stream[access], [])])) :
        { access = access, pattern = pattern, statement = access == "list" ? "list ${split("/", pattern)[0]}" : access }
      ]
    ])
  }

  # An upper bound on what each grant adds to a policy: its pattern, the start of its ARN, and a statement if it opens one.
  grant_characters = {
    for function, grants in local.grants : function => [
      for index, grant in grants : sum([
        length(jsonencode(grant.pattern)),
        lookup({ list = 0, catalog = 50 }, grant.access, 22),
        try(grants[index - 1].statement, "") == grant.statement ? 0 : 140,
      ])
    ]
  }

  # A managed policy has 6,144 characters. Grants are laid end to end, and each goes into the policy in whose stretch it
  # starts. A stretch leaves room for the longest grant to hang over its end, and for a statement to be opened again.
  stretch = { for function, sizes in local.grant_characters : function => max(1000, 5800 - max(0, sizes...)) }

  grants_by_policy = {
    for function, grants in local.grants : function => {
      for index, grant in grants :
      1 + floor(sum(concat([0], slice(local.grant_characters[function], 0, index))) / local.stretch[function]) => grant...
    }
  }

  data_policies = merge([
    for function, policies in local.grants_by_policy : {
      for number, grants in policies : "${function}-data-${number}" => {
        function = function
        statements = concat(
          [
            for access, patterns in { for grant in grants : grant.access => grant.pattern... if grant.access != "list" } : {
              Effect   = "Allow"
              Action   = local.actions[access]
              Resource = formatlist("%s:%s", access == "catalog" ? local.arn_prefix.glue : "arn:${local.partition}:s3::", patterns)
            }
          ],
          [
            for bucket, patterns in { for grant in grants : split("/", grant.pattern)[0] => grant.pattern... if grant.access == "list" } : merge(
              { Effect = "Allow", Action = local.actions.list, Resource = ["arn:${local.partition}:s3:::${bucket}"] },
              # A listing of the whole bucket may come with no prefix, which no condition on the prefix would admit.
              contains(patterns, "${bucket}/*") ? null : {
                Condition = { StringLike = { "s3:prefix" = [for pattern in patterns : trimprefix(pattern, "${bucket}/")] } }
              },
            )
          ],
        )
      }
    }
  ]...)
}

resource "aws_iam_policy" "data" {
  for_each = local.data_policies

  name   = "${var.name}-${each.key}"
  policy = jsonencode({ Version = "2012-10-17", Statement = each.value.statements })
  tags   = var.tags
}

resource "aws_iam_role_policy_attachment" "data" {
  for_each = local.data_policies

  role       = aws_iam_role.function[each.value.function].name
  policy_arn = aws_iam_policy.data[each.key].arn
}
