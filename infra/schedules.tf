# Up to three schedules for each stream: its own runs, backfill, and the daily maintain.

locals {
  # Spreads maintain over the day, at a time that stays the same for a label.
  maintain_minute = { for label in keys(local.streams) : label => parseint(substr(sha256(label), 0, 8), 16) % 1440 }

  schedules = merge([
    for label, stream in local.streams : {
      for kind, schedule in {
        run = {
          expression = stream.run_schedule
          function   = stream.lists_only ? "backfill" : "scheduler"
          input      = jsonencode({ stream = label, task = "schedule" })
        }
        backfill = {
          expression = stream.backfill_schedule
          function   = "backfill"
          input      = jsonencode({ stream = label })
        }
        maintain = {
          expression = "cron(${local.maintain_minute[label] % 60} ${floor(local.maintain_minute[label] / 60)} * * ? *)"
          function   = "scheduler"
          input      = jsonencode({ stream = label, task = "maintain" })
        }
      } : "${label}-${kind}" => schedule if schedule.expression != null
    }
  ]...)
}

resource "aws_scheduler_schedule_group" "this" {
  name = var.name
  tags = var.tags
}

resource "aws_scheduler_schedule" "this" {
  for_each = local.schedules

  name                = each.key
  group_name          = aws_scheduler_schedule_group.this.name
  schedule_expression = each.value.expression

  flexible_time_window {
    mode = "OFF"
  }

  target {
    arn      = aws_lambda_function.this[each.value.function].arn
    role_arn = aws_iam_role.schedules.arn
    input    = each.value.input
  }

  depends_on = [aws_iam_role_policy.schedules]
}

resource "aws_iam_role" "schedules" {
  name                 = "${var.name}-schedules"
  permissions_boundary = var.permissions_boundary
  tags                 = var.tags

  assume_role_policy = jsonencode({
    Version = "2012-10-17"
    Statement = [{
      Effect    = "Allow"
      Principal = { Service = "scheduler.amazonaws.com" }
      Action    = "sts:AssumeRole"
      Condition = {
        StringEquals = { "aws:SourceAccount" = local.account, "aws:SourceArn" = "${local.arn_prefix.scheduler}:schedule-group/${var.name}" }
      }
    }]
  })
}

resource "aws_iam_role_policy" "schedules" {
  name = "invoke"
  role = aws_iam_role.schedules.name

  policy = jsonencode({
    Version   = "2012-10-17"
    Statement = [{ Effect = "Allow", Action = "lambda:InvokeFunction", Resource = [local.function_arns.scheduler, local.function_arns.backfill] }]
  })
}
