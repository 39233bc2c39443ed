# The bucket already sends its events to EventBridge. The contract comes from Databricks: `mounts` and `warehouse` say
# where its volume paths and its catalog are.

module "landfall" {
  source = "../.."

  name                = "lake"
  contracts           = { readings = "${path.module}/contracts/readings.yaml" }
  eventbridge_buckets = ["example-lake"]
  mounts              = "/Volumes/main=s3://example-lake/volumes"
  warehouse           = "s3://example-lake/warehouse"
}
