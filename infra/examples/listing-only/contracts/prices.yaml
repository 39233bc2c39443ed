trigger: {schedule: rate(1 hour)}
source:
  format: parquet
  path: s3://example-supplier/exports/*/prices
  read:
    cloudFiles.useNotifications: false
target:
  path: s3://example-lake/bronze/prices
