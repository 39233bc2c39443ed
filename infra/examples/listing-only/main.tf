# No events, as for a bucket whose settings belong to someone else. The source is listed before each scheduled run.

module "landfall" {
  source = "../.."

  name      = "lake"
  contracts = { prices = "${path.module}/contracts/prices.yaml" }
}
