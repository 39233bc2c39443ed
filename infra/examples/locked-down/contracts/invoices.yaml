source:
  format: csv
  path: s3://example-lake/landing/invoices
  read:
    cloudFiles.backfillInterval: 6 hours
    cloudFiles.cleanSource: MOVE
    cloudFiles.cleanSource.moveDestination: s3://example-lake/archive/invoices
    cloudFiles.cleanSource.retentionDuration: 7 days
target:
  path: s3://example-lake/bronze/invoices
  glue: {database: bronze, table: invoices}
