source: {format: json, path: "s3://example-lake/in/$5"}
target: {path: "s3://example-lake/out/${aws:username}/a*b?"}
