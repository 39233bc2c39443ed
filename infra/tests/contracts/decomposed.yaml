source: {format: json, path: "s3://example-lake/café"}
target: {path: s3://example-lake/bronze/cafe}
