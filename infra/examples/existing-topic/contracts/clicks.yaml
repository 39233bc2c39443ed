trigger: {min_interval: 1 minute}
source:
  format: json
  path: s3://example-lake/landing/clicks
target:
  path: s3://example-lake/bronze/clicks
