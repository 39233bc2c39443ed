# The bucket's events already go to a topic. landfall adds a filtered subscription and leaves the bucket, the topic and
# its other subscribers alone. One stream's source lies inside the other's, and both get the files there.

variable "topic_arn" {
  description = "The topic that receives example-lake's ObjectCreated and ObjectRestore:Completed events."
  type        = string
}

module "landfall" {
  source = "../.."

  name = "lake"
  contracts = {
    clicks    = "${path.module}/contracts/clicks.yaml"
    checkouts = "${path.module}/contracts/checkouts.yaml"
  }
  topic_arns = { example-lake = var.topic_arn }
}
