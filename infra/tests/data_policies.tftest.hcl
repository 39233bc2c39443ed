variables {
  arn_starts = { s3 = "arn:aws-us-gov:s3:::", glue = "arn:aws-us-gov:glue:us-gov-west-1:111122223333:" }
}

run "many_grants_are_spread_over_policies_that_fit" {
  command = plan
  module { source = "./modules/data_policies" }
  variables {
    access = {
      list    = [for n in range(200) : "bucket-${n % 50}/landing/stream-${n}/*"]
      write   = [for n in range(200) : "bucket-${n % 50}/bronze/stream-${n}/*"]
      catalog = [for n in range(100) : "table/bronze/stream_${n}"]
    }
  }

  assert {
    condition     = length(output.documents) > 1 && alltrue([for document in output.documents : length(document) <= 6144])
    error_message = "The sizes are ${jsonencode([for document in output.documents : length(document)])}."
  }
  assert {
    condition = toset(flatten([
      for document in output.documents : [
        for statement in jsondecode(document).Statement :
        try(formatlist("%s/%s", statement.Resource[0], statement.Condition.StringLike["s3:prefix"]), statement.Resource)
      ]
      ])) == setunion(
      [for pattern in setunion(var.access.list, var.access.write) : "${var.arn_starts.s3}${pattern}"],
      [for pattern in var.access.catalog : "${var.arn_starts.glue}${pattern}"],
    )
    error_message = "The policies must hold exactly the grants."
  }
}

run "a_whole_bucket_may_be_listed_with_no_prefix" {
  command = plan
  module { source = "./modules/data_policies" }
  variables { access = { list = ["lake/*", "lake/orders/*"] } }

  assert {
    condition     = keys(one(jsondecode(output.documents[1]).Statement)) == ["Action", "Effect", "Resource"]
    error_message = output.documents[1]
  }
}
