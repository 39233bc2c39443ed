source: {format: json, path: landing/orders}
target: {path: s3://example-lake/bronze/orders}
