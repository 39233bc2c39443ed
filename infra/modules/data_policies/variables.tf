variable "access" {
  description = "Patterns, already escaped for IAM, by kind of access: BUCKET/KEY for S3, and the end of the ARN for Glue."
  type        = map(set(string))
}

variable "arn_starts" {
  description = "What comes before a pattern in its ARN."
  type        = object({ s3 = string, glue = string })
}
