# The file state. It is a cache of what the Delta commits decided, so destroying it loses nothing.

resource "aws_dynamodb_table" "state" {
  name         = "${var.name}-state"
  billing_mode = "PAY_PER_REQUEST"
  hash_key     = "pk"
  range_key    = "sk"
  tags         = var.tags

  dynamic "attribute" {
    for_each = ["pk", "sk", "lane", "place"]

    content {
      name = attribute.value
      type = "S"
    }
  }

  # Sparse: only records that wait for something have a lane.
  global_secondary_index {
    name               = "lanes"
    projection_type    = "INCLUDE"
    non_key_attributes = ["file_key", "size_bytes"]

    key_schema {
      attribute_name = "lane"
      key_type       = "HASH"
    }

    key_schema {
      attribute_name = "place"
      key_type       = "RANGE"
    }
  }

  point_in_time_recovery {
    enabled = true
  }

  # Without this block DynamoDB encrypts with a key that AWS owns.
  dynamic "server_side_encryption" {
    for_each = var.encryption_key_arn[*]

    content {
      enabled     = true
      kms_key_arn = server_side_encryption.value
    }
  }
}
