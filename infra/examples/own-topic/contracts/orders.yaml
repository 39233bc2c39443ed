source:
  format: json
  path: s3://example-lake/landing/orders
target:
  path: s3://example-lake/bronze/orders
