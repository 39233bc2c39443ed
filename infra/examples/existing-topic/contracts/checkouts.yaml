trigger: {schedule: "cron(0 2 * * ? *)"}
source:
  format: json
  path: s3://example-lake/landing/clicks/page=checkout
target:
  path: s3://example-lake/bronze/checkouts
