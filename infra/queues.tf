# The queue that feeds file-arrival, and its two dead-letter queues: `unprocessed` for messages that file-arrival kept
# failing on, `undelivered` for events that SNS or EventBridge could not put on the queue.

locals {
  queue_names             = { for queue in ["arrivals", "unprocessed", "undelivered"] : queue => "${var.name}-${queue}" }
  queue_retention_seconds = 14 * 86400
  dead_letter_queue_urls  = [for queue in ["unprocessed", "undelivered"] : aws_sqs_queue.dead_letters[queue].url]

  senders = merge(
    length(local.topic_buckets) == 0 ? {} : { "sns.amazonaws.com" = distinct(values(local.topic_arns)) },
    length(local.rule_buckets) == 0 ? {} : { "events.amazonaws.com" = [for rule in aws_cloudwatch_event_rule.bucket : rule.arn] },
  )

  without_tls = { Bool = { "aws:SecureTransport" = "false", "aws:PrincipalIsAWSService" = "false" } }

  queue_policies = {
    for queue, name in local.queue_names : queue => jsonencode({
      Version = "2012-10-17"
      Statement = concat(
        [{ Effect = "Deny", Principal = "*", Action = "sqs:*", Resource = "${local.arn_prefix.sqs}:${name}", Condition = local.without_tls }],
        [
          for service, arns in local.senders : {
            Effect    = "Allow"
            Principal = { Service = service }
            Action    = "sqs:SendMessage"
            Resource  = "${local.arn_prefix.sqs}:${name}"
            Condition = { ArnEquals = { "aws:SourceArn" = arns } }
          } if queue != "unprocessed"
        ],
      )
    })
  }
}

resource "aws_sqs_queue" "arrivals" {
  name                      = local.queue_names.arrivals
  policy                    = local.queue_policies.arrivals
  message_retention_seconds = local.queue_retention_seconds
  kms_master_key_id         = var.encryption_key_arn
  sqs_managed_sse_enabled   = var.encryption_key_arn == null ? true : null
  tags                      = var.tags

  # Lambda's advice: room for a throttled batch to be tried again before its messages reappear.
  visibility_timeout_seconds = 6 * local.functions.file-arrival.timeout_seconds
  redrive_policy             = jsonencode({ deadLetterTargetArn = aws_sqs_queue.dead_letters["unprocessed"].arn, maxReceiveCount = 5 })
}

resource "aws_sqs_queue" "dead_letters" {
  for_each = toset(["unprocessed", "undelivered"])

  name                      = local.queue_names[each.key]
  policy                    = local.queue_policies[each.key]
  message_retention_seconds = local.queue_retention_seconds
  kms_master_key_id         = var.encryption_key_arn
  sqs_managed_sse_enabled   = var.encryption_key_arn == null ? true : null
  tags                      = var.tags
}

resource "aws_lambda_event_source_mapping" "arrivals" {
  event_source_arn        = aws_sqs_queue.arrivals.arn
  function_name           = aws_lambda_function.this["file-arrival"].arn
  function_response_types = ["ReportBatchItemFailures"]
  tags                    = var.tags

  # A larger batch needs a batching window, and with any window Lambda may hold a lone message for 20 seconds.
  batch_size = 10
}
