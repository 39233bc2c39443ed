# The smallest deployment. The module makes a topic and takes over the bucket's notification document, so use this only
# for a bucket that has no other notifications.

module "landfall" {
  source = "../.."

  name                 = "lake"
  contracts            = { orders = "${path.module}/contracts/orders.yaml" }
  manage_notifications = ["example-lake"]
  tags                 = { team = "data" }
}
