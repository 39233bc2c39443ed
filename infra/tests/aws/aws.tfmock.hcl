# Values that AWS would choose, given at plan time so that the policies and the manifest can be read.

mock_data "aws_caller_identity" {
  defaults = { account_id = "111122223333" }
}

mock_data "aws_partition" {
  defaults = { partition = "aws" }
}

mock_data "aws_region" {
  defaults = { region = "eu-west-1" }
}

mock_resource "aws_s3_bucket" {
  override_during = plan
  defaults        = { bucket = "own", arn = "arn:aws:s3:::own" }
}

mock_resource "aws_sqs_queue" {
  override_during = plan
  defaults        = { url = "https://sqs.example/queue", arn = "arn:aws:sqs:eu-west-1:111122223333:queue" }
}

mock_resource "aws_sns_topic" {
  override_during = plan
  defaults        = { arn = "arn:aws:sns:eu-west-1:111122223333:own" }
}

mock_resource "aws_dynamodb_table" {
  override_during = plan
  defaults        = { arn = "arn:aws:dynamodb:eu-west-1:111122223333:table/state" }
}

mock_resource "aws_cloudwatch_log_group" {
  override_during = plan
  defaults        = { arn = "arn:aws:logs:eu-west-1:111122223333:log-group:function" }
}

mock_resource "aws_cloudwatch_event_rule" {
  override_during = plan
  defaults        = { arn = "arn:aws:events:eu-west-1:111122223333:rule/bucket" }
}
