# Carries each source bucket's events to the queue: by the module's own topic, an existing topic, or EventBridge.

locals {
  sources_by_bucket = { for stream in local.streams : stream.source.bucket => stream.source... if !stream.lists_only }
  event_buckets     = toset(keys(local.sources_by_bucket))

  own_topic_buckets    = setintersection(local.event_buckets, var.manage_notifications)
  shared_topic_buckets = setintersection(local.event_buckets, keys(var.topic_arns))
  topic_buckets        = setunion(local.own_topic_buckets, local.shared_topic_buckets)
  rule_buckets         = setintersection(local.event_buckets, var.eventbridge_buckets)
  unrouted_buckets     = setsubtract(local.event_buckets, setunion(local.topic_buckets, local.rule_buckets))

  topic_arns = merge(
    { for bucket, topic in aws_sns_topic.own : bucket => topic.arn },
    { for bucket in local.shared_topic_buckets : bucket => var.topic_arns[bucket] },
  )

  # SNS keeps one subscription for a topic and a queue, so buckets that share a topic must ask for the same filter. The
  # provider needs the filter at plan time, when the ARNs may be unknown, so all buckets in topic_arns get the same one.
  filter_buckets = {
    for bucket in local.event_buckets : bucket => contains(local.shared_topic_buckets, bucket) ? local.shared_topic_buckets : toset([bucket])
  }

  # A bucket's name may be too long for a rule's, or hold dots, which a topic's may not.
  route_names = {
    for bucket in local.event_buckets : bucket => "${var.name}-${substr(replace(bucket, ".", "-"), 0, 22)}-${substr(sha256(bucket), 0, 8)}"
  }
}

module "key_filter" {
  source   = "./modules/key_filter"
  for_each = local.event_buckets

  service = contains(local.rule_buckets, each.key) ? "eventbridge" : "sns"
  sources = flatten([for bucket in local.filter_buckets[each.key] : local.sources_by_bucket[bucket]])
}

resource "aws_sns_topic" "own" {
  for_each = local.own_topic_buckets

  name              = local.route_names[each.key]
  kms_master_key_id = var.encryption_key_arn
  tags              = var.tags
}

resource "aws_sns_topic_policy" "own" {
  for_each = local.own_topic_buckets

  arn = aws_sns_topic.own[each.key].arn
  policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Principal = { Service = "s3.amazonaws.com" }
      Action    = "sns:Publish"
      Resource  = aws_sns_topic.own[each.key].arn
      Condition = {
        ArnEquals    = { "aws:SourceArn" = "arn:${local.partition}:s3:::${each.key}" }
        StringEquals = { "aws:SourceAccount" = local.account }
      }
    }]
  })
}

resource "aws_s3_bucket_notification" "own" {
  for_each = local.own_topic_buckets

  bucket = each.key

  topic {
    id        = var.name
    topic_arn = aws_sns_topic.own[each.key].arn
    events    = ["s3:ObjectCreated:*", "s3:ObjectRestore:Completed"]
  }

  # S3 refuses the document unless its test message can be published.
  depends_on = [aws_sns_topic_policy.own, terraform_data.checks]
}

# Removing one of the buckets that share a topic deletes their common subscription. This has the others make it again.
resource "terraform_data" "subscribers" {
  for_each = local.topic_buckets

  input = [for bucket in local.filter_buckets[each.key] : bucket if lookup(var.topic_arns, bucket, "") == lookup(var.topic_arns, each.key, "")]
}

resource "aws_sns_topic_subscription" "queue" {
  for_each = local.topic_buckets

  topic_arn            = local.topic_arns[each.key]
  protocol             = "sqs"
  endpoint             = aws_sqs_queue.arrivals.arn
  raw_message_delivery = true
  redrive_policy       = jsonencode({ deadLetterTargetArn = aws_sqs_queue.dead_letters["undelivered"].arn })

  # Only the key is tested: SNS multiplies the fields' counts, so adding the bucket and event name would leave two prefixes.
  filter_policy       = jsonencode({ Records = { s3 = { object = { key = module.key_filter[each.key].matchers } } } })
  filter_policy_scope = "MessageBody"

  lifecycle {
    replace_triggered_by = [terraform_data.subscribers[each.key]]
  }
}

resource "aws_cloudwatch_event_rule" "bucket" {
  for_each = local.rule_buckets

  name        = local.route_names[each.key]
  description = "Files that land in ${each.key}"
  tags        = var.tags

  event_pattern = jsonencode({
    source      = ["aws.s3"]
    detail-type = ["Object Created", "Object Restore Completed"]
    detail = {
      bucket = { name = [each.key] }
      object = { key = module.key_filter[each.key].matchers }
    }
  })
}

resource "aws_cloudwatch_event_target" "queue" {
  for_each = local.rule_buckets

  rule      = aws_cloudwatch_event_rule.bucket[each.key].name
  target_id = "queue"
  arn       = aws_sqs_queue.arrivals.arn

  dead_letter_config {
    arn = aws_sqs_queue.dead_letters["undelivered"].arn
  }
}
